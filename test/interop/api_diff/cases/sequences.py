"""Seeded random sequences of applies and patches by several managers. Every reply must match.

SEED picks other sequences, and ROUNDS sets how many.
"""

import os
from random import Random

from api_diff.cases.objects import APPS, INTEGER, STRING, cm, container, deployment, fields, with_meta
from api_diff.probe import for_each

SEEDS = [f"{os.environ.get('SEED', '')}{number}" for number in range(int(os.environ.get("ROUNDS", "4")))]
STEPS = 25
MANAGERS = "one", "two", "three"


def some(random, options):
    """A random part of a list, in random order."""
    return random.sample(options, random.randint(0, len(options)))


def some_fields(random, **values):
    return dict(some(random, list(values.items())))


def words(random):
    return {key: random.choice("12") for key in some(random, ["a", "b", "c"])}


def play(t, random, path, draw, patch_kinds):
    """`draw` gives a random object, which is applied or sent as a patch."""
    t.apply(MANAGERS[0], path, draw())
    for _ in range(STEPS):
        manager, body = random.choice(MANAGERS), with_meta(draw(), **some_fields(random, labels=words(random)))
        if random.random() < 0.65:
            t.apply(manager, path, body, force=random.random() < 0.5)
        elif random.random() < 0.8:
            t.patch(random.choice(patch_kinds), f"{path}?fieldManager={manager}", body)
        else:
            removal = {"metadata": {"labels": dict.fromkeys(words(random))}}
            t.patch("merge", f"{path}?fieldManager={manager}", removal)


@for_each(SEEDS)
def case_on_a_config_map(seed, t):
    random = Random(seed)

    def draw():
        finalizers = some(random, ["example.com/a", "example.com/b", "example.com/c"])
        return cm("a", words(random), **some_fields(random, finalizers=finalizers, annotations=words(random)))

    play(t, random, t.path("configmaps/a"), draw, ["merge", "strategic"])


@for_each(SEEDS)
def case_on_a_deployment(seed, t):
    random = Random(seed)

    def draw_container(name):
        env = [{"name": key.upper(), "value": value} for key, value in words(random).items()]
        # Containers that share a port draw a warning, which upstream sends or not as its cache lags.
        ports = [{"containerPort": ord(name) * 10 + port} for port in some(random, [0, 1, 2])]
        resources = {"limits": some_fields(random, cpu=random.choice(["1", "500m"]), memory="1Gi")}
        optional = some_fields(random, env=env, ports=ports, args=some(random, ["x", "y"]), resources=resources)
        return container(name, image=f"{name}:{random.choice('12')}", **optional)

    def draw():
        containers = map(draw_container, random.sample("abc", random.randint(1, 3)))
        body = deployment(*containers, **some_fields(random, replicas=random.randint(0, 2), paused=True))
        volumes = [{"name": name, "emptyDir": {}} for name in some(random, ["v", "w"])]
        body["spec"]["template"]["spec"] |= some_fields(random, nodeSelector=words(random), volumes=volumes)
        return body

    play(t, random, t.path("deployments/web", APPS), draw, ["merge", "strategic"])


@for_each(SEEDS)
def case_on_a_custom_resource(seed, t):
    random = Random(seed)
    strings, texts = {"type": "array", "items": STRING}, {"type": "object", "additionalProperties": STRING}
    item = fields(id=STRING, zone=STRING | {"default": "z"}, size=INTEGER, tags=texts) | {"required": ["id"]}
    keyed = {
        "type": "array",
        "items": item,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["id", "zone"],
    }
    path = t.crd(
        fields(
            count=INTEGER | {"default": 1},
            keyed=keyed,
            unique=strings | {"x-kubernetes-list-type": "set"},
            atomicList=strings,
            granular=texts,
            atomicMap=texts | {"x-kubernetes-map-type": "atomic"},
            free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        )
    )

    def draw_item(name):
        return {
            "id": name,
            **some_fields(random, zone=random.choice("yz"), size=random.randint(1, 2), tags=words(random)),
        }

    def draw():
        letters = {key: some(random, ["p", "q", "r"]) for key in ("unique", "atomicList")}
        maps = {key: words(random) for key in ("granular", "atomicMap")}
        free = some_fields(random, nested=words(random), listed=some(random, [1, 2]))
        items = [draw_item(name) for name in some(random, ["i", "j", "k"])]
        return t.widget("a", some_fields(random, count=random.randint(1, 3), keyed=items, free=free, **letters, **maps))

    play(t, random, f"{path}/a", draw, ["merge"])


