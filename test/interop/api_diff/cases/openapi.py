"""The schemas that OpenAPI v3 publishes."""

from api_diff.cases.discovery import APIS
from api_diff.probe import api_root, for_each


def essence(schema):
    """Without prose, the order of required fields, and the unions that no client reads."""
    if isinstance(schema, list):
        return [essence(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: essence(item) for key, item in schema.items() if key not in ("description", "x-kubernetes-unions")}
    return kept | ({"required": sorted(kept["required"])} if isinstance(kept.get("required"), list) else {})


@for_each(APIS)
def case_schemas(api, t):
    schemas = t.read(f"/openapi/v3{api_root(api)}")["components"]["schemas"]
    own = {name: schema for name, schema in schemas.items() if ".apimachinery." not in name or "ObjectMeta" in name}
    t.note("schemas", essence(own))
