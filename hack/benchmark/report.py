"""Turns samples into a Markdown table."""

from dataclasses import dataclass, field
from statistics import median

from benchmark.rows import Row
from benchmark.trial import Sample

HEADINGS = ["work", "insula", "p99", "reference", "p99", "ratio"]


@dataclass
class Series:
    """The rounds of one row on one server."""

    samples: list[Sample] = field(default_factory=list)
    failed: bool = False

    def middle(self) -> Sample | None:
        if self.failed or not self.samples:
            return None
        tails = [sample.p99_seconds for sample in self.samples if sample.p99_seconds is not None]
        return Sample(median(sample.value for sample in self.samples), median(tails) if tails else None)


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}{unit}"


def cells(row: Row, insula: Series, reference: Series) -> list[str]:
    ours, theirs = insula.middle(), reference.middle()
    ratio = figure(row.advantage(ours.value, theirs.value), "x") if ours and theirs else ""
    return [row.title, *_figure_and_p99(row, insula), *_figure_and_p99(row, reference), ratio]


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(HEADINGS, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = ([title.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for title, *rest in [HEADINGS, rule, *lines])
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _figure_and_p99(row: Row, series: Series) -> tuple[str, str]:
    if not (sample := series.middle()):
        return "FAILED" if series.failed else "", ""
    return figure(sample.value, row.unit), "" if sample.p99_seconds is None else figure(sample.p99_seconds * 1e3, " ms")
