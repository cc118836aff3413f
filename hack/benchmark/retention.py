"""The row about pruning finished runs."""

import sys

from benchmark import wrk
from benchmark.trial import NAMESPACE, Sample, Trial
from harness.client import CRDS, until, widget_crd

RUNS = 200_000
KEPT = 100
WIDGETS = f"/apis/example.com/v1/namespaces/{NAMESPACE}/widgets"
POLICIES = f"/apis/insula.dev/v1alpha1/namespaces/{NAMESPACE}/retentionpolicies"


def growth(trial: Trial) -> Sample:
    """How much memory and disk grow together after the first quarter of the runs, which fills the watch history."""
    client = trial.client
    client.must(
        "POST", CRDS, widget_crd("example.com", {"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    )
    spec = {"resource": {"group": "example.com", "resource": "widgets"}, "keepLast": KEPT}
    policy = {"apiVersion": "insula.dev/v1alpha1", "kind": "RetentionPolicy", "metadata": {"name": "p"}, "spec": spec}
    client.must("POST", POLICIES, policy)
    run = {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"generateName": "run-"},
        "spec": {"v": wrk.PAYLOAD},
        "status": {"phase": "Succeeded"},
    }

    sizes = []
    for quarter in range(1, 5):
        wrk.create(client, wrk.Load("POST", WIDGETS, run), RUNS // 4)
        until(lambda: len(client.must("GET", f"{WIDGETS}?limit={KEPT + 1}")["items"]) == KEPT, f"{KEPT} runs are left")
        memory, disk = trial.server.resident_bytes() / 1e6, trial.server.disk_bytes() / 1e6
        print(f"after {RUNS // 4 * quarter:,} runs: {memory:.0f} MB of memory, {disk:.0f} MB on disk", file=sys.stderr)
        sizes.append((memory, disk))
    # One that shrinks must not hide the other's growth.
    return Sample(sum(max(0.0, last - first) for first, last in zip(sizes[0], sizes[-1], strict=True)))
