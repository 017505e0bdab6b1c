"""A MinIO on loopback, and a proxy in front of it that is slow or fails as it is told."""

import asyncio
import hashlib
import hmac
import http.client
import io
import json
import os
import socket
import ssl
import subprocess
import tarfile
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

HOST = "127.0.0.1"
KEY_ID = "TESTKEYID0123"
SECRET = "test/secret+0123"
PHOTOS_IN_SHARD = 500


def environment(folder: Path, endpoint: str) -> dict[str, str]:
    """With none of the user's AWS settings or proxies, so that no request can go elsewhere."""
    (folder / "empty").write_text("")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("AWS_", "MINIO_")) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_CONFIG_FILE": str(folder / "empty"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "empty"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def signed_headers(method: str, host: str, target: str) -> dict[str, str]:
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"host": host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": moment}
    path, _, query = target.partition("?")
    lines = [f"{name}:{value}" for name, value in headers.items()]
    names = ";".join(headers)
    request = "\n".join([method, path, query, *lines, "", names, "UNSIGNED-PAYLOAD"])
    scope = f"{moment[:8]}/us-east-1/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    proof = f"Credential={KEY_ID}/{scope},SignedHeaders={names},Signature={key.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"}


class Minio:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        variables = environment(folder, self.url) | {
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_API_ODIRECT": "off",
            # By default it sizes this by the memory, and turns the rest away.
            "MINIO_API_REQUESTS_MAX": "4096",
            "HOME": str(folder),
        }
        command = ["minio", "server", str(folder / "minio"), "--address", f"{HOST}:{self.port}"]
        self.process = subprocess.Popen(
            command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                self.request("GET", "/")
                return
            time.sleep(0.1)
        self.close()
        raise OSError("MinIO did not start")

    @classmethod
    def for_tests(cls, tests: type[unittest.TestCase]) -> "Minio":
        """One in a temporary folder. Both last until that class of tests has ended."""
        temporary = tempfile.TemporaryDirectory()
        tests.addClassCleanup(temporary.cleanup)
        minio = cls(Path(temporary.name))
        tests.addClassCleanup(minio.close)
        return minio

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def request(self, method: str, target: str, body: bytes = b"") -> None:
        connection = http.client.HTTPConnection(HOST, self.port)
        try:
            headers = signed_headers(method, f"{HOST}:{self.port}", target)
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            if reply.status >= 300:
                raise OSError(f"{method} {target}: {reply.read()!r}")
        finally:
            connection.close()

    def make_bucket(self, name: str, is_public: bool = False) -> None:
        self.request("PUT", f"/{name}")
        if is_public:
            rule = {
                "Effect": "Allow",
                "Principal": "*",
                "Action": ["s3:GetObject", "s3:ListBucket"],
                "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
            }
            policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
            self.request("PUT", f"/{name}?policy=", policy.encode())

    def put(self, name: str, content: bytes) -> None:
        self.request("PUT", quote(f"/{name}"), content)

    def upload(self, folder: Path, prefix: str) -> None:
        def put_file(file: Path) -> None:
            self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put_file, [file for file in folder.rglob("*") if file.is_file()]))


def upload_photos(minio: Minio, files: list[Path], count: int) -> int:
    """For the benchmarks: fills photos/folder and photos/shards, and gives the photos' bytes."""
    contents = [file.read_bytes() for file in files[:count]]
    photos = [contents[number % len(contents)] for number in range(count)]
    minio.make_bucket("photos", is_public=True)
    with ThreadPoolExecutor(8) as pool:
        names = (f"photos/folder/{number % 10}/{number:08}.jpg" for number in range(count))
        list(pool.map(minio.put, names, photos))
    for first in range(0, count, PHOTOS_IN_SHARD):
        shard = io.BytesIO()
        with tarfile.open(fileobj=shard, mode="w") as archive:
            for number, photo in enumerate(photos[first : first + PHOTOS_IN_SHARD], first):
                for extension, content in (("jpg", photo), ("cls", b"%d" % (number % 10))):
                    member = tarfile.TarInfo(f"{number:08}.{extension}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        minio.put(f"photos/shards/{first // PHOTOS_IN_SHARD:04}.tar", shard.getvalue())
    return sum(map(len, photos))


@dataclass
class Message:
    first_line: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def target(self) -> str:
        return self.first_line.split()[1]

    def head(self) -> bytes:
        lines = [self.first_line, *(f"{name}: {value}" for name, value in self.headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()


def answer(status: int, code: str = "", message: str = "", **headers: str) -> Message:
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Message(f"HTTP/1.1 {status} Made up", named | {"content-length": str(len(body))}, body)


async def read_message(reader: asyncio.StreamReader, has_body: bool) -> Message:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    pairs = (line.partition(":") for line in lines)
    message = Message(first, {name.lower(): value.strip() for name, _, value in pairs})
    if has_body and message.headers.pop("transfer-encoding", "") != "":
        while size := int(await reader.readline(), 16):
            message.body += (await reader.readexactly(size + 2))[:-2]
        await reader.readline()
        message.headers["content-length"] = str(len(message.body))
    elif has_body:
        message.body = await reader.readexactly(int(message.headers.get("content-length", 0)))
    return message


# A rule sees each request, and may change it. It gives None, an answer of its own, or a fault:
# "cut" (no answer), "short" (half of the body), or "hang".
Rule = Callable[[Message], Message | str | None]


class Proxy:
    def __init__(self, upstream_port: int, tls: ssl.SSLContext | None = None) -> None:
        self.upstream_port = upstream_port
        self.rule: Rule = lambda request: None
        self.latency = 0.0
        self.requests: list[Message] = []
        self.sent_bytes = 0
        self.tasks: set[object] = set()
        listener = socket.create_server((HOST, 0))
        self.url = f"{'https' if tls else 'http'}://{HOST}:{listener.getsockname()[1]}"
        self.loop = asyncio.new_event_loop()
        self.stopping = asyncio.Event()
        self.thread = threading.Thread(target=self.run, args=(listener, tls), daemon=True)
        self.thread.start()

    def run(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        async def listen() -> None:
            server = await asyncio.start_server(self.serve, sock=listener, ssl=tls, backlog=4096)
            await self.stopping.wait()
            server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self.loop.run_until_complete(listen())

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.stopping.set)
        self.thread.join()
        self.loop.close()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Once its client has gone, nothing else keeps a task that waits for MinIO.
        self.tasks.add(task := asyncio.current_task())
        upstream = None
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            upstream = await asyncio.open_connection(HOST, self.upstream_port, limit=1 << 20)
            while await self.relay(await read_message(reader, False), upstream, writer):
                pass
        writer.close()
        if upstream:
            upstream[1].close()
        self.tasks.remove(task)

    async def relay(
        self,
        request: Message,
        upstream: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        writer: asyncio.StreamWriter,
    ) -> bool:
        """Whether the connection stays open."""
        self.requests.append(request)
        choice = self.rule(request)
        if choice == "cut":
            return False
        if choice == "hang" or self.latency:
            await asyncio.sleep(3600 if choice == "hang" else self.latency)
        if isinstance(choice, Message):
            reply = choice
        else:
            upstream[1].write(request.head())
            reply = await read_message(upstream[0], not request.first_line.startswith("HEAD"))
        body = reply.body[: len(reply.body) // 2] if choice == "short" else reply.body
        self.sent_bytes += len(body)
        writer.write(reply.head() + body)
        await writer.drain()
        return choice != "short"
