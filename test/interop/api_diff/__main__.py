"""Runs the cases on both servers, and prints each difference and a tally."""

import argparse
import importlib
import pkgutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from api_diff import cases
from api_diff.compare import differences, normal
from api_diff.probe import Case, Probe
from harness.client import Client
from harness.tools import run_script

# Cases spend their time waiting for upstream's controllers.
PARALLEL_CASES = 16
# Upstream's answers vary: its caches lag, and a write that meets a stale one is admitted twice.
REFERENCE_TRIES = 3


def all_cases() -> Iterator[tuple[str, Case]]:
    for topic in pkgutil.iter_modules(cases.__path__):
        for name, case in vars(importlib.import_module(f"{cases.__name__}.{topic.name}")).items():
            if name.startswith("case_"):
                title = f"{topic.name}.{name.removeprefix('case_')}"
                variants = case if isinstance(case, dict) else {"": case}
                yield from ((title + suffix, variant) for suffix, variant in variants.items())


def play(case: Case, server: Client) -> tuple[Probe, Exception | None]:
    probe = Probe(server)
    try:
        probe.enter_sandbox()
        case(probe)
    except Exception as error:  # A wrong reply can break a case in any way, and the others must still run.
        return probe, error
    return probe, None


def compare(case: Case, reference: Client, subject: Client, wording: bool) -> list[str]:
    """The subject gets one try. It passes if it did what the reference does in any of a few."""
    got, error = play(case, subject)
    for _ in range(REFERENCE_TRIES):
        if not (lines := differences_from(*play(case, reference), got, error, wording)):
            break
    return lines


def differences_from(
    want: Probe, fault: Exception | None, got: Probe, error: Exception | None, wording: bool
) -> list[str]:
    if fault or not want.seen:
        return [f"the case is faulty; on the reference: {fault or 'it records nothing'!r}"]
    lines = [f"stopped after step {len(got.seen)}: {error!r}"] if error else []
    if not error and len(want.seen) != len(got.seen):
        lines.append(f"{len(got.seen)} steps where the reference has {len(want.seen)}")
    for step, ((label, wanted), (_, found)) in enumerate(zip(want.seen, got.seen, strict=False), 1):
        if found_lines := list(differences(normal(wanted, want.ns, wording), normal(found, got.ns, wording))):
            lines += [f"step {step}: {label}", *(f"    {line}" for line in found_lines[:6])]
    return lines


def main() -> bool:
    parser = argparse.ArgumentParser(prog="api_diff", description=__doc__)
    parser.add_argument("reference", type=Path, help="the kubeconfig of upstream Kubernetes")
    parser.add_argument("subject", type=Path, help="the kubeconfig of the server under test")
    parser.add_argument("words", nargs="*", default=[""], help="run only the cases whose names hold one of these")
    parser.add_argument("--wording", action="store_true", help="also compare the text of errors and warnings")
    parser.add_argument("--lines", type=int, default=30, help="the most lines to print for a case (default: 30)")
    options = parser.parse_args()
    chosen = {name: case for name, case in all_cases() if any(word in name for word in options.words)}
    if not chosen:
        parser.error("no case has such a name")

    reference, subject = map(Client.from_kubeconfig, (options.reference, options.subject))
    run = partial(compare, reference=reference, subject=subject, wording=options.wording)
    failed = 0
    with ThreadPoolExecutor(PARALLEL_CASES) as pool:
        for name, lines in zip(chosen, pool.map(run, chosen.values()), strict=True):
            if lines:
                failed += 1
                print(f"FAIL: {name}", *lines[: options.lines], sep="\n    ", flush=True)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return not failed


run_script(main)
