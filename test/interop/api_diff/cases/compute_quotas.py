"""Quotas on what pods, claims and services use, and their scopes."""

from api_diff.cases.objects import HOLD, claim, container, pod, service, sized
from api_diff.cases.quotas import admitted, await_usage, refused
from api_diff.probe import for_each, nothing

SMALL = sized("100m", "64Mi", "200m", "128Mi")
SIDECAR = {"restartPolicy": "Always"}
COMPUTE = dict.fromkeys(("cpu", "requests.cpu", "limits.cpu"), "100") | dict.fromkeys(
    ("memory", "requests.memory", "limits.memory"), "100G"
)
PODS = {
    "plain": {"containers": [container(**SMALL), container("d", **sized("1", "1Gi", "2", "1Gi"))]},
    "init": {"containers": [container(**SMALL)], "initContainers": [container("i", **sized("1", "1Mi", "1", "1Mi"))]},
    "sidecars": {
        "containers": [container(**SMALL)],
        "initContainers": [
            container("s", **SMALL, **SIDECAR),
            container("i", **sized("1", "1Mi", "1", "1Mi")),
            container("t", **SMALL, **SIDECAR),
        ],
    },
    "pod-level": sized("1", "500M", "2", "1G"),
    "pod-level limits": {"resources": {"limits": {"cpu": "1500m"}}},
}
ELSEWHERE = {"topologyKey": "zone", "namespaces": ["other"]}
TRAITS = {
    "plain": {},
    "deadline": {"activeDeadlineSeconds": 60},
    "burstable": {"containers": [container(**SMALL)]},
    "critical": {"priorityClassName": "system-cluster-critical"},
    "affine": {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [ELSEWHERE]}}},
}


def selecting(scope, operator, *values):
    return {"scopeSelector": {"matchExpressions": [{"scopeName": scope, "operator": operator, "values": values}]}}


SCOPES = {
    **{it: {"scopes": [it]} for it in ("Terminating", "NotTerminating", "BestEffort", "NotBestEffort")},
    "CrossNamespacePodAffinity": {"scopes": ["CrossNamespacePodAffinity"]},
    "two": {"scopes": ["BestEffort", "NotTerminating"]},
    **{it: selecting("PriorityClass", it, "system-cluster-critical") for it in ("In", "NotIn")},
    **{it: selecting("PriorityClass", it) for it in ("Exists", "DoesNotExist")},
}


def scoped(t, hard, scopes):
    t.make("resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": hard, **scopes}})
    await_usage(t, next(iter(hard)), "0")


def change_refused(t, path, patch):
    t.wait("the quota binds", lambda: t.client.send("PATCH", f"{path}?dryRun=All", patch).code == 403)
    t.note("message", t.patch("merge", path, patch)["message"])


@for_each(PODS)
def case_a_pod_is_charged(shape, t):
    t.client.create_quota(t.ns, COMPUTE | {"pods": "1"})
    admitted(t, t.path("pods"), pod("a", **PODS[shape]))
    await_usage(t, "pods", "1")


