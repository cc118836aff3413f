"""The console in headless Chromium, beside very many workspaces. CONSOLE_WORKSPACES changes their number."""

import os
from collections.abc import Callable, Iterator

from benchmark import wrk
from benchmark.trial import NEW_WORKSPACE, Trial, below
from harness import servers, tools
from harness.client import WORKSPACES, Client, workspace

TOTAL = int(os.environ.get("CONSOLE_WORKSPACES", 100_000))
LEVELS = 100
LAST = "zz-last"


def _flat(root: Client) -> Client:
    wrk.create(root, NEW_WORKSPACE, TOTAL)
    return root


def _deep(parent: Client) -> Client:
    for _ in range(LEVELS):
        wrk.create(parent, NEW_WORKSPACE, TOTAL // LEVELS - 1)
        parent.must("POST", WORKSPACES, workspace("z"))
        parent = below(parent, "z")
    return parent


def console(trial: Trial) -> Iterator[tuple[str, str]]:
    shapes: dict[str, Callable[[Client], Client]] = {"flat": _flat, f"{LEVELS} deep": _deep}
    for shape, grow in shapes.items():
        with servers.insula(trial.server.binary) as server:
            root = server.client
            grow(root).must("POST", WORKSPACES, workspace(LAST))
            os.environ["TOKEN"] = root.token
            script = tools.ROOT / "test/interop/console/run"
            for line in tools.output_of(script, "time", f"https://{root.host}", "root", LAST).splitlines():
                title, milliseconds = line.split("\t")
                yield f"console, {TOTAL:,} workspaces {shape}: {title}", f"{float(milliseconds):,.0f} ms"
