"""Runs a Python script with dynreduce.torch enabled."""

import argparse
import sys
import types
from pathlib import Path

import dynreduce.torch


def print_report() -> None:
    for name, counts in sorted(dynreduce.torch.report().items()):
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
    script = Path(options.script[0]).absolute()
    if not script.is_file():
        parser.error(f"the script {options.script[0]} is no file")

    # What `python script.py` would see. runpy would take the module back after the last line, when
    # threads and exit handlers may still need it to pickle the script's classes.
    sys.argv = options.script
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(script.resolve().parent)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = str(script)
    dynreduce.torch.enable(options.reproducible)
    try:
        exec(compile(script.read_bytes(), script, "exec"), vars(module))
    finally:
        if options.report:
            print_report()


if __name__ == "__main__":
    main()
