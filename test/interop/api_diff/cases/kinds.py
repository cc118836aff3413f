"""One small object of each built-in kind through the common verbs, and `scale` where a kind has it."""

from dataclasses import dataclass
from typing import Any

from api_diff.cases.objects import TABLE, container, life, names, pod, service, with_meta, workload_spec
from api_diff.probe import api_root, for_each, nothing


@dataclass(frozen=True)
class Kind:
    api: str
    body: dict[str, Any]
    namespaced: bool = True

    def collection(self, t, resource):
        return t.path(resource, self.api) if self.namespaced else f"{api_root(self.api)}/{resource}"


WORKLOAD = workload_spec(container())
JOB = {"template": {"spec": {"restartPolicy": "Never", "containers": [container()]}}}
VOLUME = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
RULES = {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
BINDING = {"roleRef": {"kind": "ClusterRole", "name": "none"}, "subjects": [{"kind": "User", "name": "nobody"}]}
ATTACHMENT = {"attacher": "example.com", "nodeName": "n", "source": {"persistentVolumeName": "v"}}
AUTOSCALER = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}
RBAC, NETWORKING, STORAGE = (f"{group}.k8s.io/v1" for group in ("rbac.authorization", "networking", "storage"))

KINDS = {
    "configmaps": Kind("v1", {"data": {"k": "v"}}),
    "secrets": Kind("v1", {"stringData": {"k": "v"}}),
    "serviceaccounts": Kind("v1", {}),
    "pods": Kind("v1", pod("")),
    "podtemplates": Kind("v1", {"template": WORKLOAD["template"]}),
    "replicationcontrollers": Kind("v1", {"spec": {"template": WORKLOAD["template"]}}),
    "services": Kind("v1", service("", clusterIP="None")),
    "endpoints": Kind("v1", {"subsets": [{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 80}]}]}),
    "limitranges": Kind("v1", {"spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}),
    "persistentvolumeclaims": Kind("v1", {"spec": CLAIM}),
    "persistentvolumes": Kind("v1", {"spec": VOLUME}, namespaced=False),
    "nodes": Kind("v1", {}, namespaced=False),
    "deployments": Kind("apps/v1", {"spec": WORKLOAD}),
    "replicasets": Kind("apps/v1", {"spec": WORKLOAD}),
    "statefulsets": Kind("apps/v1", {"spec": WORKLOAD}),
    "daemonsets": Kind("apps/v1", {"spec": WORKLOAD}),
    "controllerrevisions": Kind("apps/v1", {"revision": 1, "data": {"any": "thing"}}),
    "jobs": Kind("batch/v1", {"spec": JOB}),
    "cronjobs": Kind("batch/v1", {"spec": {"schedule": "0 3 * * *", "jobTemplate": {"spec": JOB}}}),
    "roles": Kind(RBAC, RULES),
    "rolebindings": Kind(RBAC, BINDING),
    "clusterroles": Kind(RBAC, RULES, namespaced=False),
    "clusterrolebindings": Kind(RBAC, BINDING, namespaced=False),
    "ingresses": Kind(NETWORKING, {"spec": {"defaultBackend": {"service": {"name": "s", "port": {"number": 80}}}}}),
    "ingressclasses": Kind(NETWORKING, {"spec": {"controller": "example.com/ingress"}}, namespaced=False),
    "networkpolicies": Kind(NETWORKING, {"spec": {"podSelector": {}}}),
    "endpointslices": Kind("discovery.k8s.io/v1", {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]}),
    "poddisruptionbudgets": Kind("policy/v1", {"spec": {"minAvailable": 1}}),
    "horizontalpodautoscalers": Kind("autoscaling/v2", {"spec": AUTOSCALER}),
    "storageclasses": Kind(STORAGE, {"provisioner": "example.com/disk"}, namespaced=False),
    "csidrivers": Kind(STORAGE, {"spec": {}}, namespaced=False),
    "csinodes": Kind(STORAGE, {"spec": {"drivers": [{"name": "d", "nodeID": "n"}]}}, namespaced=False),
    "csistoragecapacities": Kind(STORAGE, {"storageClassName": "c"}),
    "volumeattachments": Kind(STORAGE, {"spec": ATTACHMENT}, namespaced=False),
    "volumeattributesclasses": Kind(STORAGE, {"driverName": "d", "parameters": {"k": "v"}}, namespaced=False),
    "priorityclasses": Kind("scheduling.k8s.io/v1", {"value": 5}, namespaced=False),
    "runtimeclasses": Kind("node.k8s.io/v1", {"handler": "h"}, namespaced=False),
    "leases": Kind("coordination.k8s.io/v1", {"spec": {"holderIdentity": "me"}}),
}
SCALABLE = "deployments", "replicasets", "statefulsets", "replicationcontrollers"


