"""Selectors, pages and resource versions of lists and gets."""

from urllib.parse import quote

from api_diff.cases.objects import names, pod, secret, version_of

FAR_FUTURE = 2**62


def fill(t, count=7):
    return [t.make("secrets", secret(f"s{n}", labels={"n": str(n), f"m{n % 2}": ""})) for n in range(count)]


def page(body):
    return {"names": names(body), "metadata": body["metadata"]}


def case_an_empty_list_and_a_full_one(t):
    t.call("GET", t.path("secrets"))
    for name in "b", "a-b", "a", "a.b", "a0":
        t.make("secrets", secret(name))
    t.call("GET", t.path("secrets"))


def case_label_selectors(t):
    fill(t)
    valid = "n in (1,2),m1", "n notin (1, 2)", "!m0", "m0", "m0=", "n!=3", "n==3", "n>4", "n<2", " n = 1 ", "x!=1", ""
    odd = "n in ()", "n in (1,)", "n=1,n=2", "a in b", "n>x", "n=1,", "=1", "!n=1", "bad key!", "n=bad/value", "n in (1"
    for selector in *valid, *odd:
        t.call("GET", t.path(f"secrets?labelSelector={quote(selector)}"), pick=names)


def case_field_selectors(t):
    fill(t, 3)
    for selector in (
        "metadata.name=s1",
        "metadata.name==s1",
        "metadata.name!=s1,type=Opaque",
        f"metadata.namespace={t.ns}",
        "metadata.namespace=other",
        "metadata.name=",
        "metadata.name=s1,",
        r"metadata.name=a\,b",
        "metadata.name",
        "metadata.name=a=b",
        "metadata.name in (s1)",
        "metadata.uid=1",
        "data.k=v",
    ):
        t.call("GET", t.path(f"secrets?fieldSelector={quote(selector)}"), pick=names)


def case_field_selectors_of_pods(t):
    t.make("pods", pod("bound", nodeName="n"))
    t.make("pods", pod("free", restartPolicy="Never"))
    spec = "nodeName=n", "nodeName=", "restartPolicy=Never", "serviceAccountName=default", "hostNetwork=false", "x=1"
    for selector in *(f"spec.{term}" for term in spec), "status.phase!=Pending", "status.podIP=":
        t.call("GET", t.path(f"pods?fieldSelector={quote(selector)}"), pick=names)


def case_across_namespaces(t):
    other = t.second_namespace()
    for collection in f"{other}/secrets", t.path("secrets"):
        for name in "b", "a":
            t.client.must("POST", collection, secret(name, labels={"case": t.ns}))
    t.call("GET", f"/api/v1/secrets?labelSelector=case={t.ns}")
    t.call("GET", f"/api/v1/secrets?labelSelector=case={t.ns}&fieldSelector=metadata.name=a")


def case_limits(t):
    fill(t)
    for query in "3", "7", "8", "0", "-1", "many", "1&labelSelector=m1", "2&fieldSelector=type=Opaque":
        t.call("GET", t.path(f"secrets?limit={query}"), pick=page)


def case_pages_show_one_moment(t):
    fill(t)
    first = reply = t.call("GET", t.path("secrets?limit=3"))
    t.client.must("DELETE", t.path("secrets/s4"))
    t.change(t.path("secrets/s5"), {"metadata": {"labels": {"n": "changed"}}})
    t.make("secrets", secret("s9"))
    while token := reply["metadata"].get("continue"):
        reply = t.call("GET", t.path(f"secrets?limit=3&continue={quote(token)}"))
        t.note("same version", version_of(reply) == version_of(first))


def case_continue_tokens(t):
    fill(t)
    first = t.read(t.path("secrets?limit=2"))
    token = quote(first["metadata"]["continue"])
    for rest in (
        "",
        "&limit=1",
        "&labelSelector=m1",
        "&resourceVersion=0",
        f"&resourceVersion={version_of(first)}",
        "&resourceVersion=0&resourceVersionMatch=NotOlderThan",
    ):
        t.call("GET", t.path(f"secrets?continue={token}{rest}"), pick=page)
    for bad in "nonsense!", "e30", "AAAA":
        t.call("GET", t.path(f"secrets?limit=2&continue={bad}"))


def case_every_version_and_match(t):
    old, _, latest = map(version_of, fill(t, 3))
    t.read(t.path(f"secrets?resourceVersion={latest}"))  # Upstream's cache has now caught up.
    for version in "", "0", old, "word", "-1":
        for match in "", "Exact", "NotOlderThan", "Sideways":
            for limit in 0, 5:
                query = f"resourceVersion={version}&resourceVersionMatch={match}&limit={limit}"
                t.call("GET", t.path(f"secrets?{query}"), pick=lambda body: [names(body), version_of(body) == old])


def case_an_exact_list_shows_the_past(t):
    version = version_of(fill(t, 2)[-1])
    t.client.must("DELETE", t.path("secrets/s0"))
    t.change(t.path("secrets/s1"), {"metadata": {"labels": {"n": "changed"}}})
    t.call("GET", t.path(f"secrets?resourceVersion={version}&resourceVersionMatch=Exact"))
    t.call("GET", t.path(f"secrets?resourceVersion={version}&resourceVersionMatch=Exact&labelSelector=n=1"))


def case_a_version_from_the_future(t):
    fill(t, 1)
    for path in "secrets?", "secrets?resourceVersionMatch=NotOlderThan&", "secrets/s0?":
        reply = t.call("GET", t.path(f"{path}resourceVersion={FAR_FUTURE}"))
        t.note("causes", [cause["reason"] for cause in reply["details"]["causes"]])


def case_get_at_a_version(t):
    old = version_of(fill(t, 1)[0])
    latest = version_of(t.change(t.path("secrets/s0"), {"metadata": {"labels": {"n": "changed"}}}))
    for version in latest, old, "0":
        t.call("GET", t.path(f"secrets/s0?resourceVersion={version}"))


def case_watch_options_are_refused(t):
    t.call("GET", t.path("secrets?sendInitialEvents=true"))
    t.call("GET", t.path("secrets?allowWatchBookmarks=true&timeoutSeconds=30"))
