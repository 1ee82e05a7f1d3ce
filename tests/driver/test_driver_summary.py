"""How scripts/test.sh ends, on a small tree of tests under the real CTest and pytest."""

import subprocess
import sys
from pathlib import Path

COMMON = Path(__file__).resolve().parents[2] / "scripts/common.sh"
PYTEST_CASES = """
import pytest

@pytest.mark.parametrize("number", range(3))
def test_gpu(number): pytest.skip("no GPU: none")
def test_other(): pytest.skip("no MPI")
def test_good(): print("x" * 5000)
def test_bad(): assert False
"""
PYTEST = f'"{sys.executable}" -m pytest -q -s -rs -p no:cacheprovider cases.py'
CTEST_CASES = f"""
add_test(good_plain true)
add_test(good_pytest {PYTEST} -k "not bad")
add_test(good_skip printf "a.cpp:7: Skipped\\\\nno GPU: none\\\\n")
set_tests_properties(good_skip PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
add_test(bad_plain false)
add_test(bad_pytest {PYTEST} -k "bad or other")
add_test(bad_unbuilt no-such-program)
"""


def run_tests(folder, *flags):
    (folder / "cases.py").write_text(PYTEST_CASES)
    (folder / "CTestTestfile.cmake").write_text(CTEST_CASES)
    command = ["bash", "-ec", 'source "$0"; run_tests "$@"', COMMON, folder, *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def test_it_ends_with_the_reasons_and_the_counts(tmp_path):
    done = run_tests(tmp_path, "-R", "good")
    assert done.returncode == 0
    ending = "\n\nSkipped 4: no GPU: none\nSkipped 1: no MPI\n2 passed, 0 failed, 5 skipped\n"
    assert done.stdout.endswith(ending)
    assert "(Skipped)" not in done.stdout


def test_it_does_so_after_failures_too(tmp_path):
    done = run_tests(tmp_path, "-R", "bad")
    assert done.returncode != 0
    assert done.stdout.endswith("\n\nSkipped 1: no MPI\n0 passed, 3 failed, 1 skipped\n")
