"""Makes report.md and comparison.png from the CSV files in a folder."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from .figures import OURS, Comparison, read_comparison
from .tables import TableError, check_outputs

# A peer that takes at most this much of our time is listed.
CLOSE = 1.03


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def summary_table(comparison: Comparison) -> str:
    def row(contender: str) -> list[str]:
        cells = [
            series[contender].summary(comparison.sizes[suite]) if contender in series else ""
            for suite, series in comparison.suites.items()
        ]
        return [f"{contender} {comparison.versions.get(contender, '')}".strip(), *cells]

    suites = [f"{suite}, {size} cases" for suite, size in comparison.sizes.items()]
    return table(["", *suites], map(row, comparison.contenders))


def close_cases(comparison: Comparison) -> list[list[str]]:
    """The peer's greatest win comes first."""
    found = []
    for suite, series in comparison.suites.items():
        ours = series[OURS].ratios if OURS in series else {}
        for peer in comparison.versions.keys() & series.keys():
            for name, theirs in series[peer].ratios.items():
                if name in ours and theirs <= CLOSE * ours[name]:
                    found.append((ours[name] / theirs, f"{suite}/{name}", peer, ours[name], theirs))
    return [
        [case, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{over_peer:.2f}"]
        for over_peer, case, peer, ours, theirs in sorted(found, reverse=True)
    ]


def report_text(comparison: Comparison) -> str:
    parts = [
        f"Time over the floor on {comparison.device}: geometric mean (worst case).",
        summary_table(comparison),
    ]
    if comparison.failed:
        parts.append(f"dynreduce FAILED on {', '.join(comparison.failed)}.")
    if close := close_cases(comparison):
        header = ["case", "peer", "ours over the floor", "its over the floor", "ours over its"]
        parts += ["Where a peer wins or comes within 3%:", table(header, close)]
    elif comparison.versions:
        parts.append("No peer wins a case or comes within 3%.")
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        comparison = read_comparison(folder)
        check_outputs([folder / "report.md", folder / "comparison.png"], list(folder.glob("*.csv")))
    except OSError as error:
        parser.error(f"{folder} holds no comparison: {error}")
    except TableError as error:
        parser.error(str(error))
    report = f"{report_text(comparison)}\n"
    (folder / "report.md").write_text(report, encoding="utf-8")
    print(f"\n{report}", flush=True)
    try:
        from .picture import draw
    except ImportError as error:
        sys.exit(f"Cannot draw the picture: {error}")
    draw(comparison, folder / "comparison.png")
    print(f"Drew {folder / 'comparison.png'}")


if __name__ == "__main__":
    main()
