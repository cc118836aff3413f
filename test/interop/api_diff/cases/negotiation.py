"""Content types, Accept headers, methods and paths."""

from api_diff.cases.objects import APPS, cm, container, deployment, secret
from harness.client import NAMESPACES


def media_type(t, path, accept):
    reply = t.client.send("GET", path, headers={"Accept": accept})
    t.note(f"GET {path} {accept}", [reply.code, reply.headers.get("content-type")])
    return reply.body


def case_request_content_types(t):
    known = "", "application/json; charset=utf-8", "APPLICATION/JSON", "application/yaml"
    unknown = "text/plain", "application/x-www-form-urlencoded", "application/merge-patch+json", "nonsense"
    t.make("configmaps", cm("old"))
    for content_type in *known, *unknown, "application/vnd.kubernetes.protobuf":
        headers = {"Content-Type": content_type}
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a"), headers)
        t.call("PUT", t.path("configmaps/old"), cm("old"), headers)
        t.call("DELETE", t.path("configmaps/old?dryRun=All"), {"dryRun": ["All"]}, headers)
    t.call("GET", t.path("configmaps/old"), headers={"Content-Type": "text/plain"})


def case_patch_content_types(t):
    t.make("configmaps", cm("a"))
    for content_type in "", "application/json", "application/yaml", "application/merge-patch+json; charset=utf-8":
        t.call("PATCH", t.path("configmaps/a"), {}, {"Content-Type": content_type})


def case_yaml_bodies(t):
    for rest in (
        b"data:\r\n  text: |\r\n    gr\xc3\xbc\xc3\x9f\r\n  number: '1'\r\n",
        b"data: {a: &shared text, b: *shared}\n",
        b"data: {<<: {a: merged}, b: own}\n",
        b"data: {day: 2020-01-01, 1: one}\n",
        b"data: {a: yes}\n",
        b"data: {a: 1}\n",
        b"immutable: on\n",
        b"data: {a: first, a: second}\n",
        b"---\nmetadata: {name: second}\n",
        b"data: [\n",
    ):
        body = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n" + rest
        t.call("POST", t.path("configmaps?dryRun=All"), body, {"Content-Type": "application/yaml"})


def case_accept_headers(t):
    table = "application/json;as=Table;v=v1;g=meta.k8s.io"
    for accept in (
        "",
        "*/*",
        "text/csv",
        "text/csv, application/json",
        "application/json;q=0.5, application/yaml",
        "application/json;as=Unknown;v=v1;g=meta.k8s.io",
        "application/json;as=Table;v=v9;g=meta.k8s.io, application/json",
        "application/json;stream=watch",
        table,
    ):
        media_type(t, t.path("secrets"), accept)
    t.call("POST", t.path("secrets"), secret("a"), {"Accept": "text/csv"})
    t.call("GET", t.path("secrets/a"))


def case_yaml_replies(t):
    t.make("configmaps", cm("a", {"number": "1", "plain": "word"}))
    wanted = {"kind: ConfigMap", "kind: ConfigMapList", "kind: Status", "code: 404", 'number: "1"', "plain: word"}
    for path in "configmaps/a", "configmaps?fieldSelector=metadata.name=a", "configmaps/absent":
        lines = {line.strip() for line in media_type(t, t.path(path), "application/yaml").splitlines()}
        t.note("lines", sorted(lines & wanted))


def case_methods_that_do_not_apply(t):
    t.make("deployments", deployment(container()), APPS)
    collection, item = t.path("deployments", APPS), t.path("deployments/web", APPS)
    for method, path in ("PUT", collection), ("PATCH", collection), ("POST", item), ("POST", f"{item}/status"):
        t.call(method, path, {})
    for path in f"{item}/status", f"{item}/scale":
        t.call("DELETE", path)
    for method in "HEAD", "OPTIONS", "TRACE":
        t.code(method, collection)
        t.code(method, item)
    t.code("POST", "/api/v1", {})


def case_unknown_paths(t):
    t.make("configmaps", cm("a"))
    for path in (
        "/unknown",
        "/api/v2",
        "/api/v1/unknown",
        "/apis/unknown.example.com",
        "/apis/unknown.example.com/v1",
        "/apis/unknown.example.com/v1/things",
        "/apis/apps/v9/deployments",
        "/api/v1/configmaps/a",
        t.path("unknown"),
        t.path("ConfigMaps"),
        t.path("configmap"),
        t.path("configmaps/a/status"),
        t.path("configmaps/a/b/c"),
        t.path("nodes"),
        t.path("namespaces"),
        t.path("configmaps", APPS),
    ):
        t.code("GET", path)


def case_trailing_slashes(t):
    t.make("secrets", secret("a"))
    for path in "/version/", "/api/", "/api/v1/", "/apis/", "/apis/apps/", "/apis/apps/v1/", f"{NAMESPACES}/{t.ns}/":
        t.code("GET", path)
    t.call("GET", t.path("secrets/"))
    t.call("GET", t.path("secrets/a/"))


def case_bad_credentials(t):
    t.call("GET", t.path("secrets"), headers={"Authorization": "Bearer wrong"})


def case_only_large_replies_are_compressed(t):
    for name, size in ("small", 100), ("large", 300_000):
        t.make("configmaps", cm(name, {"k": "x" * size}))
        for encoding in "gzip", "identity":
            path = t.path(f"configmaps?fieldSelector=metadata.name={name}")
            reply = t.client.send("GET", path, headers={"Accept-Encoding": encoding})
            t.note(f"{name} {encoding}", [reply.code, reply.headers.get("content-encoding")])
