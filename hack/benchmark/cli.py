"""The command line, and the loop over rows, rounds and servers."""

import argparse
import os
import re
import resource
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from http.client import HTTPException
from pathlib import Path

from benchmark import commands, library, report
from benchmark.report import Comparison
from benchmark.rows import ROWS, Row
from benchmark.scale import STUDIES, Figures
from benchmark.trial import Sample, Trial
from benchmark.wide import WIDE, Place
from harness import servers, tools
from harness.client import Client, Failure

Starter = Callable[..., AbstractContextManager[servers.Server]]

PARTS = [*ROWS, "wide", "library", "commands", *STUDIES]
WIDE_SECONDS = 2
WIDE_ROWS_PER_SERVER = 7
DESCRIPTION = """Runs the same load on insula and on upstream Kubernetes, and prints both figures with their ratio.
Every measurement gets a new durable server on loopback, alone on the machine, with its data under TMPDIR.
The load is 1 KB objects of random text over TLS, from 64 connections. Figures are medians of the rounds."""


def main() -> bool:
    options = _parse_options()
    tools.require("wrk", "install it, for example with: apt-get install wrk")
    if "wide" in (options.parts or PARTS):
        tools.require("h2load", "install it, for example with: apt-get install nghttp2-client")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    tools.use_kubernetes_tools()
    starters: dict[str, Starter] = {}
    if options.only != "reference":
        binary = options.binary or _build_release()
        starters["insula"] = partial(servers.insula, binary)
    if options.only != "insula":
        starters["reference"] = servers.reference

    chosen, seconds = options.parts or PARTS, options.seconds
    rows = [_measure(row, starters, options.rounds, seconds) for name, row in ROWS.items() if name in chosen]
    wide = _measure_widely(starters, options.like, min(seconds, WIDE_SECONDS)) if "wide" in chosen else []
    for comparisons, method in (rows, f"median of {options.rounds} x {seconds} s"), (wide, "one short run each"):
        if comparisons:
            print(f"\n{len(os.sched_getaffinity(0))} cores, {method}\n")
            print(report.table(report.HEADINGS, [it.cells() for it in comparisons]), flush=True)
    if options.chart:
        options.chart.write_text(report.chart(rows))
    if "library" in chosen and "insula" in starters:
        print("", library.table(options.binary, options.rounds, seconds), sep="\n", flush=True)
    if "commands" in chosen and "insula" in starters:
        print("", commands.table(binary), sep="\n", flush=True)
    studies = [study for name, study in STUDIES.items() if name in chosen and "insula" in starters]
    if figures := [list(figure) for study in studies for figure in _study(study, starters["insula"], seconds)]:
        print("", report.table(["scale", "insula"], figures), sep="\n")
    return not any(series.failed for it in rows + wide for series in it.series.values())


def _sample(comparison: Comparison, name: str, take: Callable[[], Sample]) -> None:
    series = comparison.series[name]
    try:
        series.samples.append(take())
        progress = report.figure(series.samples[-1].value, comparison.unit)
    except (Failure, OSError, HTTPException) as error:
        series.failed, progress = True, f"FAILED: {error}"
    print(f"{comparison.title}: {name} {progress}", file=sys.stderr)


def _measure(row: Row, starters: dict[str, Starter], rounds: int, seconds: int) -> Comparison:
    """The servers take turns within each round, so that a noisy spell on the machine hits both."""

    def take(name: str) -> Sample:
        with starters[name](row.replicas) if name == "insula" else starters[name]() as server:
            return row.measure(Trial(server, seconds))

    comparison = Comparison(row.title, row.unit)
    for _ in range(rounds):
        for name in starters:
            if not comparison.series[name].failed and (name == "insula" or row.has_reference):
                _sample(comparison, name, partial(take, name))
    return comparison


def _measure_widely(starters: dict[str, Starter], like: str, seconds: int) -> list[Comparison]:
    """One round. A server is replaced every few rows, before what they leave behind weighs on it."""

    def take(client: Client, title: str) -> Sample:
        return WIDE[title](Place.new(client, seconds))

    comparisons = [Comparison(title, report.RATE) for title in WIDE if re.search(like, title)]
    for first in range(0, len(comparisons), WIDE_ROWS_PER_SERVER):
        for name, start in starters.items():
            with start() as server:
                client = server.client.sandbox()
                for comparison in comparisons[first : first + WIDE_ROWS_PER_SERVER]:
                    _sample(comparison, name, partial(take, client, comparison.title))
    return comparisons


def _study(study: Callable[[Trial], Figures], start: Starter, seconds: int) -> Figures:
    with start() as server:
        for figure in study(Trial(server, seconds)):
            print(*figure, sep=": ", file=sys.stderr)
            yield figure


def _build_release() -> Path:
    tools.require("cargo", "install Rust, or name a binary with --binary")
    tools.output_of("cargo", "build", "--release", "--bin=insula", f"--manifest-path={tools.ROOT}/Cargo.toml")
    return tools.cargo_binary("release")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=DESCRIPTION)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--like", default="", metavar="PATTERN", help="of the wide rows, only those that match")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")
    parser.add_argument("--binary", type=Path, help="the insula to measure (default: build the release binary)")
    parser.add_argument("--seconds", type=int, default=10, help="the length of a timed load (default: 10)")
    parser.add_argument("--rounds", type=int, default=3, help="measurements per figure (default: 3)")
    parser.add_argument("--only", choices=["insula", "reference"], help="leave the other server out")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; choose from {', '.join(PARTS)}")
    if min(options.seconds, options.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")
    return options
