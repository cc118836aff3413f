"""Pods placed on a pool of very many targets."""

import time
from collections.abc import Iterator
from typing import Any

from benchmark import wrk
from benchmark.trial import Trial, below, in_parallel
from benchmark.wrk import KEY, Load
from harness.client import WORKSPACES, Client, Failure, until, workspace

TARGETS = 5_000
PODS = 50_000
TENANTS = 100
INSULA = "/apis/insula.dev/v1alpha1"
IN_DEFAULT = "/api/v1/namespaces/default"
PLACEMENTS = f"{INSULA}/namespaces/default/placements"
MARK = b'"insula.dev/target":'


def _object(api_version: str, kind: str, name: str, spec: Any) -> dict[str, Any]:
    metadata = {"name": name} if name else {"generateName": "p"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def _pod() -> dict[str, Any]:
    resources = {"requests": {"cpu": "100m", "memory": "100Mi"}}
    return _object("v1", "Pod", "", {"containers": [{"name": "c", "image": "c", "resources": resources}]})


def _amounts(slices: int) -> dict[str, str]:
    return {"cpu": f"{100 * slices}m", "memory": f"{100 * slices}Mi"}


def _report(top: Client, targets: int, slices: int) -> None:
    """Gives every target its capacity and a heartbeat, which the server dates back to its own time."""
    status = {"status": {"capacity": _amounts(slices), "lastHeartbeatTime": "2999-01-01T00:00:00Z"}}
    paths = (f"{INSULA}/synctargets/t{wrk.key(n)}/status" for n in range(targets))
    in_parallel(lambda path: top.must("PATCH", path, status, {"Content-Type": "application/merge-patch+json"}), paths)


def _ask(tenant: Client, slices: int) -> None:
    tenant.must("POST", f"{IN_DEFAULT}/resourcequotas", _object("v1", "ResourceQuota", "q", {"hard": _amounts(slices)}))
    tenant.must("POST", PLACEMENTS, _object("insula.dev/v1alpha1", "Placement", "default", {}))


def _until_sliced(tenants: list[Client]) -> int:
    """Returns on how many targets they hold slices."""

    def slices(tenant: Client) -> Any:
        path = f"{PLACEMENTS}/default"
        return until(lambda: tenant.must("GET", path).get("status", {}).get("slices"), "it has slices")

    return len({name for tenant in tenants for name in slices(tenant)})


def _placed(tenants: list[Client]) -> int:
    count = 0
    for tenant in tenants:
        with tenant.stream(f"{IN_DEFAULT}/pods") as stream:
            count += stream.read().count(MARK)
    return count


def placement(
    trial: Trial, targets: int = TARGETS, pods: int = PODS, tenants: int = TENANTS
) -> Iterator[tuple[str, str]]:
    """First pods that are placed as they are created, then pods that were there before their slices."""
    top, each_target, each_tenant = trial.client, pods // targets, pods // tenants
    trial.create_all(
        f"{INSULA}/synctargets",
        (_object("insula.dev/v1alpha1", "SyncTarget", f"t{wrk.key(n)}", {}) for n in range(targets)),
    )
    trial.create_all(WORKSPACES, (workspace(f"{kind}{wrk.key(n)}") for kind in "nw" for n in range(tenants)))
    fresh, waiting = ([below(top, f"{kind}{wrk.key(n)}") for n in range(tenants)] for kind in "nw")
    load = Load("POST", f"{IN_DEFAULT}/pods", _pod(), keys=tenants)

    _report(top, targets, each_target)
    began = time.monotonic()
    for tenant in fresh:
        _ask(tenant, each_tenant)
    used = _until_sliced(fresh)
    title = f"slice {tenants:,} quotas over {used:,} of {targets:,} targets"
    yield title, f"{time.monotonic() - began:.2f} s"

    seconds = wrk.create(below(top, f"n{KEY}"), load, pods)
    if (placed := _placed(fresh)) != pods:
        raise Failure(f"{placed} of {pods} new pods were placed")
    yield f"create and place {pods:,} pods there", f"{pods / seconds:,.0f}/s"

    seconds = wrk.create(below(top, f"w{KEY}"), load, pods)
    yield f"create {pods:,} pods without a Placement", f"{pods / seconds:,.0f}/s"
    # Pods are placed oldest first, so these show when all are.
    newest = [tenant.must("POST", load.path, load.body)["metadata"]["name"] for tenant in waiting]
    _report(top, targets, 3 * each_target)
    began = time.monotonic()
    for tenant in waiting:
        _ask(tenant, each_tenant + 1)
    for tenant, name in zip(waiting, newest, strict=True):
        _until_placed(tenant, name)
    seconds = time.monotonic() - began
    if (placed := _placed(waiting)) != pods + tenants:
        raise Failure(f"{placed} of {pods + tenants} waiting pods were placed")
    yield f"place {pods:,} pods that waited, with slicing", f"{pods / seconds:,.0f}/s"


def _until_placed(tenant: Client, name: str) -> None:
    path = f"{IN_DEFAULT}/pods/{name}"
    until(lambda: "insula.dev/target" in tenant.must("GET", path)["metadata"]["annotations"], "its last pod is placed")
