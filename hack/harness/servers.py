"""Throwaway servers on loopback, each in a temporary folder that goes when it stops."""

import os
import random
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.client import Client, Failure
from harness.tools import ETCD_CLUSTER, REFERENCE_CLUSTER, output_of

START_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Server:
    client: Client
    pids: list[int]
    """Every process of the control plane; the one that serves the API comes first."""
    start_seconds: float
    folder: Path
    binary: Path
    other_replicas: tuple[Client, ...] = ()

    def api_cpu_seconds(self) -> float:
        """User and system time of the process that serves the API."""
        after_name = Path(f"/proc/{self.pids[0]}/stat").read_text().rpartition(")")[2].split()
        return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")

    def disk_bytes(self) -> int:
        return int(subprocess.run(["du", "-sk", self.folder], capture_output=True).stdout.split()[0]) * 1024

    def resident_bytes(self) -> int:
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in self.pids)
        return pages * os.sysconf("SC_PAGE_SIZE")


@contextmanager
def insula(binary: Path, replicas: int = 0, flags: Sequence[str] = ()) -> Iterator[Server]:
    """insula with its default settings, but for webhooks on loopback; the client addresses the workspace `root`.

    With `replicas`, that many share an etcd that is set up as the reference's.
    """
    if not os.access(binary, os.X_OK):
        raise Failure(f"{binary} is not an executable; build it with cargo first")
    with (
        tempfile.TemporaryDirectory(prefix="insula-") as folder,
        _start_replicas(binary, folder, replicas) if replicas else _start(binary, folder, *flags) as server,
    ):
        yield server


@contextmanager
def _start_replicas(binary: Path, folder: str, count: int) -> Iterator[Server]:
    with ExitStack() as running:
        url = output_of("env", "FLAGS=--quota-backend-bytes 8000000000", ETCD_CLUSTER, "up", f"{folder}/etcd")
        running.callback(output_of, ETCD_CLUSTER, "down", f"{folder}/etcd")
        first = running.enter_context(_start(binary, folder, "--etcd-servers", url))
        others = []
        for number in range(1, count):
            shutil.copytree(f"{folder}/data/keys", f"{folder}/{number}/data/keys")
            others.append(running.enter_context(_start(binary, f"{folder}/{number}", "--etcd-servers", url)))
        pids = [server.pids[0] for server in (first, *others)] + [int(Path(folder, "etcd/1.pid").read_text())]
        yield replace(first, pids=pids, other_replicas=tuple(server.client for server in others))


def restarted(server: Server, flags: Sequence[str] = ()) -> AbstractContextManager[Server]:
    """Kills a running insula, and starts another on its data."""
    os.kill(server.pids[0], signal.SIGKILL)
    os.waitid(os.P_PID, server.pids[0], os.WEXITED | os.WNOWAIT)
    return _start(server.binary, str(server.folder), *flags)


@contextmanager
def _start(binary: Path, folder: str, *flags: str) -> Iterator[Server]:
    with Path(folder, "log").open("w+") as log:
        command = [str(binary), "start", "--data-dir", f"{folder}/data", "--listen", "127.0.0.1:0"]
        command += ["--webhook-allow", "127.0.0.1", *flags]
        began = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                assert process.stdout
                spoke, _, _ = select.select([process.stdout], [], [], START_TIMEOUT_SECONDS)
                line = process.stdout.readline() if spoke else ""
                elapsed = time.monotonic() - began
                if not line.startswith("ready "):
                    raise Failure(f"insula did not become ready: {line}{_end_of(log.name)}")
                kubeconfig = Path(line.rstrip("\n").split(" ", 2)[2])
                yield Server(Client.from_kubeconfig(kubeconfig), [process.pid], elapsed, Path(folder), binary)
            finally:
                stopped_early = process.poll()
                process.kill()
                if stopped_early not in (None, -signal.SIGKILL):
                    raise Failure(f"insula exited with {stopped_early}: {_end_of(log.name)}")


@contextmanager
def reference() -> Iterator[Server]:
    """Upstream's etcd, kube-apiserver and kube-controller-manager, with the controllers at work."""
    with tempfile.TemporaryDirectory(prefix="reference-") as folder:
        try:
            client = Client.from_kubeconfig(Path(output_of(REFERENCE_CLUSTER, "up", folder, str(_free_ports(3)))))
            files = [Path(folder, f"{name}.pid") for name in ("apiserver", "etcd", "controllers")]
            # The script starts etcd first, and the controllers as soon as the API is ready.
            elapsed = files[2].stat().st_mtime - files[1].stat().st_mtime
            client.await_found("/api/v1/namespaces/default/serviceaccounts/default")
            yield Server(client, [int(file.read_text()) for file in files], elapsed, Path(folder), REFERENCE_CLUSTER)
        finally:
            output_of(REFERENCE_CLUSTER, "down", folder)


def _end_of(log: str) -> str:
    return Path(log).read_text(errors="replace")[-2000:]


def _free_ports(count: int) -> int:
    """The first of `count` free ports in a row, below the range that outgoing connections draw from."""
    for first in random.sample(range(20000, 30000), 100):
        with ExitStack() as sockets:
            try:
                for port in range(first, first + count):
                    sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
            except OSError:
                continue
            return first
    raise Failure("found no free ports")
