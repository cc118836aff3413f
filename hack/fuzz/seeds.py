"""`seeds.py TARGET FOLDER` writes a target's first inputs and words. `seeds.py` lists targets."""

import base64
import json
import re
import sys
from pathlib import Path

APIS = Path(__file__).resolve().parents[2] / "apis"
VECTORS = (APIS / "src/codec/protobuf/vectors.txt").read_text().splitlines()
SAMPLES = [
    found
    for name in ("objects.txt", "workload_objects.txt")
    for found in re.findall(r'\{"apiVersion.*', (APIS / "kinds/src/tests" / name).read_text())
]
ITEMS = [{"name": "a", "port": 1}, {"name": "b"}]
THING = json.dumps(
    {
        "apiVersion": "example.com/v1",
        "kind": "Thing",
        "metadata": {"name": "x", "finalizers": ["a", "b"]},
        "spec": {"set": ["a"], "items": ITEMS, "map": {"a": "b"}, "free": {"a": [1, None]}},
    }
)
PATCHES = [
    '[{"op":"copy","from":"/spec","path":"/spec/free"},{"op":"test","path":"/a~1","value":null}]',
    '[{"op":"move","from":"/metadata/finalizers/-1","path":"/a"},{"op":"remove","path":"/spec"}]',
    '[{"op":"add","path":"/spec/set/-","value":1},{"op":"replace","path":"","value":{}}]',
    '{"metadata":{"$deleteFromPrimitiveList/finalizers":["a"],"finalizers":["c"],"labels":null}}',
    '{"spec":{"$setElementOrder/containers":[{"name":"c"}],"containers":[{"name":"c"}]}}',
    '{"spec":{"volumes":[{"name":"v0","$retainKeys":["name"]},{"name":"v1","$patch":"delete"}]}}',
    '{"metadata":{"managedFields":[{"manager":"a","operation":"Apply","apiVersion":"v1",'
    '"fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"k:{}":{".":{}},"v:1":{},"i:0":{}}}}]}}',
]
PATCHED = [THING] * 7 + [it for it in SAMPLES if re.search('"(Pod|Service|Deployment)"', it)][::3]
SEEDS = {
    "urls": [
        "/clusters/root:a/apis/apps/v1/watch/namespaces/a/deployments/d/status",
        "/clusters/*/api/v1/namespaces/a/finalize",
        "/openapi/v3/apis/a/v1/livez/healthz/readyz/ping/version/v2",
        'PUT /?a>"1 HTTP/1.1\r\nContent-Length: 2\r\n\r\n<>GET /< HTTP/1.1\r\n\r\nPRI * \r\n',
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n>\r\n",
    ],
    "selectors": [
        "a.b/c in (x, y),!d,e!=f,g>4,h notin (),i==j\n5",
        r"metadata.name=a\,b,type!=\\,c==\=",
        '\n{"matchLabels":{"a":"b"},"matchExpressions":[{"key":"a","operator":"In","values":[""]}]}',
        '\n{"matchExpressions":[{"key":"a","operator":"Exists"},{"operator":"DoesNotExist"}]}',
    ],
    "quantities": ["1.5Gi\n-100m", "2e3\n+.1E-9", "9223372036854775807Ei\n-1e29", "1n\n7Ki"],
    "jsonpath": [
        f"{path}\n{THING}" for path in (".spec.items[?(@.port>=1)].name", "..free['a'][-1:2:1]", r".*.a\.b[0,*]")
    ],
    "protobuf": SAMPLES + [line.split(" ", 1)[1] for line in VECTORS],
    "patches": [f"{it}\n{PATCHES[n % 7]}\n{it}\n{PATCHED[n - 1]}" for n, it in enumerate(PATCHED)],
    "yaml": [THING, "a: &x {b: [0644, 1e3, ~, yes]}\n<<: *x\nc: |-\n  d\n? 1\n: - !!binary eA==\n"],
    "cel": [
        rule.strip(' ",')
        for line in (APIS / "cel/src/tests/expressions.rs").read_text().splitlines()
        for rule in line.split(" && ")
        if "(" in rule and ";" not in rule
    ],
    "patterns": [r"^(?i:a|\d{2,3})+[^[:alpha:]\pL-]\b\Q.\E(?P<n>\x{41})*?$" + "\na12"],
}


def write(target: str, folder: Path) -> None:
    inputs = [seed.encode() for seed in SEEDS[target]]
    if target == "protobuf":
        inputs += [base64.b64decode(line.split(" ")[0]) for line in VECTORS]
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(inputs):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    words = set(re.findall(r"[\w$-]{2,40}", " ".join(SEEDS[target]), re.ASCII))
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))


if len(sys.argv) == 1:
    print("\n".join(SEEDS))
else:
    write(sys.argv[1], Path(sys.argv[2]))
