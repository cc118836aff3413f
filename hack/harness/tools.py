"""Finds or installs the programs that the scripts drive."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from harness.client import Failure

ROOT = Path(__file__).resolve().parents[2]
ETCD_CLUSTER = ROOT / "hack" / "etcd-cluster"
REFERENCE_CLUSTER = ROOT / "hack" / "reference-cluster"


def output_of(*command: str | Path) -> str:
    """Runs a command, lets its errors through, and returns what it printed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))} exited with {done.returncode}")
    return done.stdout.strip()


def require(program: str, remedy: str) -> None:
    if not shutil.which(program):
        raise Failure(f"{program} is not on PATH; {remedy}")


def use_kubernetes_tools() -> None:
    """Installs kubectl, Helm and the reference's servers where needed, and puts them first on PATH."""
    os.environ["PATH"] = output_of(REFERENCE_CLUSTER, "install") + os.pathsep + os.environ["PATH"]


def cargo_binary(profile: str) -> Path:
    return Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / profile / "insula"


def run_script(main: Callable[[], bool]) -> NoReturn:
    """Exits with the verdict of `main`. Signals unwind it like an error, so that its servers stop."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        sys.exit(0 if main() else 1)
    except Failure as failure:
        sys.exit(f"error: {failure}")
