"""One insula on one data directory, started and killed again and again."""

import select
import ssl
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Self

from harness.client import Client, Failure
from harness.servers import START_TIMEOUT_SECONDS


class Refusal(Failure):
    """The server said why it will not start, and exited."""


class Insula:
    root: Client

    def __init__(self, binary: Path, data: Path, log: Path) -> None:
        self.binary, self.data, self.log = binary, data, log
        self.process: subprocess.Popen[str] | None = None
        self.start_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def launch(self) -> subprocess.Popen[str]:
        command = [str(self.binary), "start", "--data-dir", str(self.data), "--listen", "127.0.0.1:0"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        return self.process

    def start(self) -> None:
        began, process = time.monotonic(), self.launch()
        assert process.stdout
        if not select.select([process.stdout], [], [], START_TIMEOUT_SECONDS)[0]:
            raise Failure(f"insula hangs in its start: {self.log.read_text()[-2000:]}")
        if not (line := process.stdout.readline()):
            with process:
                self.process = None
            complaint = f"insula exited with {process.returncode}: {self.log.read_text()[-2000:]}"
            raise (Refusal if process.returncode == 1 else Failure)(complaint)
        self.start_seconds = time.monotonic() - began
        tls = ssl.create_default_context(cafile=self.data / "keys/ca.crt")
        token = (self.data / "keys/shard-admin.token").read_text().strip()
        self.root = Client(line.split()[1].removeprefix("https://"), "/clusters/root", token, "", tls)

    def at(self, workspace: str) -> Client:
        return replace(self.root, prefix=f"/clusters/{workspace}")

    def kill(self) -> None:
        process, self.process = self.process, None
        if process:
            with process:
                ended = process.poll()
                process.kill()
            if ended is not None:
                raise Failure(f"insula exited by itself with {ended}: {self.log.read_text()[-2000:]}")

    def disk_bytes(self) -> int:
        """Counts holes too, so it is never less than `du` says."""
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())
