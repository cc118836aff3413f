"""The command line, and the loop over rows, rounds and servers."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from http.client import HTTPException
from pathlib import Path

from benchmark import report
from benchmark.rows import ROWS, Row
from benchmark.trial import Trial
from harness import servers, tools
from harness.client import Failure

Starter = Callable[[], AbstractContextManager[servers.Server]]

DESCRIPTION = """Runs the same load on insula and on upstream Kubernetes, and prints both figures with their ratio.
Every measurement gets a new durable server on loopback, alone on the machine, with its data under TMPDIR.
The load is 1 KB objects of random text over TLS, from 64 connections. Figures are medians of the rounds."""


def main() -> bool:
    options = _parse_options()
    tools.require("wrk", "install it, for example with: apt-get install wrk")
    tools.use_kubernetes_tools()
    starters: dict[str, Starter] = {}
    if options.only != "reference":
        starters["insula"] = partial(servers.insula, options.binary or _build_release())
    if options.only != "insula":
        starters["reference"] = servers.reference

    rows = [ROWS[name] for name in options.rows or ROWS]
    results = [_measure(row, starters, options.rounds, options.seconds) for row in rows]
    print(f"\n{len(os.sched_getaffinity(0))} cores, median of {options.rounds} x {options.seconds} s\n")
    print(report.table([report.cells(row, **series) for row, series in zip(rows, results, strict=True)]))
    return not any(series.failed for result in results for series in result.values())


def _measure(row: Row, starters: dict[str, Starter], rounds: int, seconds: int) -> dict[str, report.Series]:
    """The servers take turns within each round, so that a noisy spell on the machine hits both."""
    result = {"insula": report.Series(), "reference": report.Series()}
    for _ in range(rounds):
        for name, start in starters.items():
            series = result[name]
            if series.failed or (name == "reference" and not row.has_reference):
                continue
            try:
                with start() as server:
                    series.samples.append(row.measure(Trial(server, seconds)))
                progress = report.figure(series.samples[-1].value, row.unit)
            except (Failure, OSError, HTTPException) as error:
                series.failed, progress = True, f"FAILED: {error}"
            print(f"{row.title}: {name} {progress}", file=sys.stderr)
    return result


def _build_release() -> Path:
    tools.require("cargo", "install Rust, or name a binary with --binary")
    tools.output_of("cargo", "build", "--release", "--bin=insula", f"--manifest-path={tools.ROOT}/Cargo.toml")
    return tools.cargo_binary("release")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=DESCRIPTION)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)} (default: all)")
    parser.add_argument("--binary", type=Path, help="the insula to measure (default: build the release binary)")
    parser.add_argument("--seconds", type=int, default=10, help="the length of a timed load (default: 10)")
    parser.add_argument("--rounds", type=int, default=3, help="measurements per figure (default: 3)")
    parser.add_argument("--only", choices=["insula", "reference"], help="leave the other server out")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    if min(options.seconds, options.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")
    return options
