"""Studies of very many workspaces, objects and readers. The reference has nothing to compare."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from benchmark import console, exports, placement, requests, wrk
from benchmark.trial import CONFIG_MAPS, NEW_WORKSPACE, Trial, below, config_map, in_parallel, settled_bytes
from benchmark.wide import large_definition
from benchmark.wrk import KEY, Load
from harness import servers
from harness.client import CRDS, WORKSPACES, Client, Failure, owned_by, until, workspace

Figures = Iterator[tuple[str, str]]
PARENTS = 100
MACHINE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _grow_tree(top: Client, total: int) -> float:
    """Spreads the workspaces over 100 parents, and returns the seconds that it took."""
    began = time.monotonic()
    in_parallel(lambda number: top.must("POST", WORKSPACES, workspace(f"p{wrk.key(number)}")), range(PARENTS))
    wrk.create(below(top, f"p{KEY}"), replace(NEW_WORKSPACE, keys=PARENTS), total - PARENTS)
    return time.monotonic() - began


def _delete(trial: Trial, top: Client) -> float:
    root, path, began = trial.server.client, f"{WORKSPACES}/{top.prefix.rpartition(':')[2]}", time.monotonic()
    root.must("DELETE", path)
    until(lambda: not root.finds(path), "the tree is gone", seconds=600, every=0.01)
    return time.monotonic() - began


def _request_rates(trial: Trial) -> list[float]:
    return [row(Trial(trial.server, 3)).value for row in (requests.get, requests.create)]


def flat(trial: Trial) -> Figures:
    top = trial.client
    wrk.create(top, NEW_WORKSPACE, 10)
    empty, seconds, count = settled_bytes(trial), 0.0, 0
    for total in 25_000, 100_000:
        seconds, count = seconds + wrk.create(top, NEW_WORKSPACE, total - count), total
        yield f"memory per idle workspace, at {total:,}", f"{(settled_bytes(trial) - empty) / total / 1024:.1f} KiB"
    yield f"create {count:,} workspaces, flat", f"{count / seconds:,.0f}/s"
    before = trial.server.api_cpu_seconds()
    time.sleep(10)
    yield f"CPU with {count:,} idle workspaces", f"{(trial.server.api_cpu_seconds() - before) * 10:.1f}% of a core"
    with servers.insula(trial.server.binary) as small:
        wrk.create(small.client, NEW_WORKSPACE, 10)
        few = _request_rates(Trial(small, trial.seconds))
    for verb, before, after in zip(("get", "create"), few, _request_rates(trial), strict=True):
        yield f"cost of a {verb} with {count:,} workspaces, over that with 10", f"{before / after:.2f}x"


def tree(trial: Trial) -> Figures:
    yield "create 100,000 workspaces, as a tree", f"{100_000 / _grow_tree(trial.client, 100_000):,.0f}/s"
    yield "delete that tree", f"{_delete(trial, trial.client):.1f} s"


def million(trial: Trial) -> Figures:
    """Goes on to 1,000,000 workspaces, or for as long as the machine has memory to spare."""
    step, count, seconds, flags = 100_000, 0, 0.0, ["--max-store-bytes", "1Ti"]
    with servers.insula(trial.server.binary, flags=flags) as server:
        while count < 1_000_000 and server.resident_bytes() < 0.7 * MACHINE_BYTES:
            count, seconds = count + step, _grow_tree(server.client.sandbox(), step)
        title = f"{count:,} workspaces, with `--max-store-bytes` raised"
        yield title, f"{server.resident_bytes() / 1e9:.1f} GB; the last {step:,} at {step / seconds:,.0f}/s"
        rates = _request_rates(Trial(server, 0))
        yield "gets and creates beside those", "{:,.0f}/s and {:,.0f}/s".format(*rates)
        with servers.restarted(server, flags) as again:
            size = again.resident_bytes() / 1e9
            yield "ready after SIGKILL, with those", f"{again.start_seconds:.0f} s, {size:.1f} GB"


def churn(trial: Trial) -> Figures:
    seconds, sizes = [], []
    for _ in range(10):
        top = trial.server.client.sandbox()
        _grow_tree(top, 10_000)
        seconds.append(_delete(trial, top))
        sizes.append(trial.server.resident_bytes() / 1e6)
    yield "delete a tree of 10,000, slowest of ten", f"{max(seconds):.1f} s"
    yield "memory after rounds 2, 6 and 10 of that", ", ".join(f"{size:.0f}" for size in sizes[1::4]) + " MB"


def shared_definition(trial: Trial) -> Figures:
    top, definition = trial.client, large_definition(trial.client, "example.com")
    wrk.create(top, Load("POST", WORKSPACES, workspace(f"w{KEY}")), 1002)
    before, load = settled_bytes(trial), Load("POST", CRDS, definition, connections=4)
    seconds = wrk.create(below(top, f"w{KEY}"), load, 1000)
    in_parallel(lambda n: below(top, f"w{wrk.key(n)}").must("GET", "/apis/example.com/v1/widgets"), range(2, 1002))
    title = f"install one CRD of {len(load.text) / 1e3:.0f} KB in 1,000 workspaces"
    yield title, f"{seconds:.1f} s, {(settled_bytes(trial) - before) / 1e6:.0f} KB of memory each"


def objects(trial: Trial) -> Figures:
    client, count = trial.client, 1_000_000
    seconds = wrk.create(client, Load("POST", CONFIG_MAPS, config_map()), count)
    json_bytes = count * len(client.stream(f"{CONFIG_MAPS}/o{wrk.key(2)}").read())
    yield f"create {count:,} objects", f"{count / seconds:,.0f}/s"
    yield "their memory, over their JSON", f"{settled_bytes(trial) / json_bytes:.2f}x"
    yield "their disk, over their JSON", f"{trial.server.disk_bytes() / json_bytes:.2f}x"
    with servers.restarted(trial.server) as server:
        replace(server.client, prefix=client.prefix).must("GET", f"{CONFIG_MAPS}/o{wrk.key(count)}")
        yield "ready after SIGKILL, with those", f"{server.start_seconds:.1f} s"


def readers(trial: Trial) -> Figures:
    client = trial.client
    wrk.create(client, Load("POST", CONFIG_MAPS, config_map()), 36_000)
    size, before = len(client.stream(CONFIG_MAPS).read()), settled_bytes(trial)
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(client.stream(CONFIG_MAPS)).read(1 << 20)
        added = settled_bytes(trial) - before
        yield f"memory added by 20 slow readers of a {size / 1e6:.0f} MB list", f"{max(0, added) / 1e6:.0f} MB"


def watches(trial: Trial) -> Figures:
    client, count, before = trial.client, 10_000, settled_bytes(trial)
    path = f"{CONFIG_MAPS}?watch=true&resourceVersion={client.must('GET', CONFIG_MAPS)['metadata']['resourceVersion']}"
    with ExitStack() as stack:
        streams = [stack.enter_context(client.stream(path)) for _ in range(count)]
        each, began = (settled_bytes(trial) - before) / count / 1024, time.monotonic()
        client.must("POST", CONFIG_MAPS, config_map("-seen", wrk.noise()))
        if not all(b'"o-seen"' in stream.readline() for stream in streams):
            raise Failure("a watcher missed the event")
        seconds = time.monotonic() - began
    yield f"{count:,} watches, a connection each", f"{each:.0f} KiB each; all read an event in {seconds:.2f} s"


def growth(trial: Trial) -> Figures:
    """The time for each object, at one size and at ten times that."""

    def collect(client: Client, owner: str) -> float:
        began = time.monotonic()
        client.must("DELETE", f"{CONFIG_MAPS}/{owner}")
        until(lambda: len(client.must("GET", f"{CONFIG_MAPS}?limit=2")["items"]) == 1, "all are gone", 600, 0.002)
        return time.monotonic() - began

    def listing(client: Client, size: int) -> float:
        wrk.create(client, Load("POST", CONFIG_MAPS, config_map()), size)
        began, stream = time.monotonic(), client.stream(CONFIG_MAPS)
        while stream.read(1 << 20):
            pass
        return time.monotonic() - began

    def fan(client: Client, size: int) -> float:
        owner = client.must("POST", CONFIG_MAPS, config_map("-top", ""))
        wrk.create(client, Load("POST", CONFIG_MAPS, config_map(ownerReferences=[owned_by(owner)])), size)
        return collect(client, "o-top")

    def chain(client: Client, size: int) -> float:
        owner = client.must("POST", CONFIG_MAPS, config_map("-top", ""))
        for number in range(size):
            owner = client.must("POST", CONFIG_MAPS, config_map(wrk.key(number), "", ownerReferences=[owned_by(owner)]))
        return collect(client, "o-top")

    for title, job, size in ("list", listing, 36_000), ("cascade over", fan, 30_000), ("cascade down", chain, 1000):
        each = [job(Trial(trial.server, trial.seconds).client, count) / count * 1e6 for count in (size, 10 * size)]
        yield f"{title} {size:,} and {10 * size:,} objects", f"{each[0]:.1f} and {each[1]:.1f} µs each"


STUDIES: dict[str, Callable[[Trial], Figures]] = {
    "flat": flat,
    "tree": tree,
    "million": million,
    "churn": churn,
    "shared-crd": shared_definition,
    "shared-export": exports.shared_export,
    "placement": placement.placement,
    "objects": objects,
    "readers": readers,
    "watches": watches,
    "growth": growth,
    "console": console.console,
}
