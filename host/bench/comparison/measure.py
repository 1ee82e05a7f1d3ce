"""Times every installed peer on the cases in FOLDER/dynreduce.csv, and writes FOLDER/peers.csv."""

import argparse
import csv
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from .cases import CASE_COLUMNS, Case, case_of
from .cpu_peers import cpu_peers
from .figures import PEER_COLUMNS
from .peer import Peer
from .tables import TableError, check_outputs, read_rows

COMPILERS = ("torch.compile", "XLA")


def peers_on(
    backend: str, device: int, cases: list[Case], folder: Path
) -> dict[str, Callable[[], Peer]]:
    if backend == "cpu":
        return cpu_peers(cases)
    try:
        from .gpu_peers import gpu_peers

        return gpu_peers(cases, device, folder)
    except ImportError as error:
        print(f"No peer is measured, since all of them need PyTorch on a GPU: {error}")
        return {}


def peer_rows(name: str, peer: Peer, cases: list[Case], limit_s: float) -> Iterator[list[str]]:
    start = time.monotonic()
    for number, case in enumerate(cases, 1):
        time_us, note = "", "past the time limit"
        if time.monotonic() - start < limit_s:
            try:
                timing = peer.time(case)
                time_us, note = f"{timing.us:.3f}", timing.note
            except Exception as error:  # Each library refuses in its own way.
                note = (str(error) or repr(error)).splitlines()[0][:100]
        figure = f"{time_us:>12} us" if time_us else "no figure:"
        print(f"[{number:3}/{len(cases)}] {name} {case.suite:<6} {case.name:<20} {figure} {note}")
        yield [case.suite, case.name, name, peer.version, time_us, note]
    print(f"{name} took {time.monotonic() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--peers", default="*", help="patterns for the names of the peers")
    parser.add_argument("--compiled", default="", help="patterns for suite/name, for the compilers")
    parser.add_argument("--peer-time-limit", type=float, default=float("inf"), metavar="SECONDS")
    arguments = parser.parse_args()

    def matches(text: str, patterns: str) -> bool:
        return any(fnmatchcase(text.lower(), pattern) for pattern in patterns.lower().split(","))

    ours, peers = arguments.folder / "dynreduce.csv", arguments.folder / "peers.csv"
    try:
        rows = read_rows(ours, (*CASE_COLUMNS, "backend"))
        cases = [case_of(row) for row in rows]
        check_outputs([peers], [ours])
    except (OSError, TableError) as error:
        parser.error(str(error))
    for_compilers = [c for c in cases if matches(f"{c.suite}/{c.name}", arguments.compiled)]
    with peers.open("w", encoding="utf-8", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(PEER_COLUMNS)
        installed = peers_on(rows[0]["backend"], arguments.device, cases, arguments.folder)
        for name, start in installed.items():
            its_cases = for_compilers if name in COMPILERS else cases
            if name == "CUB":
                its_cases = [case for case in cases if case.is_ragged]
            if not its_cases or not matches(name, arguments.peers):
                continue
            try:
                peer = start()
            except Exception as error:  # A broken installation must not cost the other peers.
                print(f"{name} is not measured: {error}")
                continue
            writer.writerows(peer_rows(name, peer, its_cases, arguments.peer_time_limit))


if __name__ == "__main__":
    main()
