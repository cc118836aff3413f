"""A quiet tenant's latency while another floods the server."""

import time
from collections.abc import Callable
from statistics import median, quantiles

from benchmark import wrk
from benchmark.trial import CONFIG_MAPS, NAMESPACE, Sample, Trial, config_map
from benchmark.wrk import Load
from harness.client import CRDS, Failure, owned_by, widget_crd

LISTED_OBJECTS = 20_000
DEPENDENTS = 100_000
PAUSE_SECONDS = 0.002


def _quiet_tenant(trial: Trial) -> Callable[[Callable[[], bool]], Sample]:
    """Prepares a second top-level workspace. The result creates and gets there, one at a time, while told to."""
    client = Trial(trial.server, trial.seconds).client

    def measure(goes_on: Callable[[], bool]) -> Sample:
        seconds: list[float] = []
        while goes_on() or len(seconds) < 2:
            name = wrk.key(len(seconds))
            for request in (
                ("POST", CONFIG_MAPS, config_map(name, wrk.noise())),
                ("GET", f"{CONFIG_MAPS}/o{name}", None),
            ):
                began = time.monotonic()
                client.must(*request)
                seconds.append(time.monotonic() - began)
                time.sleep(PAUSE_SECONDS)
        return Sample(median(seconds) * 1e3, quantiles(seconds, n=100, method="inclusive")[98])

    return measure


def _beside(trial: Trial, load: Load) -> Sample:
    measure = _quiet_tenant(trial)
    with wrk.in_background(trial.client, load):
        end = time.monotonic() + trial.seconds
        return measure(lambda: time.monotonic() < end)


def writes(trial: Trial) -> Sample:
    return _beside(trial, Load("POST", CONFIG_MAPS, config_map(), connections=2000))


def lists(trial: Trial) -> Sample:
    wrk.create(trial.client, Load("POST", CONFIG_MAPS, config_map()), LISTED_OBJECTS)
    return _beside(trial, Load("GET", CONFIG_MAPS, headers={"Accept-Encoding": "gzip"}))


def rules(trial: Trial) -> Sample:
    """Each object is valid, and takes its rules most of their budget."""
    numbers = {"type": "array", "maxItems": 300, "items": {"type": "integer"}}
    numbers["x-kubernetes-validations"] = [{"rule": f"self.all(a, self.all(b, a + b >= -{n}))"} for n in range(10)]
    trial.client.must("POST", CRDS, widget_crd("example.com", {"type": "object", "properties": {"spec": numbers}}))
    path = f"/apis/example.com/v1/namespaces/{NAMESPACE}/widgets"
    widget = {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"generateName": "w"},
        "spec": [*range(300)],
    }
    trial.client.must("POST", path, widget)
    return _beside(trial, Load("POST", path, widget))


def cascade(trial: Trial) -> Sample:
    client, measure = trial.client, _quiet_tenant(trial)
    owner = client.must("POST", CONFIG_MAPS, config_map("-parent", ""))
    wrk.create(client, Load("POST", CONFIG_MAPS, config_map(ownerReferences=[owned_by(owner)])), DEPENDENTS)
    client.must("DELETE", f"{CONFIG_MAPS}/{owner['metadata']['name']}")
    deadline = time.monotonic() + 300

    def some_are_left() -> bool:
        if time.monotonic() > deadline:
            raise Failure("dependents are left after 5 minutes")
        return client.finds(f"{CONFIG_MAPS}/o{wrk.key(DEPENDENTS)}")

    return measure(some_are_left)
