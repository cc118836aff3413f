"""Drives wrk with a request template."""

import base64
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.client import Client, Failure
from harness.tools import output_of

KEY = "@the-key@"
"""Stands for a number that changes with each request, once in the path and once in the body at most."""
PAYLOAD = "@payload@"
"""Stands for random text that changes with each request. It comes after the body's key."""
PAYLOAD_BYTES = 1024
NOISE_BYTES = 24 << 20
SCRIPT = Path(__file__).with_name("load.lua")


@dataclass(frozen=True)
class Load:
    method: str
    path: str
    body: Any = None
    content_type: str = "application/json"
    keys: int = 0
    """How many keys to cycle through; with 0, none is used twice."""
    connections: int = 64
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The body, with one character for each byte."""
        if isinstance(self.body, bytes):
            return self.body.decode("latin-1")
        return "" if self.body is None else json.dumps(self.body, separators=(",", ":"))


@dataclass(frozen=True)
class Outcome:
    requests: int
    seconds: float
    p99_seconds: float


def key(number: int) -> str:
    return str(number).zfill(len(KEY))


def noise(size: int = PAYLOAD_BYTES) -> str:
    """Random text that needs no escaping in JSON."""
    return base64.b64encode(random.randbytes(size * 3 // 4)).decode()


def run(client: Client, load: Load, seconds: int) -> Outcome:
    """Applies the load. One refused request or broken connection is a Failure."""
    with _command(client, load, seconds) as command:
        result = json.loads(output_of(*command).splitlines()[-1])
    if result["refused"] or result["broken"] or not result["requests"]:
        counts = "{refused} of {requests} requests refused, {broken} connection errors".format(**result)
        raise Failure(f"{load.method} {load.path}: {counts}")
    return Outcome(result["requests"], result["microseconds"] / 1e6, result["p99"] / 1e6)


def create(client: Client, load: Load, total: int) -> float:
    """Creates exactly `total` objects, with the keys from 2 on, and returns the seconds that it took."""
    with _command(client, load, seconds=1800, total=total) as command:
        began = time.monotonic()
        if "requests" in output_of(*command):
            raise Failure(f"{load.path}: {total} objects were not created in time")
        return time.monotonic() - began


@contextmanager
def in_background(client: Client, load: Load) -> Iterator[None]:
    """Keeps up the load, whether or not it is refused, for at most five minutes."""
    with (
        _command(client, load, seconds=300) as command,
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            yield
            if process.poll() is not None:
                raise Failure(f"{load.method} {load.path}: the load ended early")
        finally:
            process.kill()


@contextmanager
def _command(client: Client, load: Load, seconds: int, total: int = 0) -> Iterator[list[str]]:
    body = load.text
    size = PAYLOAD_BYTES if PAYLOAD in body else 0
    with tempfile.TemporaryDirectory(prefix="wrk-") as folder:
        parts_file, noise_file = Path(folder, "parts"), Path(folder, "noise")
        parts_file.write_text("".join(f"{part.encode('latin-1').hex()}\n" for part in _parts(client, load, body)))
        noise_file.write_text(noise(NOISE_BYTES if size else PAYLOAD_BYTES))
        options = ["--threads=1", f"--connections={load.connections}", f"--duration={seconds}s", "--timeout=60s"]
        arguments = (
            parts_file,
            load.keys,
            int(KEY in client.prefix + load.path),
            int(KEY in body),
            size,
            noise_file,
            total,
        )
        yield ["wrk", *options, "-s", str(SCRIPT), f"https://{client.host}", "--", *map(str, arguments)]


def _parts(client: Client, load: Load, body: str) -> tuple[str, str, str, str]:
    """The raw request, cut where load.lua inserts the two keys and the payload."""
    headers = client.headers | {"Host": client.host} | load.headers
    if body:
        length = len(body.replace(PAYLOAD, " " * PAYLOAD_BYTES))
        headers |= {"Content-Type": load.content_type, "Content-Length": str(length)}
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    path_start, _, path_end = (client.prefix + load.path).partition(KEY)
    body_start, _, ending = body.partition(PAYLOAD)
    body_start, _, tail = body_start.partition(KEY)
    head = f"{load.method} {path_start}"
    return head, f"{path_end} HTTP/1.1\r\n{header_lines}\r\n{body_start}", tail, ending
