"""`offsets` and `take`, against NumPy's reduction of each slice."""

import itertools

import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_array_equal

import dynreduce

OFFSETS = np.array([1, 4, 4, 5, 11])
TAKE = np.array([6, 0, 0, 3, 6, 2, 1, 1, 5, 0, 6, 2])


def by_slices(function, x, offsets=OFFSETS, axis=0):
    parts = [x.take(range(a, b), axis) for a, b in itertools.pairwise(offsets)]
    return np.stack([function(part, axis) for part in parts], axis)


def test_segments_of_each_library(library):
    x = counting(12, 3)
    given = library.put(x)
    # The second call is a remembered one, whose offsets differ only in their values.
    for offsets in (OFFSETS, np.array([0, 0, 7, 12, 12])):
        result = dynreduce.sum(given, 0, offsets=library.put(offsets))
        assert library.place_of(result) == library.place_of(given)
        assert_array_equal(library.get(result), by_slices(np.sum, x, offsets), strict=True)


def test_take_with_a_mask_and_weights_of_the_gathered_shape(library):
    x, weights, where = counting(7, 3), counting(12, 1) % 5, counting(12, 3) > -20
    result = dynreduce.sum(
        library.put(x),
        0,
        offsets=library.put(OFFSETS),
        take=library.put(TAKE),
        weights=library.put(weights),
        where=library.put(where),
    )
    assert_array_equal(library.get(result), by_slices(np.sum, x[TAKE] * weights * where))


def test_indices_count_from_the_start_and_an_empty_segment_has_none(library):
    x, offsets = library.put(np.float32([4, 1, 7, 2, 9])), library.put(np.int32([1, 3, 3, 5]))
    for empty, expected in ((None, -np.inf), (0, 0.0), (-0.0, -0.0), (np.float32(2.5), 2.5)):
        values, indices = dynreduce.max(x, offsets=offsets, indices=True, empty=empty)
        assert library.get(values).tobytes() == np.float32([7, expected, 9]).tobytes()
        assert library.get(indices).tolist() == [2, -1, 4]


def test_take_alone_is_one_reduction():
    x = counting(7, 3)
    assert_array_equal(dynreduce.sum(x, 0, take=TAKE), x[TAKE].sum(0), strict=True)
    assert dynreduce.sum(x, 0, take=TAKE, keepdims=True).shape == (1, 3)
    assert dynreduce.sum(x, 0, take=[]).tolist() == [0, 0, 0]


def test_positions_of_any_integer_type_and_stride(library):
    x = counting(7, 3)
    offsets = library.put(np.stack([OFFSETS, OFFSETS], 1))[:, 1]
    result = dynreduce.sum(library.put(x), 0, offsets=offsets, take=library.put(TAKE.astype("u1")))
    assert_array_equal(library.get(result), by_slices(np.sum, x[TAKE]))


def test_out_may_be_strided(mutable_library):
    library, x = mutable_library, counting(12, 3)
    table = library.put(np.zeros((3, 4), np.float32))
    out = table.T
    assert dynreduce.sum(library.put(x), 0, offsets=library.put(OFFSETS), out=out) is out
    assert_array_equal(library.get(table).T, by_slices(np.sum, x))
    with pytest.raises(ValueError, match=r"out has shape \(3, 4\); the result has shape \(4, 3\)"):
        dynreduce.sum(library.put(x), 0, offsets=library.put(OFFSETS), out=table)


def test_a_python_number_takes_no_type_from_the_offsets():
    result = dynreduce.dot(counting(12), 0.5, offsets=OFFSETS.tolist())
    assert_array_equal(result, by_slices(np.sum, counting(12) / 2), strict=True)


def test_a_masked_array_keeps_its_mask_through_take():
    x = np.ma.masked_array(np.float32([1, np.nan, 4]), [False, True, False])
    segments = {"offsets": [0, 3, 4, 4], "take": [2, 1, 0, 1]}
    assert dynreduce.sum(x, **segments).tolist() == [5, None, None]
    assert dynreduce.sum(x, **segments, empty=-1).tolist() == [5, -1, -1]
    assert dynreduce.sum(x, **segments, where=[False, True, True, True]).tolist() == [1, None, None]
    assert dynreduce.sum(np.ma.masked_array(x.data), offsets=[0, 1, 1]).tolist() == [1, None]
    with pytest.raises(TypeError, match=r"offsets is a numpy\.MaskedArray.* bare elements$"):
        dynreduce.sum(x, offsets=np.ma.masked_array([0, 3]))


def test_bad_values_are_named_also_in_a_repeated_call(library):
    x = library.put(counting(7, 3))

    def call(offsets=OFFSETS, take=TAKE, **options):
        return dynreduce.sum(x, 0, offsets=library.put(offsets), take=library.put(take), **options)

    call()
    with pytest.raises(ValueError, match=r"offsets\[2\] is 3"):
        call(offsets=np.array([1, 4, 3, 2, 11]))
    with pytest.raises(ValueError, match=r"offsets\[4\] is 13"):
        call(offsets=np.array([1, 4, 4, 5, 13]))
    beyond = np.where(TAKE == 6, 99, TAKE)
    with pytest.raises(ValueError, match=r"take\[[04]\] is 99"):
        call(take=beyond)
    assert_array_equal(library.get(call(take=beyond, check=False)), library.get(call()))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"offsets": OFFSETS, "axis": None}, ValueError, "2 axes are reduced"),
        ({"offsets": OFFSETS, "axis": 2}, ValueError, "axis 2"),
        ({"offsets": OFFSETS[:0]}, ValueError, "offsets"),
        ({"offsets": OFFSETS[None]}, ValueError, r"offsets has shape \(1, 5\)"),
        ({"offsets": OFFSETS / 1}, TypeError, "offsets has elements of float64"),
        ({"take": TAKE > 0}, TypeError, "take has elements of bool"),
        ({"take": TAKE[:5], "weights": counting(12, 1)}, ValueError, "broadcast"),
        ({"offsets": OFFSETS, "empty": "0"}, TypeError, "empty is '0'; it must be a number"),
        ({"offsets": OFFSETS, "empty": 2**63 + 1}, ValueError, "5809, which would be rounded"),
        ({"lengths": OFFSETS}, TypeError, "calls it offsets, which are 0 and the running sums"),
        ({"offsets": OFFSETS, "check": None}, TypeError, "check is None"),
        ({"each": True}, TypeError, "each is True, and x is no list"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        dynreduce.sum(counting(12, 3), **{"axis": 0, **options})
