"""The library, timed from inside a process by hack/embedded."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmark import report
from harness import tools

PROGRAM = "insula-embedded-bench"
CALLS_PER_SECOND = 100


def table(binary: Path | None, rounds: int, seconds: int) -> str:
    """Each round is a new process. Beside a given `insula` binary, the program must already be built."""
    if not binary:
        tools.require("cargo", "install Rust")
        tools.output_of("cargo", "build", "--release", f"--manifest-path={tools.ROOT}/hack/embedded/Cargo.toml")
    program = (binary or tools.cargo_binary("release")).absolute().with_name(PROGRAM)
    tools.require(str(program), f"build it with: cargo build --release -p {PROGRAM}")
    times = defaultdict(list)
    for _ in range(rounds):
        for line in tools.output_of(program, str(seconds * CALLS_PER_SECOND)).splitlines():
            title, took = line.split("\t")
            times[title].append(float(took) * 1e3)
    rows = [[title, report.figure(median(took), " ms")] for title, took in times.items()]
    return report.table(["the library, in memory, one call at a time", "median"], rows)
