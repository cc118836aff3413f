"""Other verbs, encodings, kinds and sizes. Each gets a namespace of its own on a server that they share."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from benchmark import wrk
from benchmark.trial import Sample, config_map, in_parallel
from benchmark.wrk import KEY, PAYLOAD, Load
from harness.client import CRDS, NAMESPACES, PATCH_TYPES, Client, Failure, unique, until, widget_crd
from harness.tools import output_of

PROTOBUF = "application/vnd.kubernetes.protobuf"
TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
RBAC = "rbac.authorization.k8s.io/v1"
STORED = 500


def pod_spec(note: str = "none") -> dict[str, Any]:
    def container(name: str) -> dict[str, Any]:
        return {
            "name": name,
            "image": f"example.com/{name}:1.2.3",
            "ports": [{"name": name, "containerPort": 8000 + len(name)}],
            "env": [{"name": f"SETTING_{number}", "value": str(number)} for number in range(8)],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": name}},
            "volumeMounts": [{"name": "settings", "mountPath": "/etc/settings"}],
        }

    return {
        "containers": [container("web") | {"args": [note]}, container("proxy")],
        "volumes": [{"name": "settings", "configMap": {"name": "settings"}}],
    }


def deployment(key: str = KEY, note: str = "none") -> dict[str, Any]:
    labels = {"app": "web", "shard": key[-1].replace("@", "0")}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(note)}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": f"o{key}", "labels": labels},
        "spec": spec,
    }


def large_definition(client: Client, group: str) -> dict[str, Any]:
    """A kind whose spec is a pod's, with its descriptions, as in many operators."""
    schemas = client.must("GET", "/openapi/v3/api/v1")["components"]["schemas"]

    def inline(schema: dict[str, Any]) -> dict[str, Any]:
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            name = reference.rpartition("/")[2]
            return {"type": "object"} if name.endswith("ObjectMeta") else inline(schemas[name])
        if "oneOf" in schema:
            return {"x-kubernetes-int-or-string": True}
        kept = {key: it for key, it in schema.items() if key in {"type", "description", "format", "required", "enum"}}
        kept |= {key: inline(schema[key]) for key in ("items", "additionalProperties") if key in schema}
        fields = {name: inline(field) for name, field in schema.get("properties", {}).items()}
        return kept | ({"properties": fields} if fields else {})

    return widget_crd(group, {"type": "object", "properties": {"spec": inline(schemas["io.k8s.api.core.v1.PodSpec"])}})


@dataclass(frozen=True)
class Place:
    client: Client
    namespace: str
    seconds: int

    @classmethod
    def new(cls, client: Client, seconds: int) -> "Place":
        namespace = unique("n")
        client.create_namespace(namespace)
        return cls(client, namespace, seconds)

    def path(self, plural: str, api_version: str = "v1") -> str:
        return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/namespaces/{self.namespace}/{plural}"

    def run(self, method: str, path: str, body: Any = None, **options: Any) -> Sample:
        outcome = wrk.run(self.client, Load(method, path, body, **options), self.seconds)
        return Sample(outcome.requests / outcome.seconds, outcome.p99_seconds)

    def deployments(self, count: int = STORED) -> str:
        path = self.path("deployments", "apps/v1")

        def create(name: str) -> None:
            applied = f"{path}/o{name}?fieldManager=bench"
            self.client.must("PATCH", applied, deployment(name), {"Content-Type": PATCH_TYPES["apply"]})

        in_parallel(create, map(wrk.key, range(count)))
        return path

    def one_config_map(self, size: int = wrk.PAYLOAD_BYTES) -> str:
        self.client.must("POST", self.path("configmaps"), config_map("ne", wrk.noise(size)))
        return self.path("configmaps/one")

    def as_editor(self) -> "Place":
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": self.namespace}]
        binding = {"metadata": {"name": "b"}, "roleRef": {"kind": "ClusterRole", "name": "edit"}, "subjects": subjects}
        self.client.must("POST", self.path("rolebindings", RBAC), binding)
        token = self.client.must("POST", self.path("serviceaccounts/default/token"), {"spec": {}})["status"]["token"]
        editor = replace(self.client, token=token)
        until(lambda: editor.finds(self.path("secrets")), "the grant is in effect")
        return replace(self, client=editor)


Measure = Callable[[Place], Sample]


def _create(plural: str, body: Any, api_version: str = "v1", **options: Any) -> Measure:
    return lambda place: place.run("POST", place.path(plural, api_version), body, **options)


def _each(method: str, suffix: str = "", body: Any = None, **options: Any) -> Measure:
    return lambda place: place.run(method, f"{place.deployments()}/o{KEY}{suffix}", body, keys=STORED, **options)


def _list(query: str = "", **headers: str) -> Measure:
    sent = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda place: place.run("GET", place.deployments() + query, connections=4, headers=sent)


def _create_encoded(content_type: str) -> Measure:
    def measure(place: Place) -> Sample:
        path, digits = place.path("deployments", "apps/v1"), wrk.key(123456789)
        encoded = place.client.exchange("POST", f"{path}?dryRun=All", deployment(digits), {"Accept": content_type})[1]
        return place.run("POST", path, encoded.replace(digits.encode(), KEY.encode()), content_type=content_type)

    return measure


def _create_definition(place: Place) -> Sample:
    definition = large_definition(place.client, "dry.example.com")
    return place.run("POST", f"{CRDS}?dryRun=All", definition, connections=4)


