"""The vocabulary of the cases."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from harness.client import CRDS, NAMESPACES, PATCH_TYPES, Client, Headers, unique, until, widget_crd

Pick = Callable[[Any], Any]
# Upstream's collector and quota controller look for new kinds only every 30 s.
UPSTREAM_PATIENCE_SECONDS = 90
PATIENCE_SECONDS = 20


def whole(body: Any) -> Any:
    return body


def nothing(_: Any) -> None:
    return None


class Probe:
    """A case's view of one server: its own namespace and API group, and a record of replies.

    `call`, `patch`, `apply`, `code` and `note` record. The other methods only arrange, and raise if they cannot.
    Cases share the reference cluster, so cluster-scoped objects are named after the namespace.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.ns = unique("n")
        self.group = f"{self.ns}.example.com"
        self.definition = f"{CRDS}/widgets.{self.group}"
        self.seen: list[tuple[str, Any]] = []

    def enter_sandbox(self) -> None:
        self.client = self.client.sandbox()
        self.client.create_namespace(self.ns)

    def path(self, resource: str, api: str = "v1") -> str:
        return f"{api_root(api)}/namespaces/{self.ns}/{resource}"

    def note(self, label: str, value: Any) -> None:
        # A copy, since cases go on to edit the replies.
        self.seen.append((label.replace(self.ns, "<ns>"), json.loads(json.dumps(value))))

    def call(self, method: str, path: str, body: Any = None, headers: Headers | None = None, pick: Pick = whole) -> Any:
        """Records the code, the warnings, and either the error or what `pick` takes from the body."""
        reply = self.client.send(method, path, body, headers)
        shown = pick(reply.body) if reply.code < 300 else reply.body
        self.note(_label(method, path, body, headers), {"code": reply.code, "warnings": reply.warnings, "body": shown})
        return reply.body

    def code(self, method: str, path: str, body: Any = None, headers: Headers | None = None) -> None:
        """Records only the code, for requests whose error body is an accident of upstream's router."""
        self.note(_label(method, path, body, headers), self.client.send(method, path, body, headers).code)

    def patch(self, kind: str, path: str, body: Any, pick: Pick = whole) -> Any:
        return self.call("PATCH", path, body, {"Content-Type": PATCH_TYPES[kind]}, pick)

    def apply(self, manager: str, path: str, body: Any, force: bool = False) -> Any:
        return self.patch("apply", f"{path}?fieldManager={manager}{'&force=true' if force else ''}", body)

    def make(self, resource: str, body: Any, api: str = "v1") -> Any:
        return self.client.must("POST", self.path(resource, api), body)

    def read(self, path: str) -> Any:
        return self.client.must("GET", path)

    def change(self, path: str, merge_patch: Any) -> Any:
        return self.client.must("PATCH", path, merge_patch)

    def release(self, path: str) -> None:
        self.change(path, {"metadata": {"finalizers": None}})

    def version(self, collection: str) -> Any:
        return self.read(collection)["metadata"]["resourceVersion"]

    def wait(self, what: str, condition: Callable[[], Any]) -> Any:
        seconds = PATIENCE_SECONDS if self.client.has_workspaces else UPSTREAM_PATIENCE_SECONDS
        return until(condition, what, seconds, every=0.2)

    def gone(self, path: str) -> None:
        self.wait(f"{path} is gone", lambda: self.client.send("GET", path).code == 404)

    def terminating(self, path: str) -> None:
        self.wait(f"{path} is terminating", lambda: "deletionTimestamp" in self.read(path)["metadata"])

    def second_namespace(self) -> str:
        name = f"{self.ns}-2"
        self.client.create_namespace(name)
        return f"{NAMESPACES}/{name}"

    def crd_body(self, spec: Any, **version: Any) -> Any:
        """The definition of a Widget kind with this schema for its spec."""
        status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        return widget_crd(self.group, {"type": "object", "properties": {"spec": spec, "status": status}}, **version)

    def crd(self, spec: Any, **version: Any) -> str:
        """Installs `crd_body`, and returns the path of the collection."""
        return self.install(self.crd_body(spec, **version))

    def install(self, definition: Any) -> str:
        self.client.must("POST", CRDS, definition)
        spec = definition["spec"]
        api, plural = f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["plural"]
        path = self.path(plural, api) if spec["scope"] == "Namespaced" else f"/apis/{api}/{plural}"
        self.client.await_custom_kind(path)
        return path

    def widget(self, name: str, spec: Any, **rest: Any) -> Any:
        return {"apiVersion": f"{self.group}/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec, **rest}


Case = Callable[[Probe], None]


def for_each(values: Iterable[Any]) -> Callable[[Callable[..., None]], dict[str, Case]]:
    """Turns a function of a value and a Probe into one case for each value."""
    return lambda case: {f"[{value}]": partial(case, value) for value in values}


def api_root(api: str) -> str:
    return "/api/v1" if api == "v1" else f"/apis/{api}"


def _label(method: str, path: str, body: Any, headers: Headers | None) -> str:
    sent = "" if body is None else repr(body) if isinstance(body, bytes) else json.dumps(body, separators=(",", ":"))
    return " ".join(filter(None, [method, path[:200], *(headers or {}).values(), sent[:300]]))
