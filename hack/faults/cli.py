"""The command line of hack/crash."""

import argparse
import random
import tempfile
import time
from pathlib import Path

from faults import scenarios
from harness.client import Failure
from harness.tools import cargo_binary

SCENARIOS = {
    "kills": (scenarios.kills, "rounds of SIGKILL"),
    "power-cuts": (scenarios.power_cuts, "rounds of simulated power cuts; needs loop mounts"),
    "full-disks": (scenarios.full_disks, "rounds of filling the disk; needs loop mounts"),
    "damage": (scenarios.damage, "rounds of harming the store's file at random"),
    "growth": (scenarios.growth, "MiB of live data to keep updating while the disk's use is measured"),
}


def main() -> bool:
    parser = argparse.ArgumentParser(epilog="example: hack/crash --kills 200 --power-cuts 50 --full-disks 6")
    parser.add_argument("--binary", type=Path, default=cargo_binary("release"), help="default: the release build")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32), help="default: a random one")
    for name, (_, meaning) in SCENARIOS.items():
        parser.add_argument(f"--{name}", dest=name, type=int, default=0, metavar="N", help=meaning)
    options = parser.parse_args()
    chosen = {name: amount for name in SCENARIOS if (amount := vars(options)[name]) > 0}
    if not chosen:
        parser.error("choose at least one of --" + ", --".join(SCENARIOS))
    if not options.binary.is_file():
        raise Failure(f"{options.binary} is missing; build it with cargo first")
    print(f"seed {options.seed}", flush=True)
    for name, amount in chosen.items():
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="insula-crash-") as folder:
            found = SCENARIOS[name][0](options.binary, Path(folder), amount, random.Random(options.seed))
        print(f"ok  {name} {amount} in {time.monotonic() - began:.0f} s: {found}", flush=True)
    return True
