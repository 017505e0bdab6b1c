"""A folder's sub-folders as buckets on loopback, for when filling a MinIO would take too long."""

import http.server
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/storage"))
from servers import HOST, environment


@cache
def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def page_of(folder: Path, query: dict[str, str]) -> bytes:
    """A bucket holds only files."""
    first = int(query.get("continuation-token", 0))
    end = first + int(query["max-keys"])
    names = [] if query.get("prefix") else names_in(folder)
    body = "".join(f"<Contents><Key>{name}</Key></Contents>" for name in names[first:end])
    if end < len(names):
        body += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{end}"
        body += "</NextContinuationToken>"
    return f"<ListBucketResult>{body}</ListBucketResult>".encode()


@contextmanager
def serving(root: Path) -> Iterator[dict[str, str]]:
    """Gives the variables with which a program finds it. Its settings are the file `empty`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            """A program drops the reads that it no longer needs."""
            with suppress(ConnectionError):
                super().handle()

        def reply(self, status: int, body: bytes, headers: str = "") -> None:
            head = f"HTTP/1.1 {status} Here\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
            self.wfile.write(head.encode() + body)

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            path = root / url.path.strip("/")
            if url.query:
                self.reply(200, page_of(path, dict(parse_qsl(url.query))))
            elif path.is_file():
                content = path.read_bytes()
                first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                body = content[first : last + 1]
                extent = f"bytes {first}-{first + len(body) - 1}/{len(content)}"
                self.reply(206, body, f'Content-Range: {extent}\r\nETag: "1"\r\n')
            else:
                self.reply(404, b"")

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 1024

    with Server((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield environment(root, f"http://{HOST}:{server.server_port}")
        finally:
            server.shutdown()
