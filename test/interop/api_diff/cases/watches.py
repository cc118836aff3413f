"""Watches. Streaming lists are left to the Go suite, since the reference refuses them."""

from itertools import islice

from api_diff.cases.objects import HOLD, METADATA, TABLE, cm, secret, version_of
from api_diff.probe import for_each


def events(t, path, headers=None):
    """Records all that a watch sends in its two seconds."""
    found = list(t.client.watch(f"{path}&timeoutSeconds=2", headers))
    t.note(f"watch {path}", found)
    return found


def history(t):
    """Makes a few changes, and returns the version before them."""
    version = t.version(t.path("secrets"))
    for name in "a", "b":
        t.make("secrets", secret(name))
    for labels in {"on": "1"}, {"x": "1"}, {"on": None}, {"on": "1"}:
        t.change(t.path("secrets/a"), {"metadata": {"labels": labels}})
    t.client.must("DELETE", t.path("secrets/a"))
    return version


def case_from_a_version(t):
    start = history(t)
    versions = [int(version_of(e["object"])) for e in events(t, t.path(f"secrets?watch=1&resourceVersion={start}"))]
    t.note("versions rise", versions == sorted(set(versions)))
    for version in versions[-2:]:
        events(t, t.path(f"secrets?watch=true&resourceVersion={version}"))


@for_each(("", "0"))
def case_what_exists_comes_first(version, t):
    history(t)
    t.read(t.path(f"secrets?resourceVersion={version_of(t.change(t.path('secrets/b'), {'data': {'k': ''}}))}"))
    stream = t.client.watch(t.path(f"secrets?watch=1&resourceVersion={version}"))
    t.note("existing", next(stream))
    t.make("secrets", secret("c"))
    t.client.must("DELETE", t.path("secrets/b"))
    t.note("live", list(islice(stream, 2)))


@for_each(
    ("labelSelector=on", "labelSelector=!on", "fieldSelector=metadata.name=b", "fieldSelector=type!=Opaque", "limit=1")
)
def case_with_a_filter(query, t):
    events(t, t.path(f"secrets?watch=1&resourceVersion={history(t)}&{query}"))


def case_the_older_paths(t):
    version = history(t)
    for rest in "secrets", "secrets/b":
        events(t, f"/api/v1/watch/namespaces/{t.ns}/{rest}?resourceVersion={version}")
    t.call("GET", t.path("secrets/b?watch=1&timeoutSeconds=1"))


def case_scope(t):
    version, labels = t.version(t.path("secrets")), {"case": t.ns}
    t.client.must("POST", f"{t.second_namespace()}/secrets", secret("elsewhere", labels=labels))
    t.make("configmaps", cm("another-kind", labels=labels))
    t.make("secrets", secret("here", labels=labels))
    for collection in t.path("secrets"), "/api/v1/secrets":
        events(t, f"{collection}?watch=1&resourceVersion={version}&labelSelector=case={t.ns}")


def case_finalizers_dry_runs_and_idle_writes(t):
    version, path = t.version(t.path("secrets")), t.path("secrets/a")
    t.make("secrets?dryRun=All", secret("dry"))
    t.make("secrets", secret("a", finalizers=HOLD))
    t.change(path, {})
    for _ in range(2):
        t.client.must("DELETE", path)
    t.release(path)
    events(t, t.path(f"secrets?watch=1&resourceVersion={version}"))


def case_tables_and_metadata(t):
    path = t.path(f"secrets?watch=1&resourceVersion={history(t)}")
    events(t, path, TABLE)
    events(t, f"{path}&includeObject=Object", TABLE)
    events(t, path, METADATA)


def case_bad_options(t):
    for query in (
        "resourceVersionMatch=NotOlderThan&resourceVersion=0",
        "resourceVersionMatch=Exact&resourceVersion=1",
        "labelSelector=a+b",
        "fieldSelector=unknown=1",
    ):
        t.call("GET", t.path(f"secrets?watch=1&timeoutSeconds=1&{query}"))
    for query in "sendInitialEvents=true", "resourceVersion=word":
        t.code("GET", t.path(f"secrets?watch=1&timeoutSeconds=1&{query}"))
    t.call("GET", t.path("secrets?watch=1&timeoutSeconds=soon"))
    t.call("GET", t.path("secrets?watch=1&timeoutSeconds=1"), headers={"Accept": "text/csv"})
