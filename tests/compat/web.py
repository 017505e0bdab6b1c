"""Serves a file under a URL that never changes, since a disk cache keeps bytes under their URL."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def read_through_cache(pipebench, path, cache):
    """The report of an epoch over `path`, which comes from a server that acts as the proxy."""
    content = path.read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            part = content[first : last + 1]
            self.send_response(206)
            self.send_header(
                "Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}"
            )
            self.send_header("Content-Length", len(part))
            self.send_header("ETag", '"stored"')
            self.end_headers()
            self.wfile.write(part)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {
            name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
        }
        variables["http_proxy"] = f"http://127.0.0.1:{server.server_port}"
        command = [pipebench, f"http://stored.invalid/{path.name}", "--recipe", "plain"]
        command += ["--disk-cache", cache, "--disk-cache-size", "1M", "--epochs", "1"]
        try:
            return json.loads(
                subprocess.check_output([*command, "--digest", "--json"], env=variables)
            )
        finally:
            server.shutdown()
