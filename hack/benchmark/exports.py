"""One export that very many workspaces bind, and its provider's watch over them all."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPResponse
from typing import Any

from benchmark import wrk
from benchmark.trial import Trial, below, settled_bytes
from benchmark.wrk import KEY, PAYLOAD, Load
from harness.client import WORKSPACES, Client, Failure, until, workspace

CONSUMERS = 10_000
APIS = "/apis/apis.kcp.io"
EVERY_WIDGET = "/apis/example.com/v1/widgets"
WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"
PROBE_SECONDS = 0.05


def _widget(metadata: dict[str, str], payload: str) -> dict[str, Any]:
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"v": payload}}


def _export(provider: Client) -> dict[str, Any]:
    """Offers Widgets, and returns a binding to them."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "singular": "widget", "kind": "Widget", "listKind": "WidgetList"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
    }

    def of_kcp(version: str, kind: str, name: str, spec: Any) -> dict[str, Any]:
        return {"apiVersion": f"apis.kcp.io/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}

    schema, path = "v1.widgets.example.com", provider.prefix.removeprefix("/clusters/")
    provider.must("POST", f"{APIS}/v1alpha1/apiresourceschemas", of_kcp("v1alpha1", "APIResourceSchema", schema, spec))
    offer = {"resources": [{"name": "widgets", "group": "example.com", "schema": schema}]}
    provider.must("POST", f"{APIS}/v1alpha2/apiexports", of_kcp("v1alpha2", "APIExport", "widgets", offer))
    until(lambda: provider.must("GET", f"{APIS}/v1alpha2/apiexports/widgets").get("status"), "it has an identity")
    return of_kcp("v1alpha2", "APIBinding", "widgets", {"reference": {"export": {"path": path, "name": "widgets"}}})


def _across_consumers(provider: Client) -> Client:
    def endpoints() -> Any:
        found = provider.must("GET", f"{APIS}/v1alpha1/apiexportendpointslices/widgets")
        return found.get("status", {}).get("endpoints")

    path = until(endpoints, "the export has a URL")[0]["url"].partition(provider.host)[2]
    return replace(provider, prefix=f"{path}/clusters/*")


def _follow(stream: HTTPResponse) -> tuple[int, list[float]]:
    """Counts events up to the last probe's, without parsing them, and notes when each probe's came."""
    events, arrivals, rest = 0, list[float](), b""
    while piece := stream.read1(1 << 20):
        lines, _, rest = (rest + piece).rpartition(b"\n")
        events += lines.count(b'{"type":"ADDED"')
        arrivals += [time.monotonic()] * lines.count(b'"name":"probe-')
        if b'"name":"probe-last"' in lines:
            return events, arrivals
    raise Failure(f"the provider's watch ended after {events} events")


def shared_export(trial: Trial, count: int = CONSUMERS) -> Iterator[tuple[str, str]]:
    top = trial.client
    binding, each = _export(top), below(top, f"w{KEY}")
    wrk.create(top, Load("POST", WORKSPACES, workspace(f"w{KEY}")), count)
    for name in "w" + wrk.key(0), "w" + wrk.key(1):
        top.must("POST", WORKSPACES, workspace(name))
        below(top, name).must("POST", f"{APIS}/v1alpha2/apibindings", binding)
    before = settled_bytes(trial)
    seconds = wrk.create(each, Load("POST", f"{APIS}/v1alpha2/apibindings", binding), count)
    added = (settled_bytes(trial) - before) / count / 1024
    yield f"bind one export in {count:,} workspaces", f"{count / seconds:,.0f}/s, {added:.1f} KiB of memory each"

    provider, prober, sent = _across_consumers(top), below(top, f"w{wrk.key(0)}"), list[float]()

    def probe(name: object) -> None:
        prober.must("POST", WIDGETS, _widget({"name": f"probe-{name}"}, ""))
        sent.append(time.monotonic())

    load = Load("POST", WIDGETS, _widget({"generateName": "o"}, PAYLOAD), keys=count)
    with provider.stream(f"{EVERY_WIDGET}?watch=true") as stream, ThreadPoolExecutor(2) as pool:
        following, writing = pool.submit(_follow, stream), pool.submit(wrk.run, each, load, trial.seconds)
        while not writing.done():
            probe(len(sent))
            time.sleep(PROBE_SECONDS)
        probe("last")
        written, (events, arrivals) = writing.result(), following.result()
    if events < written.requests + len(sent):
        raise Failure(f"the provider's watch got {events} events for {written.requests + len(sent)} creates")
    lags = sorted(max(0, arrived - acknowledged) * 1e3 for acknowledged, arrived in zip(sent, arrivals, strict=True))
    title = f"lag of its wildcard watch, under {written.requests / written.seconds:,.0f} creates/s in them"
    yield title, f"median {lags[len(lags) // 2]:.1f} ms, worst {lags[-1]:.1f} ms"

    began = time.monotonic()
    with provider.stream(EVERY_WIDGET) as stream:
        while stream.read(1 << 20):
            pass
    yield f"list those {events:,} objects at the export's URL", f"{time.monotonic() - began:.2f} s"
