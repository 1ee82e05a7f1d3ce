"""Everyone's time over the floor, from the two files of a comparison."""

import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from .tables import Row, read_rows

OURS = "dynreduce"
OUR_COLUMNS = {
    "dynreduce_us": OURS,
    "no_early_start_us": f"{OURS}, no early starts",
    "portable_us": f"{OURS}, portable",
    "static_us": f"{OURS}, static",
}
NEEDED_OF_OURS = ("suite", "name", "device", "verified", "floor_us", "dynreduce_us")
PEER_COLUMNS = ("suite", "name", "peer", "version", "time_us", "note")
SUITE_ORDER = (
    "sweep",
    "large",
    "small",
    "medium",
    "random",
    "paired",
    "random-paired",
    "normalise",
    "random-normalise",
    "ragged",
    "take",
    "random-ragged",
)


@dataclass
class Series:
    """One contender on one suite."""

    ratios: dict[str, float] = field(default_factory=dict)
    # Cases whose figure is only a lower bound.
    bounded: set[str] = field(default_factory=set)

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios.values())

    def summary(self, suite_size: int) -> str:
        at_least = "≥" if self.bounded else ""
        worst = max(self.ratios.values())
        text = f"{at_least}{ratio_text(self.mean)} ({at_least}{ratio_text(worst)})"
        return text if len(self.ratios) == suite_size else f"{text}, {len(self.ratios)} cases"


@dataclass
class Comparison:
    device: str
    # By suite, then by contender.
    suites: dict[str, dict[str, Series]]
    sizes: dict[str, int]
    versions: dict[str, str]
    failed: list[str]

    @property
    def contenders(self) -> list[str]:
        present = {name for series in self.suites.values() for name in series}
        return [name for name in (*OUR_COLUMNS.values(), *self.versions) if name in present]


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"


def read_comparison(folder: Path) -> Comparison:
    ours = read_rows(folder / "dynreduce.csv", NEEDED_OF_OURS)
    peers = read_rows(folder / "peers.csv", PEER_COLUMNS, may_be_empty=True)
    present = dict.fromkeys(row["suite"] for row in ours)
    names = [name for name in dict.fromkeys((*SUITE_ORDER, *present)) if name in present]
    comparison = Comparison(
        device=ours[0]["device"],
        suites={name: {} for name in names},
        sizes={name: sum(row["suite"] == name for row in ours) for name in names},
        versions={row["peer"]: row["version"] for row in peers},
        failed=[
            f"{row['suite']}/{row['name']}" for row in ours if row.parsed("verified", float) != 1
        ],
    )
    floors = {(row["suite"], row["name"]): row.parsed("floor_us", float) for row in ours}

    def add(row: Row, contender: str, column: str) -> None:
        time_us = row.parsed(column, float) if row.get(column) else math.nan
        if not math.isnan(time_us):
            series = comparison.suites[row["suite"]].setdefault(contender, Series())
            series.ratios[row["name"]] = time_us / floors[row["suite"], row["name"]]
            if row.get("note", "").startswith("at least"):
                series.bounded.add(row["name"])

    for row in ours:
        for column, contender in OUR_COLUMNS.items():
            add(row, contender, column)
    for row in peers:
        add(row, row["peer"], "time_us")
    return comparison
