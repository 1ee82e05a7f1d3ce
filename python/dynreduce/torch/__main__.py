"""Runs a Python script with dynreduce.torch enabled."""

import argparse
import runpy
import sys
from pathlib import Path

from . import enable, report


def print_report() -> None:
    for name, counts in sorted(report().items()):
        declined = "".join(f"; {n} declined: {why}" for why, n in counts["declined"].items())
        print(f"{name}: {counts['served']} served{declined}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dynreduce.torch", description=__doc__)
    parser.add_argument("--reproducible", action="store_true", help="the same bits in any batch")
    parser.add_argument(
        "--report", action="store_true", help="print the counts to stderr at the end"
    )
    # PARSER keeps all that follows the script as it is, even a "--".
    parser.add_argument("script", nargs=argparse.PARSER, help="the script, and its arguments")
    options = parser.parse_args()
    script = Path(options.script[0])
    if not script.exists():
        parser.error(f"the script {script} does not exist")

    # What `python script.py` would see.
    sys.argv = options.script
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(script.resolve().parent)
    enable(options.reproducible)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        if options.report:
            print_report()


if __name__ == "__main__":
    main()
