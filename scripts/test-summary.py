"""Usage: test-summary.py REPORT.xml

Prints a line for each reason to skip, and then the counts, from CTest's JUnit report. CTest takes a
run of pytest for one test, so its cases are counted from what it printed.
"""

import re
import sys
from collections import Counter
from xml.etree import ElementTree

PYTEST_TOTALS = re.compile(r"^(\d+ [a-z]+(?:, \d+ [a-z]+)*) in [\d.]+s", re.MULTILINE)
PYTEST_SKIP = re.compile(r"^SKIPPED \[(\d+)\] \S+: (.*)", re.MULTILINE)
GOOGLETEST_SKIP = re.compile(r"\d: Skipped\n(.*)")
PYTEST_OUTCOMES = {"passed": "passed", "failed": "failed", "error": "failed", "errors": "failed"}


def outcome_of(test: ElementTree.Element) -> str:
    """CTest also reports as skipped what it could not start, which is a failure."""
    skipped = test.find("skipped")
    if skipped is not None and skipped.get("message", "").startswith("SKIP_"):
        return "skipped"
    return "passed" if test.get("status") == "run" else "failed"


def pytest_counts(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) (\w+)", " ".join(PYTEST_TOTALS.findall(output))):
        if word in PYTEST_OUTCOMES:
            counts[PYTEST_OUTCOMES[word]] += int(number)
    return counts


def main() -> None:
    counts: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for test in ElementTree.parse(sys.argv[1]).iter("testcase"):
        outcome, output = outcome_of(test), test.findtext("system-out", "")
        if outcome == "skipped":
            found = GOOGLETEST_SKIP.search(output)
            reasons[found[1] if found else output.partition("\n")[0]] += 1
            continue
        for number, reason in PYTEST_SKIP.findall(output):
            reasons[reason] += int(number)
        cases = pytest_counts(output)
        # A run of pytest may crash or time out before it has counted a failure.
        if not PYTEST_TOTALS.search(output) or (outcome == "failed" and not cases["failed"]):
            cases[outcome] += 1
        counts += cases
    print()
    for reason, number in reasons.most_common():
        print(f"Skipped {number}: {reason or 'no reason was given'}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {reasons.total()} skipped")


if __name__ == "__main__":
    main()
