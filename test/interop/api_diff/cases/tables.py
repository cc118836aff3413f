"""Tables and partial metadata."""

from api_diff.cases.objects import APPS, METADATA, METADATA_LIST, TABLE, accept, container, deployment, secret


def case_include_object(t):
    t.call("GET", t.path("secrets"), headers=TABLE)
    t.make("secrets", secret("a", labels={"l": "1"}))
    for mode in "", "None", "Metadata", "Object", "Everything":
        for path in "secrets", "secrets/a":
            t.call("GET", t.path(f"{path}?includeObject={mode}"), headers=TABLE)


def case_pages_of_a_table(t):
    for name in "abc":
        t.make("secrets", secret(name))
    first = t.call("GET", t.path("secrets?limit=2"), headers=TABLE)
    t.call("GET", t.path(f"secrets?limit=2&continue={first['metadata']['continue']}"), headers=TABLE)


def case_the_beta_versions(t):
    t.make("secrets", secret("a"))
    for kind in "Table", "PartialObjectMetadataList":
        t.call("GET", t.path("secrets"), headers=accept(kind, "v1beta1"))


def case_partial_metadata_has_two_shapes(t):
    t.make("secrets", secret("a"))
    for path in "secrets", "secrets/a":
        for headers in METADATA, METADATA_LIST:
            t.call("GET", t.path(path), headers=headers)


def case_replies_to_writes(t):
    for name, headers in ("table", TABLE), ("metadata", METADATA):
        t.call("POST", t.path("secrets"), secret(name), headers)
        t.call("PATCH", t.path(f"secrets/{name}"), {"metadata": {"labels": {"l": "1"}}}, headers)
        t.call("DELETE", t.path(f"secrets/{name}"), headers=headers)


def case_subresources(t):
    t.make("deployments", deployment(container()), APPS)
    for subresource in "status", "scale":
        t.call("GET", t.path(f"deployments/web/{subresource}", APPS), headers=TABLE)
