"""The server's CPU time for each event that it delivers to many watchers."""

import http.client
from contextlib import ExitStack

from benchmark.trial import CONFIG_MAPS, Sample, Trial, config_map
from benchmark.wrk import key, noise
from harness.client import Failure

WATCHERS = 500
BURST = 25
BURSTS_PER_SECOND_OF_TRIAL = 4


def fan_out(trial: Trial) -> Sample:
    """One writer creates a burst of objects, one after another; then every watcher reads them.

    A burst fits in a socket's buffer, so the readers neither compete with the server nor hold it up.
    The cost of the writes is in the figure, shared among the watchers.
    """
    client, writes = trial.client, BURST * BURSTS_PER_SECOND_OF_TRIAL * trial.seconds
    version = client.must("GET", CONFIG_MAPS)["metadata"]["resourceVersion"]
    path = f"{CONFIG_MAPS}?watch=true&resourceVersion={version}"
    with ExitStack() as stack:
        streams = [stack.enter_context(client.stream(path)) for _ in range(WATCHERS)]
        before = trial.server.api_cpu_seconds()
        for first in range(0, writes, BURST):
            keys = [key(number) for number in range(first, first + BURST)]
            for name in keys:
                client.must("POST", CONFIG_MAPS, config_map(name, noise()))
            for stream in streams:
                _expect_creates(stream, keys)
        return Sample((trial.server.api_cpu_seconds() - before) / (writes * WATCHERS) * 1e6)


def _expect_creates(stream: http.client.HTTPResponse, keys: list[str]) -> None:
    """Checks that the events arrive, all and in order, without the cost of parsing them."""
    for name in keys:
        line = stream.readline()
        if b'"ADDED"' not in line or f'"o{name}"'.encode() not in line:
            raise Failure(f"a watcher got {line[:200]!r} in place of the create of o{name}")
