"""Turns samples into Markdown tables and a chart."""

from dataclasses import dataclass, field
from html import escape
from math import log10
from statistics import median

from benchmark.trial import Sample

RATE = "/s"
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

    def cells(self, unit: str) -> tuple[str, str]:
        if not (sample := self.middle()):
            return "FAILED" if self.failed else "", ""
        return figure(sample.value, unit), "" if sample.p99_seconds is None else figure(sample.p99_seconds * 1e3, " ms")


@dataclass
class Comparison:
    title: str
    unit: str
    series: dict[str, Series] = field(default_factory=lambda: {"insula": Series(), "reference": Series()})

    def ratio(self) -> float | None:
        """How many times better our figure is: rates are better high, costs low."""
        ours, theirs = (series.middle() for series in self.series.values())
        if not ours or not theirs:
            return None
        better, worse = (ours, theirs) if self.unit == RATE else (theirs, ours)
        return better.value / worse.value if worse.value else float("inf")

    def cells(self) -> list[str]:
        figures = (cell for series in self.series.values() for cell in series.cells(self.unit))
        return [self.title, *figures, figure(ratio, "x") if (ratio := self.ratio()) else ""]


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}{unit}"


def table(headings: list[str], lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = ([title.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for title, *rest in [headings, rule, *lines])
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def chart(comparisons: list[Comparison]) -> str:
    """The ratios as bars on a logarithmic scale, in SVG."""
    bars = [(it.title, ratio) for it in comparisons if (ratio := it.ratio())]
    left, decade, height = 320, 170, 24 * len(bars) + 70
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(f'<text x="{left}" y="20">Times better than kube-apiserver on etcd</text>')
    for mark in 1, 3, 10, 30, 100:
        x = left + decade * log10(mark)
        parts.append(f'<path d="M{x:.0f} 32V{height - 30}" stroke="#ccc"/>')
        parts.append(f'<text x="{x:.0f}" y="{height - 12}" text-anchor="middle">{mark}x</text>')
    for index, (title, ratio) in enumerate(bars):
        y, width = 40 + 24 * index, decade * log10(max(ratio, 1))
        parts.append(f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(title)}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width:.0f}" height="17" fill="#2f6f8f"/>')
        parts.append(f'<text x="{left + width + 6:.0f}" y="{y + 13}">{figure(ratio, "x")}</text>')
    size = f'width="780" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