def _create_large_custom(place: Place) -> Sample:
    group = f"{place.namespace}.example.com"
    place.client.must("POST", CRDS, large_definition(place.client, group))
    path = place.path("widgets", f"{group}/v1")
    place.client.await_custom_kind(path)
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": f"o{KEY}"}, "spec": pod_spec()}
    return place.run("POST", path, widget)


def _over_http2(place: Place, path: str, body: Any = None) -> Sample:
    headers = place.client.headers | {"Content-Type": "application/json"}
    options = [f"--header={name}: {value}" for name, value in headers.items()]
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(Load("", "", body).text)
        file.flush()
        options += [f"--data={file.name}"] if body else []
        printed = output_of("h2load", "-c4", "-m16", f"-D{place.seconds}", *options, place.client.url + path)
    if not (found := re.search(r"status codes: (\d+) 2xx, 0 3xx, 0 4xx, 0 5xx", printed)):
        raise Failure(f"{path}: {printed[-500:]}")
    return Sample(int(found[1]) / place.seconds)


def _noted(text: str) -> dict[str, Any]:
    return {"metadata": {"annotations": {"note": text}}}


GENERATED = {"metadata": {"generateName": "o"}, "data": {"v": wrk.noise()}}
NEW_ARGS = {"spec": {"template": {"spec": {"containers": [{"name": "web", "args": [PAYLOAD]}]}}}}
SET_ARGS = [{"op": "replace", "path": "/spec/template/spec/containers/0/args/0", "value": PAYLOAD}]
NEW_STATUS = {"status": {"conditions": [{"type": "Available", "status": "True", "message": PAYLOAD}]}}
SERVICE = {"metadata": {"name": f"o{KEY}"}, "spec": {"clusterIP": "None", "ports": [{"port": 80}]}}
QUESTION = {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}

WIDE: dict[str, Measure] = {
    "create, one client": _create("configmaps", config_map(), connections=1),
    "get, one client": lambda it: it.run("GET", it.one_config_map(), connections=1),
    "create, as a service account": lambda it: it.as_editor().run("POST", it.path("configmaps"), config_map()),
    "get, as a service account": lambda it: it.as_editor().run("GET", it.one_config_map()),
    "create, HTTP/2": lambda it: _over_http2(it, it.path("configmaps"), GENERATED),
    "get, HTTP/2": lambda it: _over_http2(it, it.one_config_map()),
    "create 500 KB": _create("configmaps", config_map(payload=wrk.noise(500_000)), connections=8),
    "get 500 KB": lambda it: it.run("GET", it.one_config_map(500_000), connections=8),
    "create a Secret": _create("secrets", {"metadata": {"name": f"o{KEY}"}, "data": {"v": PAYLOAD}}),
    "create a Pod": _create("pods", {"metadata": {"name": f"o{KEY}"}, "spec": pod_spec()}),
    "create a Service": _create("services", SERVICE),
    "create a Deployment": _create("deployments", deployment(), "apps/v1"),
    "create a Deployment, protobuf": _create_encoded(PROTOBUF),
    "create a Deployment, YAML": _create_encoded("application/yaml"),
    "get a Deployment": _each("GET"),
    "get a Deployment, only protobuf": _each("GET", headers={"Accept": PROTOBUF}),
    "get a Deployment, YAML": _each("GET", headers={"Accept": "application/yaml"}),
    "get a Deployment, Table": _each("GET", headers={"Accept": TABLE}),
    "update a Deployment": _each("PUT", "", deployment(note=PAYLOAD)),
    "apply a Deployment": _each(
        "PATCH", "?fieldManager=bench", deployment(note=PAYLOAD), content_type=PATCH_TYPES["apply"]
    ),
    "strategic patch": _each("PATCH", "", NEW_ARGS, content_type=PATCH_TYPES["strategic"]),
    "JSON patch": _each("PATCH", "", SET_ARGS, content_type=PATCH_TYPES["json"]),
    "merge patch": _each("PATCH", "", _noted(PAYLOAD), content_type=PATCH_TYPES["merge"]),
    "patch status": _each("PATCH", "/status", NEW_STATUS, content_type=PATCH_TYPES["merge"]),
    "get scale": _each("GET", "/scale"),
    "patch scale, dry run": _each(
        "PATCH", "/scale?dryRun=All", {"spec": {"replicas": 3}}, content_type=PATCH_TYPES["merge"]
    ),
    "delete, dry run": _each("DELETE", "?dryRun=All"),
    f"list {STORED} Deployments": _list(),
    "list, gzip": _list(Accept_Encoding="gzip"),
    "list, only protobuf": _list(Accept=PROTOBUF),
    "list, Table": _list(Accept=TABLE),
    "list, metadata": _list(Accept=METADATA),
    "list, a page of 50": _list("?limit=50"),
    "list, label selector": _list("?labelSelector=shard%3D7"),
    "list, field selector": _list(f"?fieldSelector=metadata.name%3Do{wrk.key(7)}"),
    "create a large CRD, dry run": _create_definition,
    "create an object of a large CRD": _create_large_custom,
    "request a token": _create("serviceaccounts/default/token", {"spec": {}}),
    "review access": lambda it: it.as_editor().run(
        "POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", QUESTION
    ),
    "aggregated discovery": lambda it: it.run("GET", "/apis", headers={"Accept": DISCOVERY}),
    "OpenAPI v3 of a group": lambda it: it.run("GET", "/openapi/v3/apis/apps/v1", connections=4),
    "create a Namespace": lambda it: it.run("POST", NAMESPACES, {"metadata": {"generateName": "n"}}),
}
