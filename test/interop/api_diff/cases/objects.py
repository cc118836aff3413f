"""Small objects to send, and the parts of replies to record."""

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
HOLD = ["example.com/hold"]
ABSENT_UID = "00000000-0000-0000-0000-000000000000"
APPS = "apps/v1"


def accept(kind, version="v1"):
    return {"Accept": f"application/json;as={kind};v={version};g=meta.k8s.io"}


TABLE, METADATA, METADATA_LIST = accept("Table"), accept("PartialObjectMetadata"), accept("PartialObjectMetadataList")


def cm(name, data=None, **meta):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **meta}, "data": data or {"k": "v"}}


def secret(name, **meta):
    """The kind for cases about collections, since a new namespace holds none."""
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **meta}}


def container(name="c", **rest):
    return {"name": name, "image": f"{name}:1", **rest}


def pod(name, meta=None, **spec):
    spec = {"automountServiceAccountToken": False, "containers": [container()], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(meta or {})}, "spec": spec}


def sized(cpu, memory, most_cpu, most_memory):
    return {
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"cpu": most_cpu, "memory": most_memory}}
    }


def claim(name, size, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    return {"metadata": {"name": name}, "spec": spec}


def workload_spec(*containers):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": list(containers)}}
    return {"selector": {"matchLabels": {"app": "web"}}, "template": template}


def deployment(*containers, **spec):
    spec = workload_spec(*containers) | spec
    return {"apiVersion": APPS, "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


def service(name, **spec):
    return {"metadata": {"name": name}, "spec": {"ports": [{"port": 80}], **spec}}


def fields(**properties):
    return {"type": "object", "properties": properties}


def with_meta(body, **meta):
    return body | {"metadata": body["metadata"] | meta}


def names(body):
    return [item["metadata"]["name"] for item in body["items"]]


def managers(body):
    return {"managedFields": body["metadata"].get("managedFields")}


def version_of(body):
    return body["metadata"]["resourceVersion"]


def life(body):
    """The metadata that deletion works with; a Status passes whole."""
    if body["kind"] == "Status":
        return body
    keys = "name", "finalizers", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "generation"
    return {key: body["metadata"].get(key) for key in keys}


def conditions(body):
    return {c["type"]: [c["status"], c.get("reason"), c.get("message")] for c in body["status"].get("conditions") or []}
