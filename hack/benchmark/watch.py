"""The server's CPU time for each event that it delivers to many watchers."""

import http.client
from concurrent.futures import ThreadPoolExecutor

from benchmark.trial import CONFIG_MAPS, Sample, Trial, config_map
from benchmark.wrk import key, noise
from harness.client import Failure

WATCHERS = 500
WRITES_PER_SECOND_OF_TRIAL = 100


def fan_out(trial: Trial) -> Sample:
    """One writer creates objects in turn. The cost of those writes is in the figure, shared among the watchers."""
    client, writes = trial.client, WRITES_PER_SECOND_OF_TRIAL * trial.seconds
    version = client.must("GET", CONFIG_MAPS)["metadata"]["resourceVersion"]
    streams = [client.stream(f"{CONFIG_MAPS}?watch=true&resourceVersion={version}") for _ in range(WATCHERS)]
    with ThreadPoolExecutor(WATCHERS) as pool:
        readers = [pool.submit(_read_events, stream, writes) for stream in streams]
        before = trial.server.api_cpu_seconds()
        for number in range(writes):
            client.must("POST", CONFIG_MAPS, config_map(key(number), noise()))
        for reader in readers:
            reader.result()
    spent = trial.server.api_cpu_seconds() - before
    for stream in streams:
        stream.close()
    return Sample(spent / (writes * WATCHERS) * 1e6)


def _read_events(stream: http.client.HTTPResponse, count: int) -> None:
    """Checks that the creates arrive, all and in order, without the cost of parsing them."""
    for number in range(count):
        line = stream.readline()
        if b'"ADDED"' not in line or f'"o{key(number)}"'.encode() not in line:
            raise Failure(f"a watcher got {line[:200]!r} in place of event {number + 1} of {count}")
