"""Deletions that take many commits, so that a fault can fall in the middle of one."""

from faults.ledger import TENANT, loaded_revision
from faults.process import Insula
from harness.client import NAMESPACES, WORKSPACES, Client, owned_by, until, workspace

KINDS = ("background", "foreground", "namespace", "workspace")
DOOMED = "/api/v1/configmaps?labelSelector=doomed"
PLACE = f"{NAMESPACES}/doomed"
CHAIN_LENGTH = 40


class Deletion:
    def __init__(self, server: Insula, kind: str) -> None:
        """Makes what will be deleted, below the tenant whose quota is checked."""
        self.server, tenant = server, server.at(TENANT)
        self.options = {"propagationPolicy": "Foreground" if kind == "foreground" else "Background"}
        if kind == "workspace":
            for parent in TENANT, f"{TENANT}:doomed", f"{TENANT}:doomed:doomed":
                server.at(parent).must("POST", WORKSPACES, workspace("doomed"))
                _fill(server.at(f"{parent}:doomed"), CHAIN_LENGTH // 3)
        else:
            _fill(tenant, CHAIN_LENGTH)
        self.path = {"workspace": f"{WORKSPACES}/doomed", "namespace": PLACE}.get(kind, f"{PLACE}/configmaps/link-0")

    def begin(self) -> None:
        self.server.at(TENANT).must("DELETE", self.path, self.options)

    def was_cut_short(self) -> bool:
        """Waits until it has finished unaided, and tells whether the server started with some of it left to do."""
        everywhere, tenant = self.server.at("*"), self.server.at(TENANT)
        at_start = f"&resourceVersionMatch=Exact&resourceVersion={loaded_revision(self.server)}"
        left = everywhere.must("GET", DOOMED + at_start)["items"]
        until(lambda: not tenant.finds(self.path), f"{self.path} is gone", every=0.01)
        until(lambda: not everywhere.must("GET", DOOMED)["items"], f"all below {self.path} is gone", every=0.01)
        tenant.send("DELETE", PLACE)
        until(lambda: not tenant.finds(PLACE), "the emptied namespace is gone", every=0.01)
        return bool(left)


def _fill(client: Client, links: int) -> None:
    """Each ConfigMap owns the next."""
    client.must("POST", NAMESPACES, {"metadata": {"name": "doomed"}})
    owners: list[object] = []
    for link in range(links):
        metadata = {"name": f"link-{link}", "labels": {"doomed": "yes"}, "ownerReferences": owners}
        owners = [owned_by(client.must("POST", f"{PLACE}/configmaps", {"metadata": metadata}), blockOwnerDeletion=True)]
