"""Operations that are given as C++ text."""

import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_array_equal

import dynreduce
from dynreduce import Operation
from dynreduce._library import _prepared

X = counting(6, 40)

SPREAD = """
struct Reduction {
  struct State { Real low, high; };
  static State identity() { return {infinity(), -infinity()}; }
  static State add(State s, Value x) { return merge(s, {x, x}); }
  static State merge(State a, State b) { return {min(a.low, b.low), max(a.high, b.high)}; }
  static Real finish(State s, Parameters p) { return (s.high - s.low) * p.scale; }
};"""


def above(threshold):
    return Operation("sum", expression="x > t", parameters={"t": threshold})


@pytest.mark.needs_compiler
def test_a_new_value_needs_no_new_plan(library):
    x = library.put(X)
    dynreduce.reduce(x, above(0), 1)
    plans = _prepared.cache_info().misses
    for threshold in (20, np.float32(-3.5), -np.inf, 20):
        counts = library.get(dynreduce.reduce(x, above(threshold), 1))
        assert_array_equal(counts, (threshold < X).sum(1, dtype=np.float32), strict=True)
    assert _prepared.cache_info().misses == plans


def mixed(x, centre):
    nearest = Operation("min", expression="abs(x - a - b)", parameters={"a": centre, "b": 1})
    spread = Operation(definition=SPREAD, parameters={"scale": 0.5}, state_bytes=8)
    return dynreduce.reduce(x, (nearest, "sum", spread), 1, indices=True)


def check_mixed(get, results, centre):
    (distance, where), total, spread = results
    assert_array_equal(get(distance), abs(X - centre - 1).min(1))
    assert_array_equal(get(where), abs(X - centre - 1).argmin(1))
    assert_array_equal(get(total), X.sum(1))
    assert_array_equal(get(spread), np.ptp(X, 1) / 2)


@pytest.mark.needs_compiler
def test_they_share_a_read_with_built_in_ones(library):
    check_mixed(library.get, mixed(library.put(X), 7), 7)


@pytest.mark.needs_compiler
def test_they_write_to_out(mutable_library):
    x, out = mutable_library.put(X), mutable_library.put(np.zeros(6, np.float32))
    for threshold in (1, 30):
        assert dynreduce.reduce(x, above(threshold), 1, out=out) is out
        assert_array_equal(mutable_library.get(out), (threshold < X).sum(1))


@pytest.mark.needs_compiler
def test_they_pass_through_torch_compile(device):
    import torch

    compiled = torch.compile(mixed, fullgraph=True, backend="aot_eager")
    for centre in (7, -20.5, 3.25):
        results = compiled(torch.from_numpy(X).to(device), centre)
        check_mixed(lambda tensor: tensor.cpu().numpy(), results, centre)


@pytest.mark.needs_compiler
def test_a_compile_error_names_the_line():
    with pytest.raises(RuntimeError, match="expression:2:"):
        dynreduce.reduce(X, Operation(expression="x +\n oops"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"expression": b"x"}, TypeError, "it must be a string"),
        ({"op": "x > 0"}, ValueError, "unknown operation"),
        ({"expression": "x", "parameters": ["t"]}, TypeError, "map names to numbers"),
        ({"expression": "x", "parameters": {"t": "1"}}, TypeError, "must be a number"),
        ({"expression": "x", "parameters": {"t": 10**400}}, ValueError, "too large"),
        ({"expression": "x", "parameters": {"t u": 1}}, ValueError, "cannot name a parameter"),
        ({"expression": "x", "parameters": {"int": 1}}, ValueError, "cannot name a parameter"),
        ({"definition": SPREAD, "state_bytes": -1}, ValueError, "from 0 to 64"),
        ({"definition": SPREAD, "expression": "x"}, ValueError, "both"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        dynreduce.reduce(X, Operation(**options))


STAMPS = 1_700_000_000_000_000_000 + np.array([1, 2, 3])


def later_than(stamp, **options):
    return dynreduce.Operation(
        "count_nonzero", expression="x > k * one", parameters={"k": stamp, "one": 1}, **options
    )


@pytest.mark.needs_compiler
def test_an_int_parameter_stays_whole_beside_an_integer_x(library):
    for stamps in (STAMPS, STAMPS.astype(np.uint64) * 10):
        counts = [
            dynreduce.reduce(library.put(stamps), later_than(k, value_type=bool)) for k in stamps
        ]
        assert [library.get(count) for count in counts] == [2, 1, 0]


@pytest.mark.needs_compiler
def test_an_int_parameter_is_never_rounded_or_wrapped():
    with pytest.raises(
        ValueError, match=r"k is 1700000000000000001, which would be rounded.*value_type"
    ):
        dynreduce.reduce(STAMPS, later_than(int(STAMPS[0])))
    with pytest.raises(ValueError, match="k is -1; like x it is an integer from 0 to"):
        dynreduce.reduce(STAMPS.astype(np.uint64), later_than(-1, value_type=bool))


@pytest.mark.needs_compiler
def test_an_int_parameter_stays_whole_under_torch_compile(device):
    import torch

    @torch.compile(fullgraph=True, backend="aot_eager")
    def count(x, k):
        return dynreduce.reduce(x, later_than(k, value_type=torch.bool))

    assert [count(torch.from_numpy(STAMPS).to(device), int(k)) for k in STAMPS] == [2, 1, 0]
