"""Masks what differs between servers by nature, and finds what else does.

Errors are compared by code, reason and the fields that they blame; by their text only on request.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

MASKED_KEYS = {"resourceVersion", "continue", "clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}
UNMASKED_VALUES = ("", 0, "None", ["None"])
MASKED_TEXT = {
    re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"): "<uid>",
    re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"): "<time>",
    re.compile(r"^(\d+s|\d+m\d+s)$"): "<age>",
    re.compile(r"^10\.0\.\d+\.\d+$|(?<=\d:)3\d{4}(?=/)"): "<allocated>",
    re.compile(r"^(kcp-)?admin$"): "<admin>",
    re.compile(r"(?<=kube-api-access-)\w{5}|(?<=generated-)\w{5}"): "<random>",
}
# Upstream adds these for controllers that a workspace does not run.
PROTECTION_FINALIZERS = [[f"kubernetes.io/{kind}-protection"] for kind in ("pv", "pvc", "vac")]


def normal(record: Any, namespace: str, wording: bool) -> Any:
    def visit(value: Any, key: str = "") -> Any:
        if key == "description" and isinstance(value, str):
            return "*"
        if key in MASKED_KEYS and value not in UNMASKED_VALUES and not isinstance(value, dict):
            return "*"
        if isinstance(value, str):
            return _mask(value.replace(namespace, "<ns>"))
        if key == "warnings" and not wording:
            return bool(value)
        if isinstance(value, list):
            items = [visit(item) for item in value]
            return sorted(items, key=_canonical) if key in ("managedFields", "blames") else items
        if not isinstance(value, dict):
            return value
        if value.get("kind") == "Status" and value.get("status") == "Failure":
            value = _gist_of_error(value, wording)
        if "signerName" in value:  # Each server has its own administrator.
            value = value | {"uid": "*", "groups": "*", "extra": "*"}
        fields = {visit(name): visit(item, name) for name, item in value.items() if not _is_expected_extra(name, item)}
        return {name: item for name, item in fields.items() if (name, item) != ("annotations", {})}

    return visit(record)


def differences(want: Any, got: Any, path: str = "") -> Iterator[str]:
    if isinstance(want, dict) and isinstance(got, dict):
        if want.get("code") != got.get("code") and not path:
            yield f"code: reference {want.get('code')} {_brief(want.get('body'))}"
            yield f"code: got {got.get('code')} {_brief(got.get('body'))}"
            return
        for key in sorted(want.keys() | got.keys()):
            yield from differences(want.get(key, "<absent>"), got.get(key, "<absent>"), f"{path}.{key}")
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        for index, (wanted, found) in enumerate(zip(want, got, strict=True)):
            yield from differences(wanted, found, f"{path}[{index}]")
    elif _canonical(want) != _canonical(got):
        yield f"{path}: reference {_brief(want)}, got {_brief(got)}"


def _mask(text: str) -> str:
    for pattern, mask in MASKED_TEXT.items():
        text = pattern.sub(mask, text)
    return text


def _is_expected_extra(name: str, value: Any) -> bool:
    return name.startswith("kcp.io/") or (name == "finalizers" and value in PROTECTION_FINALIZERS)


def _gist_of_error(status: Any, wording: bool) -> dict[str, Any]:
    details = status.get("details", {})
    causes = [cause for cause in details.get("causes", []) if cause.get("field") not in (None, "<nil>")]
    gist = {"reason": status.get("reason"), "blames": list({f"{c['field']}: {c.get('reason')}" for c in causes})}
    about = {key: details.get(key) for key in ("group", "kind", "name")}
    return gist | ({"message": status.get("message"), "about": about} if wording else {})


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _brief(value: Any) -> str:
    return _canonical(value)[:240]
