"""Rows that count replies per second."""

from benchmark.trial import CONFIG_MAPS, NAMESPACE, Sample, Trial, config_map, in_parallel
from benchmark.wrk import KEY, PAYLOAD, Load, key, noise
from harness.client import CRDS, PATCH_TYPES, Failure, widget_crd

OBJECTS = 1000
LISTED_OBJECTS = 2000
ONE_CONFIG_MAP = f"{CONFIG_MAPS}/o{KEY}"


def create(trial: Trial) -> Sample:
    return trial.throughput(Load("POST", CONFIG_MAPS, config_map()))


def create_under_quota(trial: Trial) -> Sample:
    trial.client.create_quota(NAMESPACE, {"count/configmaps": "1G"})
    return create(trial)


def get(trial: Trial) -> Sample:
    trial.create_config_maps(OBJECTS)
    return trial.throughput(Load("GET", ONE_CONFIG_MAP, keys=OBJECTS))


def list_from_cache(trial: Trial) -> Sample:
    trial.create_config_maps(LISTED_OBJECTS)
    path = f"{CONFIG_MAPS}?resourceVersion=0"
    sample = trial.throughput(Load("GET", path, connections=4))
    if (listed := len(trial.client.must("GET", path)["items"])) < LISTED_OBJECTS:
        raise Failure(f"the list holds {listed} of {LISTED_OBJECTS} objects")
    return sample


def apply(trial: Trial) -> Sample:
    client, path, content_type = trial.client, f"{ONE_CONFIG_MAP}?fieldManager=bench", PATCH_TYPES["apply"]

    def first_apply(name: str) -> None:
        client.must("PATCH", path.replace(KEY, name), config_map(name, noise()), {"Content-Type": content_type})

    in_parallel(first_apply, map(key, range(OBJECTS)))
    return trial.throughput(Load("PATCH", path, config_map(), content_type, keys=OBJECTS))


def merge_patch(trial: Trial) -> Sample:
    trial.create_config_maps(OBJECTS)
    return trial.throughput(Load("PATCH", ONE_CONFIG_MAP, {"data": {"v": PAYLOAD}}, PATCH_TYPES["merge"], keys=OBJECTS))


def create_custom_resource(trial: Trial) -> Sample:
    spec = {
        "type": "object",
        "properties": {"low": {"type": "integer"}, "high": {"type": "integer"}, "v": {"type": "string"}},
        "x-kubernetes-validations": [{"rule": "self.low <= self.high"}],
    }
    trial.client.must("POST", CRDS, widget_crd("example.com", {"type": "object", "properties": {"spec": spec}}))
    path = f"/apis/example.com/v1/namespaces/{NAMESPACE}/widgets"
    trial.client.await_custom_kind(path)

    def widget(name: str, low: int) -> object:
        values = {"low": low, "high": 2, "v": PAYLOAD}
        return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": values}

    if (code := trial.client.send("POST", path, widget("invalid", 3)).code) != 422:
        raise Failure(f"an object that breaks the CEL rule got {code}")
    return trial.throughput(Load("POST", path, widget(f"o{KEY}", 1)))
