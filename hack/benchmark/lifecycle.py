"""Rows about starting, idling and collecting garbage."""

import time

from benchmark.trial import CONFIG_MAPS, SETTLE_SECONDS, Sample, Trial, config_map
from harness.client import Failure, owned_by

DEPENDENTS = 3000


def cascade(trial: Trial) -> Sample:
    """Dependents collected per second, from the owner's DELETE until a list finds none."""
    client = trial.client
    owner = client.must("POST", CONFIG_MAPS, config_map("-parent", ""))
    trial.create_config_maps(DEPENDENTS, ownerReferences=[owned_by(owner)])
    time.sleep(SETTLE_SECONDS)  # Lets upstream's collector catch up with the creates.
    began = time.monotonic()
    client.must("DELETE", f"{CONFIG_MAPS}/{owner['metadata']['name']}")
    while True:
        # The namespace keeps one ConfigMap of its own. A short page is cheap, however many remain.
        left = len(client.must("GET", f"{CONFIG_MAPS}?limit=2")["items"]) - 1
        elapsed = time.monotonic() - began
        if not left:
            return Sample(DEPENDENTS / elapsed)
        if elapsed > 300:
            raise Failure("dependents are left after 5 minutes")
        time.sleep(elapsed / 50)  # Bounds the error at 2% for a fast server and a slow one alike.


def start(trial: Trial) -> Sample:
    return Sample(trial.server.start_seconds * 1e3)


def memory_when_empty(trial: Trial) -> Sample:
    time.sleep(SETTLE_SECONDS)
    return Sample(trial.server.resident_bytes() / 1e6)
