"""The addresses and ports that Services are given."""

from api_diff.cases.objects import service


def spec_of(body):
    return body["spec"]


def node_port(body):
    return body["spec"]["ports"][0]["nodePort"]


def case_each_type_gets_what_it_needs(t):
    for name, spec in {
        "plain": {},
        "headless": {"clusterIP": "None"},
        "node-port": {"type": "NodePort"},
        "balancer": {"type": "LoadBalancer"},
        "local": {"type": "LoadBalancer", "externalTrafficPolicy": "Local"},
        "portless": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False},
        "external": {"type": "ExternalName", "externalName": "example.com"},
    }.items():
        t.call("POST", t.path("services"), service(name, **spec))
    given = [spec["clusterIP"] for spec in map(spec_of, t.read(t.path("services"))["items"]) if "clusterIP" in spec]
    t.note("addresses differ", len(set(given)) == len(given))


def case_what_is_taken_is_refused_until_it_is_freed(t):
    first = t.make("services", service("first", type="NodePort"))
    t.note("port in range", 30000 <= node_port(first) <= 32767)
    same_address = service("address", clusterIP=first["spec"]["clusterIP"])
    same_port = service("port", type="NodePort", ports=[{"port": 80, "nodePort": node_port(first)}])
    for _ in "taken", "freed":
        for body in same_address, same_port:
            t.call("POST", t.path("services"), body, pick=spec_of)
        t.call("DELETE", t.path("services/first"), pick=spec_of)


def case_what_cannot_be_given(t):
    for spec in (
        {"clusterIP": "192.0.2.1"},
        {"clusterIP": "nonsense"},
        {"type": "NodePort", "ports": [{"port": 80, "nodePort": 80}]},
        {"ports": [{"port": 80, "nodePort": 30001}]},
        {"type": "NodePort", "clusterIP": "None"},
        {"ipFamilyPolicy": "RequireDualStack"},
        {"ipFamilies": ["IPv6"]},
    ):
        t.call("POST", t.path("services"), service("s", **spec))


def case_an_update_keeps_what_was_given(t):
    made = t.make("services", service("s", type="NodePort"))
    again = t.call("PUT", t.path("services/s"), service("s", type="NodePort"))
    t.note("kept", [again["spec"]["clusterIP"] == made["spec"]["clusterIP"], node_port(again) == node_port(made)])
    for address in "None", "192.0.2.1":
        t.patch("merge", t.path("services/s"), {"spec": {"clusterIP": address}})


def case_changing_the_type_gives_and_takes(t):
    t.make("services", service("s"))
    local = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    external = {"type": "ExternalName", "externalName": "example.com"}
    for spec in (
        {"type": "NodePort"},
        local,
        {"type": "ClusterIP"},
        external,
        {"type": "ClusterIP", "externalName": None},
    ):
        t.patch("merge", t.path("services/s"), {"spec": spec}, pick=spec_of)
