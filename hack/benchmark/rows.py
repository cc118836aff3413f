"""The rows of the benchmark, in the order in which they run."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmark import floods, lifecycle, replicas, requests, retention, watch
from benchmark.report import RATE
from benchmark.trial import Sample, Trial


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    measure: Callable[[Trial], Sample]
    has_reference: bool = True
    replicas: int = 0
    """How many run on etcd; with 0, insula has its own store."""


ROWS = {
    "create": Row("create", RATE, requests.create),
    "quota": Row("create under a quota", RATE, requests.create_under_quota),
    "etcd": Row("create on etcd, 1 replica", RATE, replicas.create, replicas=1),
    "etcd-3": Row("create on etcd, 3 replicas", RATE, replicas.create, replicas=3),
    "get": Row("get", RATE, requests.get),
    "list": Row(f"list {requests.LISTED_OBJECTS:,} objects, 4 connections", RATE, requests.list_from_cache),
    "apply": Row(f"server-side apply over {requests.OBJECTS:,} objects", RATE, requests.apply),
    "patch": Row(f"merge patch over {requests.OBJECTS:,} objects", RATE, requests.merge_patch),
    "cel": Row("create a custom resource with a CEL rule", RATE, requests.create_custom_resource),
    "watch": Row(f"server CPU per event, {watch.WATCHERS} watchers", " µs", watch.fan_out),
    "cascade": Row(f"cascade over {lifecycle.DEPENDENTS:,} dependents", RATE, lifecycle.cascade),
    "retention": Row(
        f"growth of memory and disk, {retention.RUNS:,} runs under keepLast: {retention.KEPT}",
        " MB",
        retention.growth,
        has_reference=False,
    ),
    "flood-writes": Row("a quiet tenant beside 2,000 writers", " ms", floods.writes, has_reference=False),
    "flood-lists": Row("a quiet tenant beside 64 readers of a 28 MB list", " ms", floods.lists, has_reference=False),
    "flood-rules": Row("a quiet tenant beside 64 writers of costly CEL", " ms", floods.rules, has_reference=False),
    "flood-cascade": Row(
        f"a quiet tenant beside a cascade over {floods.DEPENDENTS:,}", " ms", floods.cascade, has_reference=False
    ),
    "start": Row("start to ready", " ms", lifecycle.start),
    "memory": Row("memory, empty", " MB", lifecycle.memory_when_empty),
}
