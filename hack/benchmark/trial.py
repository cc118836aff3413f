"""What a row is given, and what it gives back."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from benchmark import wrk
from harness.client import NAMESPACES, WORKSPACES, Client, workspace
from harness.servers import Server

SETTLE_SECONDS = 3
NAMESPACE = "bench"
CONFIG_MAPS = f"{NAMESPACES}/{NAMESPACE}/configmaps"
NEW_WORKSPACE = wrk.Load("POST", WORKSPACES, workspace("") | {"metadata": {"generateName": "w"}})


@dataclass(frozen=True)
class Sample:
    value: float
    p99_seconds: float | None = None


@dataclass(frozen=True)
class Trial:
    """One measurement on a server that has just started."""

    server: Server
    seconds: int

    @cached_property
    def client(self) -> Client:
        """A child workspace, where the server has them, that holds the benchmark's namespace."""
        client = self.server.client.sandbox()
        client.create_namespace(NAMESPACE)
        return client

    def throughput(self, load: wrk.Load) -> Sample:
        outcome = wrk.run(self.client, load, self.seconds)
        return Sample(outcome.requests / outcome.seconds, outcome.p99_seconds)

    def create_all(self, path: str, objects: Iterable[Any]) -> None:
        client = self.client
        in_parallel(lambda body: client.must("POST", path, body), objects)

    def create_config_maps(self, count: int, **metadata: Any) -> None:
        self.create_all(CONFIG_MAPS, (config_map(wrk.key(n), wrk.noise(), **metadata) for n in range(count)))


def settled_bytes(trial: Trial) -> int:
    time.sleep(SETTLE_SECONDS)
    return trial.server.resident_bytes()


def below(client: Client, name: str) -> Client:
    return replace(client, prefix=f"{client.prefix}:{name}")


def in_parallel(action: Callable[[Any], object], items: Iterable[Any]) -> None:
    with ThreadPoolExecutor(16) as pool:
        for _ in pool.map(action, items):
            pass


def config_map(key: str = wrk.KEY, payload: str = wrk.PAYLOAD, **metadata: Any) -> dict[str, Any]:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"o{key}", **metadata},
        "data": {"v": payload},
    }
