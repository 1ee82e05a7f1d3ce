"""numpy.ma arrays: their masks, those of the results, and the memory that they take."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from covering import FULL_RUN
from libraries import counting
from numpy.testing import assert_allclose, assert_array_equal

import dynreduce
from dynreduce import _masks, _tiles
from dynreduce._library import Library

X = counting(6, 40)
KEEP = np.arange(40) % 3 > 0
WEIGHTS = np.arange(1, 41, dtype=np.float32)
MASKED = np.ma.array(X, mask=(X > 20) | (np.arange(6) == 2)[:, None])


def assert_same_masked(result, expected):
    assert type(result) is np.ma.MaskedArray
    assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected), strict=True)
    assert_allclose(result.filled(0), expected.filled(0), rtol=1e-6)


def test_a_masked_array_gives_a_masked_result():
    sums, counts = dynreduce.reduce(MASKED, ("sum", "count"), 1, keepdims=True)
    assert_same_masked(sums, MASKED.sum(1, keepdims=True))
    assert_array_equal(counts.filled(-1), MASKED.count(1, keepdims=True))
    assert dynreduce.sum(MASKED[2]) is np.ma.masked
    assert dynreduce.sum(MASKED[0]) == MASKED[0].sum()
    assert_same_masked(dynreduce.sum(np.ma.array(X), 1), np.ma.array(X).sum(1))
    pairs = np.ma.array([[1, 3], [1, 3]], np.float32, mask=[[0, 0], [0, 1]])
    assert_same_masked(dynreduce.var(pairs, 1, correction=1), pairs.var(1, ddof=1))


def test_all_the_masks_of_a_call_count():
    weights = np.ma.masked_greater(WEIGHTS, 30)
    out = np.ma.zeros(6, np.float32)
    assert dynreduce.sum(MASKED, 1, weights=weights, where=KEEP, out=out) is out
    assert_same_masked(out, (MASKED * weights)[:, KEEP].sum(1))


def test_only_masks_mask_a_result_as_in_numpy():
    left = np.ma.array([[np.nan, 1], [2, 3]], np.float32, mask=[[0, 1], [1, 1]])
    assert_same_masked(dynreduce.mean(left, 1, nan="omit"), np.ma.array([np.nan, 0], mask=[0, 1]))
    for mask in (np.ma.nomask, False):
        empty = np.ma.array(X[:, :0], mask=mask)
        assert_same_masked(dynreduce.sum(empty, 1), empty.sum(1))
        variances = dynreduce.var(np.ma.array(X, mask=mask), 1, correction=40)
        assert_array_equal(np.ma.getmaskarray(variances), mask is False)


@pytest.mark.parametrize("correction", [254, 255, 256, 299.5, 300])
def test_a_large_count_is_compared_with_the_correction(correction):
    x = np.ma.array(counting(2, 300), mask=np.arange(300) >= [[256], [300]])
    assert_same_masked(dynreduce.var(x, 1, correction=correction), x.var(1, ddof=correction))


def test_the_count_shares_the_pass_where_it_can():
    def passes(**options):
        with mock.patch.object(Library, "run", autospec=True, side_effect=Library.run) as run:
            assert_same_masked(dynreduce.sum(MASKED, 1, **options), MASKED.sum(1))
        return run.call_count

    assert passes() == passes(out=np.ma.zeros(6, np.float32)) == 1
    assert passes(out=np.ma.zeros(12, np.float32)[::2]) == 2
    assert len(dynreduce.reduce(MASKED, ("sum",) * 8, 1)) == 8
    with pytest.raises(ValueError, match="sum returns no indices"):
        dynreduce.sum(MASKED, 1, indices=True, out=(np.zeros(6), np.zeros(6, int)))


def test_out_overlaps_no_mask():
    x, where = MASKED.copy(), np.ones(X.shape, bool)
    for out, name in (
        (where[:, 0], "where"),
        (x.mask[:, 0], "the mask of x"),
        (np.ma.array(np.zeros(6, bool), mask=where[:, 0]), "where"),
    ):
        with pytest.raises(ValueError, match=rf"out overlaps {name};.*\(6,\) and \(6, 40\)"):
            dynreduce.any(x, 1, where=where, out=out)
    assert where.all()
    assert_array_equal(x.mask, MASKED.mask)


def test_bad_masks_are_refused():
    with pytest.raises(ValueError, match="the mask has elements of f32"):
        dynreduce.sum(MASKED, where=X)
    with pytest.raises(ValueError, match=r"\[6, 40\], the mask \[6\]"):
        dynreduce.sum(MASKED, where=KEEP[:6])


def flattened(result):
    return (
        [each for part in result for each in flattened(part)] if type(result) is tuple else [result]
    )


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=[pytest.mark.needs_compiler] if seed % 4 == 3 else [])
        for seed in range(60 if FULL_RUN else 16)
    ],
)
def test_tiles_give_what_one_joined_mask_does(seed, monkeypatch):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(2, 8, 3))

    def drawn(high, dtype):
        own = [1 if random.random() < 0.2 else length for length in shape]
        return random.integers(0, high, own).astype(dtype, order=random.choice(["C", "F"]))

    x, y = (np.ma.masked_less(drawn(9, np.float32), 2) for _ in range(2))
    x.data[x.data == 8] = np.nan
    above = dynreduce.Operation(expression="x * y > t", parameters={"t": 9})
    op, options = (
        (("max", "sum"), {"indices": True, "ties": "last"}),
        ("argmin", {"nan": "omit"}),
        ("var", {"weights": y, "nan": "omit"}),
        (above, {"inputs": {"y": y}}),
    )[seed % 4]
    axes = tuple(map(int, random.permutation(3)[: random.integers(4)]))
    options |= {"where": random.random(shape) < 0.6, "keepdims": random.random() < 0.5}
    expected = flattened(dynreduce.reduce(x, op, axes, **options))

    monkeypatch.setattr(_masks, "JOINED_ELEMENTS", int(random.integers(1, 8)))
    monkeypatch.setattr(_tiles, "STATES_BYTES", int(random.integers(1, 300)))
    if seed % 4 > 1 and random.random() < 0.5:
        options["out"] = np.ma.zeros(np.shape(expected[0]), np.float32, order="F")
    results = flattened(dynreduce.reduce(x, op, axes, **options))
    for result, wanted in zip(results, expected, strict=True):
        assert "out" in options or (type(result), result.dtype) == (type(wanted), wanted.dtype)
        assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(wanted), strict=True)
        assert_allclose(np.ma.filled(result, 0), np.ma.filled(wanted, 0), rtol=1e-6)


def test_a_reproducible_variance_takes_several_large_masks(monkeypatch):
    x = np.ma.masked_greater(counting(6, 50), 20)
    options = {"where": np.arange(50) % 3 > 0, "reproducible": True}
    expected = dynreduce.var(x, 1, **options)
    monkeypatch.setattr(_masks, "JOINED_ELEMENTS", 7)
    assert_array_equal(dynreduce.var(x, 1, **options), expected, strict=True)


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_no_array_is_copied():
    x = np.ma.masked_greater(counting(64, 1 << 14), 20)
    for call in (
        lambda: dynreduce.sum(x, 1),
        lambda: dynreduce.dot(x, x, 1),
        lambda: dynreduce.dot(x.data, x.data[0], 1),
    ):
        assert peak_bytes(call) < x.size // 16


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_several_masks_take_bounded_memory(axis):
    side = counting(1 << 13)
    x = np.ma.array(np.ones((len(side), 1), np.float32), mask=side > 20)
    y = np.ma.array(np.ones(len(side), np.float32), mask=side > 30)
    assert peak_bytes(lambda: dynreduce.dot(x, y, axis)) < 3 << 20
    total = np.ma.sum(dynreduce.dot(x, y, axis), dtype=np.float64)
    assert_allclose(total, x.count() * y.count(), rtol=1e-6)
