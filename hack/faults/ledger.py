"""Concurrent writers that remember what was acknowledged, and the checks against that memory."""

import base64
import http.client
import random
import re
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from faults.process import Insula
from harness.client import NAMESPACES, WORKSPACES, Client, Failure, until, workspace

TENANT = "root:load"
DEFAULT = f"{NAMESPACES}/default"
KINDS = ("configmaps", "secrets")
NATIVE = "/apis/insula.dev/v1alpha1"
WRITERS, NAMES_EACH = 4, 40
# Fewer than the writers would like, so that the quota is always at work.
MOST_CONFIG_MAPS = 100


def noise(dice: random.Random, size: int) -> str:
    return base64.b64encode(dice.randbytes(size * 3 // 4)).decode()


def revision_of(body: Any) -> int:
    return int(body["metadata"]["resourceVersion"])


def loaded_revision(server: Insula) -> int:
    """Where the store was when the server started: the oldest revision that it can watch from."""
    refusal = next(server.at("root").watch("/api/v1/nodes?watch=1&resourceVersion=1"))
    if not (found := re.search(r"too old resource version: 1 \((\d+)\)", str(refusal))):
        raise Failure(f"a watch from revision 1 gave {refusal}")
    return int(found[1])


class Ledger:
    def __init__(self, server: Insula, dice: random.Random) -> None:
        self.server, self.dice = server, dice
        self.stored: dict[str, Any] = {}
        self.unanswered: dict[str, Any] = {}
        """For each object, the data of a write that got no reply; None for a deletion."""
        self.newest = [0] * WRITERS
        self.codes = [Counter[int]() for _ in range(WRITERS)]
        server.root.must("POST", WORKSPACES, workspace("load"))
        spec = {"workspace": "load", "hard": {"count/configmaps": "1M", "count/secrets": "1M"}}
        quota = {"apiVersion": "insula.dev/v1alpha1", "kind": "WorkspaceQuota", "metadata": {"name": "load"}}
        server.root.must("POST", f"{NATIVE}/workspacequotas", quota | {"spec": spec})
        server.at(TENANT).create_quota("default", {"count/configmaps": str(MOST_CONFIG_MAPS), "count/secrets": "1M"})

    def answers(self, *codes: int) -> int:
        return sum(counter[code] for counter in self.codes for code in codes)

    @property
    def acknowledged(self) -> int:
        return self.answers(200, 201)

    @contextmanager
    def traffic(self) -> Iterator[None]:
        """Writes until the block ends or the server dies."""
        done = threading.Event()
        with ThreadPoolExecutor(WRITERS) as pool:
            dice = [random.Random(self.dice.random()) for _ in range(WRITERS)]
            writers = [pool.submit(self._keep_writing, number, dice[number], done) for number in range(WRITERS)]
            try:
                yield
            finally:
                done.set()
                for writer in writers:
                    writer.result()

    def _keep_writing(self, writer: int, dice: random.Random, done: threading.Event) -> None:
        client = self.server.at(TENANT)
        try:
            while not done.is_set():
                self._write(client, writer, dice)
        except (OSError, http.client.HTTPException):
            return

    def _write(self, client: Client, writer: int, dice: random.Random) -> None:
        kind, name = dice.choices(KINDS, (5, 1))[0], f"w{writer}-{dice.randrange(NAMES_EACH)}"
        path = f"{DEFAULT}/{kind}/{name}"
        # The larger ones span several slots of the log, and keep its cleaning busy.
        data = {"v": noise(dice, dice.choices((40, 2000, 100_000, 600_000), (40, 50, 9, 1))[0])}
        body = {"metadata": {"name": name, "labels": {"ledger": "yes"}}, "data": data}
        method = dice.choices(("PUT", "DELETE"), (4, 1))[0] if path in self.stored else "POST"
        self.unanswered[path] = None if method == "DELETE" else data
        reply = client.send(
            method, f"{DEFAULT}/{kind}" if method == "POST" else path, None if method == "DELETE" else body
        )
        del self.unanswered[path]
        self.codes[writer][reply.code] += 1
        if reply.code >= 300:
            if reply.code != 503 and "exceeded quota" not in str(reply.body):
                raise Failure(f"{method} {path}: {reply.code} {str(reply.body)[:300]}")
        elif method == "DELETE":
            del self.stored[path]
        else:
            self.stored[path] = revision_of(reply.body), data
            self.newest[writer] = revision_of(reply.body)

    def check_writes(self) -> None:
        """What was acknowledged is there, what was refused is not, and the rest is whole or absent."""
        client, found = self.server.at(TENANT), {}
        for kind in KINDS:
            for item in client.must("GET", f"{DEFAULT}/{kind}?labelSelector=ledger")["items"]:
                found[f"{DEFAULT}/{kind}/{item['metadata']['name']}"] = revision_of(item), item["data"]
        for path in found.keys() | self.stored.keys():
            now, promised = found.get(path), self.stored.get(path)
            if now != promised and self.unanswered.get(path, "answered") != (now and now[1]):
                raise Failure(f"{path} is {str(now)[:80]}, but {str(promised)[:80]} was acknowledged")
        self.stored, self.unanswered = found, {}

    def check_revisions(self) -> None:
        if (loaded := loaded_revision(self.server)) < max(self.newest):
            raise Failure(f"the revision went back from {max(self.newest)} to {loaded}")
        self.newest[0] = loaded

    def check_quota(self) -> None:
        client, quota = self.server.at(TENANT), f"{DEFAULT}/resourcequotas/q"
        brief = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}

        def recount(place: str) -> dict[str, str]:
            return {f"count/{it}": str(len(client.must("GET", f"{place}/{it}", None, brief)["items"])) for it in KINDS}

        question = {"apiVersion": "insula.dev/v1alpha1", "kind": "UsageReview"}
        enforced = client.must("POST", f"{NATIVE}/usagereviews", question)["status"]["quotas"]
        used = {it["kind"]: it["used"] for it in enforced if it["kind"] != "Server"}
        counted = {"ResourceQuota": recount(DEFAULT), "WorkspaceQuota": recount("/api/v1")}
        if used != counted or int(counted["ResourceQuota"]["count/configmaps"]) > MOST_CONFIG_MAPS:
            raise Failure(f"quota has {used}, and a recount gives {counted}")
        until(lambda: client.must("GET", quota)["status"]["used"] == used["ResourceQuota"], "the quota's status agrees")
