"""Rows for insula on etcd. The reference stays one kube-apiserver: more would only share the same cores."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from benchmark import wrk
from benchmark.trial import CONFIG_MAPS, Sample, Trial, config_map
from harness.client import Failure

CONNECTIONS = 64


def create(trial: Trial) -> Sample:
    """Spreads the connections evenly over the replicas, all of which write to one namespace."""
    clients = [trial.client, *(replace(it, prefix=trial.client.prefix) for it in trial.server.other_replicas)]

    def rate_of(number: int) -> Sample:
        connections = len(range(number, CONNECTIONS, len(clients)))
        load = wrk.Load("POST", CONFIG_MAPS, config_map(f"{number}-{wrk.KEY}"), connections=connections)
        outcome = wrk.run(clients[number], load, trial.seconds)
        return Sample(outcome.requests / outcome.seconds, outcome.p99_seconds)

    with ThreadPoolExecutor(len(clients)) as pool:
        samples = list(pool.map(rate_of, range(len(clients))))
    rates = [round(sample.value) for sample in samples]
    if len(rates) > 1:
        print(f"each replica: {rates}", file=sys.stderr)
    if min(rates) < max(rates) / 2:
        raise Failure(f"a replica starved: {rates}")
    return Sample(sum(sample.value for sample in samples), max(sample.p99_seconds or 0 for sample in samples))
