"""Each new kernel costs a compile, so by default the tests try a part of some products of cases."""

import itertools
import os

FULL_RUN = bool(os.environ.get("DYNREDUCE_TEST_FULL"))


def covering(*lists):
    """Tuples that hold each item of each list at least once. In a full run, every combination."""
    if FULL_RUN:
        return list(itertools.product(*lists))
    longest = max(map(len, lists))
    return [tuple(each[number % len(each)] for each in lists) for number in range(longest)]
