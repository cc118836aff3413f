"""A small Kubernetes client on the standard library."""

from __future__ import annotations

import base64
import http.client
import json
import ssl
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NAMESPACES = "/api/v1/namespaces"
WORKSPACES = "/apis/tenancy.kcp.io/v1alpha1/workspaces"
PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}
# Servers close idle connections, and a write that meets a closed one cannot safely be repeated.
MAX_IDLE_SECONDS = 5

Headers = dict[str, str]
T = TypeVar("T")


class Failure(Exception):
    """A server or a tool did not do what was expected of it."""


@dataclass(frozen=True)
class Reply:
    code: int
    body: Any
    headers: Headers
    warnings: list[str]


@dataclass(frozen=True)
class Client:
    """One cluster or one workspace. Each thread keeps its own connection."""

    host: str
    prefix: str
    token: str
    authority: str
    tls: ssl.SSLContext
    local: threading.local = field(default_factory=threading.local)

    @classmethod
    def from_kubeconfig(cls, path: Path) -> Client:
        view = ["kubectl", f"--kubeconfig={path}", "config", "view", "--raw", "--minify", "--flatten", "-o", "json"]
        config = json.loads(subprocess.check_output(view))
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        url, authority = urlsplit(cluster["server"]), cluster["certificate-authority-data"]
        tls = ssl.create_default_context(cadata=base64.b64decode(authority).decode())
        return cls(url.netloc, url.path.rstrip("/"), user["token"], authority, tls)

    def write_kubeconfig(self, path: Path) -> None:
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [
                {"name": "test", "cluster": {"server": self.url, "certificate-authority-data": self.authority}}
            ],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.touch(0o600)
        path.write_text(json.dumps(config))

    @property
    def url(self) -> str:
        return f"https://{self.host}{self.prefix}"

    @property
    def has_workspaces(self) -> bool:
        return self.prefix.startswith("/clusters/")

    @property
    def headers(self) -> Headers:
        return {"Authorization": f"Bearer {self.token}", "Accept": "application/json", "User-Agent": "probe"}

    def connect(self, timeout: float = 60) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.host, context=self.tls, timeout=timeout)

    def exchange(
        self, method: str, path: str, body: Any, headers: Headers | None
    ) -> tuple[http.client.HTTPResponse, bytes]:
        """Sends `body` as JSON unless it is bytes. A header given as "" is left out."""
        sent = self.headers
        if body is not None:
            sent["Content-Type"] = PATCH_TYPES["merge"] if method == "PATCH" else "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        sent = {name: value for name, value in (sent | (headers or {})).items() if value}
        connection, idle_since = vars(self.local).pop("idle", None) or (self.connect(), time.monotonic())
        if time.monotonic() - idle_since > MAX_IDLE_SECONDS:
            connection.close()
        connection.request(method, self.prefix + path, body, sent)
        response = connection.getresponse()
        raw = response.read()
        self.local.idle = connection, time.monotonic()
        return response, raw

    def send(self, method: str, path: str, body: Any = None, headers: Headers | None = None) -> Reply:
        response, raw = self.exchange(method, path, body, headers)
        try:
            parsed = json.loads(raw)
        except ValueError:
            parsed = raw.decode(errors="replace")
        received = {key.lower(): value for key, value in response.getheaders()}
        return Reply(response.status, parsed, received, response.headers.get_all("Warning") or [])

    def must(self, method: str, path: str, body: Any = None, headers: Headers | None = None) -> Any:
        reply = self.send(method, path, body, headers)
        if reply.code >= 300:
            raise Failure(f"{method} {path}: {reply.code} {str(reply.body)[:300]}")
        return reply.body

    def finds(self, path: str) -> bool:
        return self.send("GET", path).code == 200

    def stream(self, path: str, headers: Headers | None = None) -> http.client.HTTPResponse:
        """Opens a GET on a connection of its own, and leaves the body unread."""
        connection = self.connect()
        connection.request("GET", self.prefix + path, headers=self.headers | (headers or {}))
        return connection.getresponse()

    def watch(self, path: str, headers: Headers | None = None) -> Iterator[Any]:
        """Opens the stream at once and returns its events; a refusal is its one event."""
        return (json.loads(line) for line in self.stream(path, headers) if line.strip())

    def sandbox(self) -> Client:
        """A new child workspace where the server has workspaces, else this cluster."""
        if not self.has_workspaces:
            return self
        name = unique("w")
        self.must("POST", WORKSPACES, workspace(name))
        until(lambda: self.must("GET", f"{WORKSPACES}/{name}")["status"]["phase"] == "Ready", f"{name} is Ready")
        return replace(self, prefix=f"{self.prefix}:{name}")

    def create_namespace(self, name: str) -> None:
        """Creates a namespace and waits for the objects that every namespace gets."""
        self.must("POST", NAMESPACES, {"metadata": {"name": name}})
        for default in "serviceaccounts/default", "configmaps/kube-root-ca.crt":
            self.await_found(f"{NAMESPACES}/{name}/{default}")

    def create_quota(self, namespace: str, hard: dict[str, str], name: str = "q") -> None:
        """Creates a quota and waits until its usage is known, before which upstream refuses writes."""
        quotas = f"{NAMESPACES}/{namespace}/resourcequotas"
        self.must("POST", quotas, {"metadata": {"name": name}, "spec": {"hard": hard}})
        until(lambda: self.must("GET", f"{quotas}/{name}").get("status", {}).get("used"), "the quota has a status")

    def await_found(self, path: str) -> None:
        until(lambda: self.finds(path), f"{path} is served")

    def await_custom_kind(self, collection: str) -> None:
        """Upstream delays creates by 2 s while a definition is under 5 s old, and may then fail them."""

        def answers_promptly() -> bool:
            began = time.monotonic()
            code = self.send("POST", f"{collection}?dryRun=All", {}).code
            return code not in (404, 503) and time.monotonic() - began < 2

        until(answers_promptly, f"{collection} takes creates")


def unique(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:10]


def until(condition: Callable[[], T | None], what: str, seconds: float = 60, every: float = 0.05) -> T:
    """Polls until `condition` gives a true value, and returns that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds} s in vain until {what}")
        time.sleep(every)
    return value


def workspace(name: str) -> dict[str, Any]:
    return {"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": name}}


def owned_by(owner: Any, **flags: bool) -> dict[str, Any]:
    meta = owner["metadata"]
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"], **flags}


def widget_crd(group: str, schema: Any, **version: Any) -> dict[str, Any]:
    """The definition of a namespaced Widget kind with one version, v1."""
    served = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}, **version}
    names = {"plural": "widgets", "kind": "Widget", "shortNames": ["wd"], "categories": ["toys"]}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
    return {"metadata": {"name": f"widgets.{group}"}, "spec": spec}
