"""Each command of the binary, on a small server and on a large one."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmark import report, wrk
from benchmark.trial import CONFIG_MAPS, NAMESPACE, NEW_WORKSPACE, Trial, config_map
from benchmark.wrk import Load
from harness import servers
from harness.client import WORKSPACES, Client, Failure, owned_by

# Workspaces, and objects with one owner.
SIZES = (10, 10), (5_000, 100_000)


def table(binary: Path) -> str:
    small, large = (dict(_time_all(binary, *size)) for size in SIZES)
    headings = ["command", *(f"{workspaces:,} workspaces, {objects:,} objects" for workspaces, objects in SIZES)]
    return report.table(headings, [[it, *(f"{each[it] * 1e3:,.0f} ms" for each in (small, large))] for it in small])


def _fill(client: Client, workspaces: int, objects: int) -> None:
    wrk.create(client, NEW_WORKSPACE, workspaces)
    client.create_quota(NAMESPACE, {"count/configmaps": "1G"})
    owner = client.must("POST", CONFIG_MAPS, config_map("-top", "", finalizers=["example.com/hold"]))
    wrk.create(client, Load("POST", CONFIG_MAPS, config_map(ownerReferences=[owned_by(owner)])), objects)


def _time_all(binary: Path, workspaces: int, objects: int) -> Iterator[tuple[str, float]]:
    with servers.insula(binary) as server:
        client, root, folder = Trial(server, 0).client, server.client, server.folder
        _fill(client, workspaces, objects)
        name, kubeconfig = client.prefix.rpartition(":")[2], folder / "kubeconfig"
        root.write_kubeconfig(kubeconfig)

        def run(command: str) -> float:
            began, environment = time.monotonic(), os.environ | {"KUBECONFIG": str(kubeconfig)}
            words = [str(binary.absolute()), *command.split()]
            done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, check=False)
            if done.returncode:
                raise Failure(f"insula {command}: {done.stderr.decode()}")
            return time.monotonic() - began

        yield "`exec -- true`", run("exec -- true")
        yield "`ws create`", run("ws create fresh")
        yield "`ws tree`", run("ws tree")
        yield "`ws use`", run(f"ws use {name}")
        yield "`usage`", run("usage")
        yield "`graph`", run("graph")
        yield "`graph --if-deleted`", run(f"graph --if-deleted -n {NAMESPACE} configmap/o-top")
        yield "`backup`", run("backup all.backup")
        yield "`restore`", run("restore all.backup --data-dir restored --keys data/keys")
        yield "`compact`", run("compact --data-dir restored")
        yield "`rotate-key`", run("rotate-key --data-dir restored")
        yield "`ws export`", run("ws export one.jsonl")
        run("ws use :root")
        neighbour, waits = Trial(server, 0).client, list[float]()
        with ThreadPoolExecutor(1) as pool:
            importing = pool.submit(run, "ws import copy one.jsonl")
            while not (waits and importing.done()):
                began = time.monotonic()
                neighbour.must("POST", CONFIG_MAPS, config_map(wrk.key(len(waits)), ""))
                waits.append(time.monotonic() - began)
                time.sleep(0.01)
        yield "`ws import`", importing.result()
        yield "another tenant's slowest write meanwhile", max(waits)
        root.must("DELETE", f"{WORKSPACES}/{name}")
        yield "`why`, as that workspace is deleted", run(f"why workspace/{name}")