def case_overhead(t):
    runtime = {"metadata": {"name": t.ns}, "handler": "h", "overhead": {"podFixed": {"cpu": "10m", "memory": "1Mi"}}}
    t.client.must("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime)
    resources = {"requests": {"memory": "1Mi"}, "limits": {"cpu": "1"}}
    admitted(t, t.path("pods"), pod("a", runtimeClassName=t.ns, containers=[container(resources=resources)]))
    t.client.create_quota(t.ns, COMPUTE | {"pods": "1"})
    await_usage(t, "pods", "1")


def case_other_resources(t):
    limits = {"example.com/gpu": "2", "hugepages-2Mi": "4Mi", "ephemeral-storage": "1Gi", "cpu": "1"}
    keys = [prefix + name for name in limits if name != "cpu" for prefix in ("", "requests.", "limits.")]
    keys.remove("limits.hugepages-2Mi")
    hard = {key: limits[key.removeprefix("requests.").removeprefix("limits.")] for key in keys}
    t.client.create_quota(t.ns, hard | {"requests.kubernetes.io/native": "1", "count/events": "1"})
    admitted(t, t.path("pods"), pod("a", containers=[container(resources={"limits": limits})]))
    await_usage(t, "requests.example.com/gpu", "2")
    refused(t, t.path("pods"), pod("b", containers=[container(resources={"limits": limits})]))


def case_containers_must_state_amounts(t):
    t.client.create_quota(t.ns, COMPUTE)
    partial = container("b", resources={"requests": {"cpu": "1"}})
    refused(t, t.path("pods"), pod("a", containers=[container(), partial], initContainers=[container("a")]))


def case_usage_is_shown_in_the_units_of_pods(t):
    t.client.create_quota(t.ns, {"requests.memory": "1G", "requests.cpu": "1"})
    admitted(t, t.path("pods"), pod("a", containers=[container(**sized("0.5", "512Mi", "1", "1Gi"))]))
    await_usage(t, "requests.cpu", "500m")
    refused(t, t.path("pods"), pod("b", containers=[container(**sized("1", "600M", "1", "1Gi"))]))


def case_finished_and_deleted_pods_are_released(t):
    for name in "abc":
        t.make("pods", pod(name, {"finalizers": HOLD}, containers=[container(**SMALL)]))
    t.change(t.path("pods/a/status"), {"status": {"phase": "Succeeded"}})
    t.client.must("DELETE", t.path("pods/b"))
    t.client.create_quota(t.ns, {"pods": "1", "count/pods": "5", "cpu": "1"})
    await_usage(t, "pods", "1")


def case_a_resize_is_charged_its_difference(t):
    def resize(cpu):
        return {"spec": {"containers": [container(**sized(cpu, "64Mi", "2", "128Mi"))]}}

    t.client.create_quota(t.ns, {"requests.cpu": "1"})
    admitted(t, t.path("pods"), pod("a", **resize("400m")["spec"]))
    await_usage(t, "requests.cpu", "400m")
    for cpu in "1100m", "1":
        reply = t.patch("strategic", t.path("pods/a/resize"), resize(cpu), pick=nothing)
        t.note("message", reply.get("message"))
    await_usage(t, "requests.cpu", "1")
    running = container(ready=True, restartCount=0, imageID="", **sized("1500m", "64Mi", "2", "128Mi"))
    t.patch("merge", t.path("pods/a/status"), {"status": {"containerStatuses": [running]}}, pick=nothing)
    await_usage(t, "requests.cpu", "1500m")


@for_each(SCOPES)
def case_scopes(name, t):
    for trait, spec in TRAITS.items():
        t.make("pods", pod(trait, **spec))
    t.make("resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}, **SCOPES[name]}})
    t.note("used", t.wait("usage is known", lambda: t.read(t.path("resourcequotas/q"))["status"].get("used")))

    def outcomes():
        sent = (t.client.send("POST", t.path("pods?dryRun=All"), pod("x", **spec)) for spec in TRAITS.values())
        messages = [reply.body.get("message") for reply in sent]
        return any("exceeded" in (message or "") for message in messages) and messages

    t.wait("the quota binds", outcomes)
    t.note("outcomes", outcomes())


def case_a_deadline_moves_a_pod_into_a_scope(t):
    t.make("pods", pod("a"))
    scoped(t, {"pods": "0"}, SCOPES["Terminating"])
    change_refused(t, t.path("pods/a"), {"spec": TRAITS["deadline"]})


def case_claims(t):
    gold = "gold.storageclass.storage.k8s.io/"
    hard = {"persistentvolumeclaims": "3", "count/persistentvolumeclaims": "3", "requests.storage": "10Gi"}
    claims = t.path("persistentvolumeclaims")
    admitted(t, claims, claim("a", "2Gi", storageClassName="gold"))
    admitted(t, claims, claim("b", "1Gi", storageClassName=""))
    t.client.create_quota(t.ns, hard | {f"{gold}persistentvolumeclaims": "1", f"{gold}requests.storage": "3Gi"})
    await_usage(t, "persistentvolumeclaims", "2")
    refused(t, claims, claim("c", "8Gi", storageClassName="gold"))


def case_claims_by_attributes_class(t):
    scoped(t, {"persistentvolumeclaims": "1"}, selecting("VolumeAttributesClass", "In", "fast"))
    claims = t.path("persistentvolumeclaims")
    for name, attributes in ("a", "fast"), ("b", "slow"), ("c", None):
        admitted(t, claims, claim(name, "1Gi", volumeAttributesClassName=attributes))
    await_usage(t, "persistentvolumeclaims", "1")
    refused(t, claims, claim("d", "1Gi", volumeAttributesClassName="fast"))


def case_services(t):
    t.client.create_quota(t.ns, {"services": "9", "services.nodeports": "2", "services.loadbalancers": "1"})
    ports = [{"name": "a", "port": 1}, {"name": "b", "port": 2}]
    admitted(t, t.path("services"), service("a", type="NodePort", ports=ports))
    admitted(t, t.path("services"), service("b", type="LoadBalancer", allocateLoadBalancerNodePorts=False))
    admitted(t, t.path("services"), service("c"))
    await_usage(t, "services", "3")
    refused(t, t.path("services"), service("d", type="LoadBalancer"))
    change_refused(t, t.path("services/c"), {"spec": {"type": "NodePort"}})