@for_each(SEEDS)
def case_on_a_service(seed, t):
    random = Random(seed)

    def draw():
        ports = [{"name": f"p{port}", "port": port, **some_fields(random, targetPort=8)} for port in (80, 81)]
        spec = {"ports": ports[random.randint(0, 1) :], "selector": words(random)}
        spec["type"] = random.choice(["ClusterIP", "NodePort", "LoadBalancer"])
        options = some_fields(
            random,
            sessionAffinity=random.choice(["None", "ClientIP"]),
            externalTrafficPolicy=random.choice(["Local", "Cluster"]),
            internalTrafficPolicy="Local",
            ipFamilyPolicy="PreferDualStack",
            allocateLoadBalancerNodePorts=False,
        )
        spec |= dict(list(options.items())[:2])
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": spec}

    play(t, random, t.path("services/a"), draw, ["merge", "strategic"])


@for_each(SEEDS)
def case_across_subresources(seed, t):
    random, path = Random(seed), t.path("deployments/web", APPS)
    t.apply(MANAGERS[0], path, deployment(container()))
    for _ in range(STEPS):
        part, replicas = random.choice(["", "/status", "/scale"]), some_fields(random, replicas=random.randint(0, 3))
        conditions = [{"type": kind, "status": random.choice(["True", "False"])} for kind in some(random, ["A", "B"])]
        body = deployment(container(), **replicas) | some_fields(random, status={"conditions": conditions, **replicas})
        body = with_meta(body, **some_fields(random, labels=words(random), annotations=words(random)))
        if part == "/scale":
            wanted = {"replicas": random.randint(1, 3)}
            body = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web"}, "spec": wanted}
        manager, way = random.choice(MANAGERS), random.choice(["apply", "force", "strategic", "put"])
        if way == "put":
            t.call("PUT", f"{path}{part}?fieldManager={manager}", body)
        elif way == "strategic":
            t.patch(way, f"{path}{part}?fieldManager={manager}", body)
        else:
            t.apply(manager, path + part, body, way == "force")
        t.call("GET", path)


@for_each(SEEDS)
def case_of_strategic_directives(seed, t):
    random, path = Random(seed), t.path("deployments/web", APPS)
    t.make("deployments", deployment(*map(container, "abc")), APPS)

    def edit(name):
        directive = random.choice([{}, {}, {}, {"$patch": "delete"}, {"$patch": "replace"}])
        return container(name, **some_fields(random, args=random.choice([None, ["x"]]))) | directive

    for _ in range(STEPS):
        order = random.sample("abcd", random.randint(2, 4))
        spec = {"containers": [edit(name) for name in order if random.random() < 0.5]}
        spec |= some_fields(random, nodeSelector=words(random) | random.choice([{}, {"$patch": "replace"}]))
        if random.random() < 0.5:
            spec["$setElementOrder/containers"] = [{"name": name} for name in order]
        source = random.choice([{"emptyDir": {}}, {"secret": {"secretName": "s"}}])
        volume = {"name": random.choice("vw"), **source, **some_fields(random, **{"$retainKeys": ["name", *source]})}
        spec |= some_fields(random, volumes=[volume])
        finalizers = [f"example.com/{name}" for name in random.sample("abc", 2)]
        meta = {random.choice(["finalizers", "$deleteFromPrimitiveList/finalizers"]): finalizers}
        t.patch("strategic", path, {"metadata": meta, "spec": {"template": {"spec": spec}}})


@for_each(SEEDS)
def case_of_json_patches(seed, t):
    random = Random(seed)
    path = t.crd({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    t.client.must("POST", path, t.widget("a", {"a": {"b": 1}, "l": [1, {"b": 2}], "x/y": "z"}))
    pointers = [f"/spec/{rest}" for rest in ("a", "a/b", "a/c", "l", "l/0", "l/1", "l/1/b", "l/-", "l/-1", "x~1y", "n")]

    def operation():
        name = random.choice(["add", "add", "remove", "replace", "move", "copy", "test"])
        value = random.choice([1, "z", None, [1, 2], {"b": 1}])
        return {"op": name, "path": random.choice(pointers), "from": random.choice(pointers), "value": value}

    for _ in range(2 * STEPS):
        t.patch("json", f"{path}/a", [operation() for _ in range(random.randint(1, 2))])