@for_each(KINDS)
def case_create_read_delete(resource, t):
    collection = KINDS[resource].collection(t, resource)
    t.call("POST", collection, KINDS[resource].body | {"metadata": {"name": t.ns}})
    t.call("GET", f"{collection}?fieldSelector=metadata.name={t.ns}")
    t.call("GET", f"{collection}/{t.ns}?includeObject=None", headers=TABLE)
    if resource.startswith("persistentvolume"):  # Upstream alone adds a protection finalizer.
        t.release(f"{collection}/{t.ns}")
    t.call("DELETE", f"{collection}/{t.ns}", {"propagationPolicy": "Background"}, pick=lambda body: body["kind"])


@for_each(SCALABLE)
def case_scale(resource, t):
    kind = KINDS[resource]
    path = t.path(f"{resource}/a", kind.api)
    t.make(resource, kind.body | {"metadata": {"name": "a"}}, kind.api)
    t.change(f"{path}/status", {"status": {"replicas": 1}})
    scale = t.call("GET", f"{path}/scale")
    for _ in "current", "stale":
        t.call("PUT", f"{path}/scale", scale | {"spec": {"replicas": 3}, "status": {"replicas": 9}})
    t.call("PUT", f"{path}/scale", {"metadata": {"name": "a"}, "spec": {}})
    t.call("PUT", f"{path}/scale", with_meta(scale, name="b"))
    for replicas in -1, "two", 2:
        t.patch("merge", f"{path}/scale", {"spec": {"replicas": replicas}})
    t.patch("json", f"{path}/scale?dryRun=All", [{"op": "replace", "path": "/spec/replicas", "value": 8}])
    t.patch("strategic", f"{path}/scale", {"metadata": {"labels": {"ignored": "1"}}, "spec": {"replicas": 4}})
    applied = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "a"}, "spec": {"replicas": 5}}
    for force in False, True:
        t.apply("scaler", f"{path}/scale", applied, force)
    t.call("GET", path)
    t.call("GET", t.path(f"{resource}/absent/scale", kind.api))


SELECTORS = (
    *(f"metadata.{field}" for field in ("namespace=other", "namespace!=", "uid=", "labels=")),
    *(f"spec.{field}" for field in ("nodeName=", "restartPolicy=Always", "hostNetwork=false", "host=", "replicas=1")),
    *(f"spec.{field}" for field in ("unschedulable=false", "clusterIP=None", "type=ClusterIP", "suspend=false")),
    *(f"status.{field}" for field in ("phase=Pending", "replicas=0", "successful=0", "podIP=", "podIPs=")),
    "type=Opaque",
    "name=other",
)


# Upstream compares a revision's data as text, so it refuses any patch of one that was sent with spaces.
@for_each(resource for resource in KINDS if resource != "controllerrevisions")
def case_selectors_and_collections(resource, t):
    collection, own = KINDS[resource].collection(t, resource), f"labelSelector=case={t.ns}"
    t.client.must("POST", collection, KINDS[resource].body | {"metadata": {"name": t.ns, "labels": {"case": t.ns}}})
    for selector in SELECTORS:
        t.call("GET", f"{collection}?{own}&fieldSelector={selector}", pick=names)
    for change in {"labels": {"l": "1"}}, {"annotations": {"a": "1"}}, {"generation": 7}, {"finalizers": ["plain"]}:
        t.patch("merge", f"{collection}/{t.ns}?dryRun=All", {"metadata": change}, pick=lambda body: body["metadata"])
    for name in "a.b", "1", "A:b", "x" * 60, "x" * 64, "x" * 254:
        t.call("POST", f"{collection}?dryRun=All", KINDS[resource].body | {"metadata": {"name": name}}, pick=nothing)
    t.release(f"{collection}/{t.ns}")
    t.call("DELETE", f"{collection}/{t.ns}?dryRun=All", pick=life)
    t.call("DELETE", f"{collection}?{own}&propagationPolicy=Background", pick=names)
    t.call("GET", f"{collection}?{own}", pick=lambda body: [body["kind"], body["items"]])
    t.call("GET", f"{collection}?{own}", headers=TABLE, pick=lambda body: body["rows"] or [])
