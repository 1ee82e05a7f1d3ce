import csv
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "host/bench/against_numpy.py"


def test_the_comparison_with_numpy_draws_the_same_cases_for_a_seed(tmp_path):
    def cases_with(*flags):
        few = ("--ops", "max", "--types", "float32", "--elements", "1e4", "2e4", "--rounds", "1")
        command = [sys.executable, SCRIPT, *few, "--csv", tmp_path / "cases.csv", *flags]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rows = list(csv.DictReader((tmp_path / "cases.csv").read_text().splitlines()))
        assert f"| all | {len(rows)} |" in report
        assert all(int(row["elements"]) >= 10_000 for row in rows)
        return [(row["layout"], row["view"]) for row in rows]

    both = cases_with("--layouts", "whole", "columns")
    assert cases_with("--layouts", "columns") == both[3:]
