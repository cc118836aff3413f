"""The two Event APIs, which are views of the same objects."""

from api_diff.cases.objects import ABSENT_UID, TABLE, names

NEW = "events.k8s.io/v1"
MOMENT = "2020-01-01T00:00:00.000000Z"


def subject(t):
    return {"apiVersion": "v1", "kind": "Pod", "namespace": t.ns, "name": "p", "uid": ABSENT_UID}


def core_event(t, name="core", **rest):
    body = {"involvedObject": subject(t), "reason": "Old", "message": "text", "type": "Normal", "count": 2}
    source = {"source": {"component": "tool", "host": "h"}, "lastTimestamp": "2020-01-01T00:00:00Z"}
    return {"metadata": {"name": name}, **body, **source, **rest}


def new_event(t, name="new", **rest):
    body = {"regarding": subject(t), "reason": "New", "note": "text", "type": "Warning", "action": "Look"}
    source = {"reportingController": "example.com/tool", "reportingInstance": "one", "eventTime": MOMENT}
    return {"metadata": {"name": name}, **body, **source, **rest}


def case_each_api_shows_the_others_events(t):
    version = t.version(t.path("events"))
    t.call("POST", t.path("events"), core_event(t))
    t.call("POST", t.path("events", NEW), new_event(t))
    t.call("POST", t.path("events", NEW), new_event(t, "core"))
    for api in "v1", NEW:
        t.call("GET", t.path("events", api))
        t.call("GET", t.path("events?includeObject=None", api), headers=TABLE)
        t.note("watch", list(t.client.watch(t.path(f"events?watch=1&timeoutSeconds=1&resourceVersion={version}", api))))
    t.call("DELETE", t.path("events/core", NEW))
    t.call("GET", t.path("events/core"))


def case_field_selectors(t):
    t.make("events", core_event(t))
    t.make("events", new_event(t), NEW)
    about = "kind=Pod", "name=q", f"uid={ABSENT_UID}", f"namespace={t.ns}", "apiVersion=v1", "fieldPath="
    others = "reason=Old", "type=Warning", "source=tool", "reportingComponent=", "reportingController=", "message=text"
    for api in "v1", NEW:
        for selector in *(f"{key}.{term}" for key in ("involvedObject", "regarding") for term in about), *others:
            t.call("GET", t.path(f"events?fieldSelector={selector}", api), pick=names)


def case_the_new_api_is_stricter(t):
    for rest in {"eventTime": None}, {"type": "Odd"}, {"action": ""}, {"deprecatedCount": 1}, {"note": "x" * 1025}:
        t.call("POST", t.path("events?dryRun=All", NEW), new_event(t, **rest))
    for rest in {"type": "Odd"}, {"involvedObject": {"namespace": "other"}}, {"eventTime": MOMENT}:
        t.call("POST", t.path("events?dryRun=All"), core_event(t, **rest))


def case_updates(t):
    t.make("events", core_event(t))
    t.make("events", new_event(t), NEW)
    t.patch("strategic", t.path("events/core"), {"count": 3, "message": "again"})
    t.patch("strategic", t.path("events/new", NEW), {"series": {"count": 2, "lastObservedTime": MOMENT}})
    t.patch("merge", t.path("events/new", NEW), {"note": "changed"})
    t.patch("merge", t.path("events/core", NEW), {"metadata": {"labels": {"l": "1"}}})
