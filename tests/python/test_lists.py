"""Lists of arrays, as one and each."""

import ml_dtypes
import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_array_equal

import dynreduce

ARRAYS = [counting(3, 4), counting(0), counting() + 99, counting(5000), counting(2, 3, 2) * 3]


def joined(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def test_as_one_and_each(library):
    # The second list repeats the first one's call at other addresses.
    for arrays in (ARRAYS, [np.asarray(array + 1) for array in ARRAYS]):
        given = [library.put(np.asarray(array)) for array in arrays]
        assert_array_equal(library.get(dynreduce.sum(given)), joined(arrays).sum(), strict=True)
        each = dynreduce.sum(tuple(given), each=True)
        assert library.place_of(each) == library.place_of(given[0])
        assert library.get(each).tolist() == [array.sum() for array in arrays]


def test_an_index_counts_row_major_whatever_the_strides(library):
    matrix, row = counting(4, 3), counting(10) - 60
    given = [library.put(row)[::2], library.put(row[:0]), library.put(matrix).T]
    assert library.get(dynreduce.sum(given)) == row[::2].sum() + matrix.sum()
    _, index = dynreduce.max(given, indices=True)
    assert library.get(index) == 5 + matrix.T.argmax()
    values, indices = dynreduce.max(given, indices=True, each=True)
    assert library.get(values).tolist() == [row[::2].max(), -np.inf, matrix.max()]
    assert library.get(indices).tolist() == [row[::2].argmax(), -1, matrix.T.argmax()]


def test_empty_stands_in_for_no_elements(library):
    given = [library.put(counting(3)), library.put(counting(0))]
    values, indices = dynreduce.max(given, indices=True, each=True, empty=-7)
    assert library.get(values).tolist() == [counting(3).max(), -7]
    assert library.get(indices).tolist() == [counting(3).argmax(), -1]
    assert library.get(dynreduce.sum(given, empty=-7)) == counting(3).sum()
    assert library.get(dynreduce.sum(given[1:], empty=-7)) == -7


def test_floats_may_be_mixed(library):
    arrays = [
        counting(40).astype(dtype) for dtype in (ml_dtypes.bfloat16, "f4", ml_dtypes.bfloat16)
    ]
    given = list(map(library.put, arrays))
    assert_array_equal(library.get(dynreduce.sum(given)), 3 * counting(40).sum(), strict=True)
    given.append(library.put(np.array([2.0**-40])))
    with pytest.raises(
        ValueError, match=r"x\[0\] is a float of up to 32 bits, and x\[3\] is float64"
    ):
        dynreduce.sum(given)
    total = library.get(dynreduce.sum(given, dtype="float64"))
    assert total == 3 * float(counting(40).sum()) + 2.0**-40


def test_out_and_keepdims(mutable_library):
    library = mutable_library
    given, out = [library.put(array) for array in ARRAYS[3:]], library.put(np.zeros(2, "f4"))
    assert dynreduce.sum(given, each=True, out=out) is out
    assert library.get(out).tolist() == [array.sum() for array in ARRAYS[3:]]
    assert dynreduce.sum(given, keepdims=True).shape == (1,)
    with pytest.raises(ValueError, match="overlap"):
        dynreduce.sum(given, each=True, out=given[0][7:9])


def test_lists_of_numbers_stay_arrays():
    assert dynreduce.sum([[1.0, 2], [3, 4]], 1).tolist() == [3, 7]
    assert dynreduce.sum([np.float32(1), np.float32(2)], 0) == 3
    assert dynreduce.sum([np.float32(1), np.ones(2, "f4")]) == 3
    assert dynreduce.sum([np.float32([1, 2]), np.float32(3)], each=True).tolist() == [3, 3]
    assert dynreduce.sum([], each=True).shape == (0,)
    assert dynreduce.sum([], empty=3) == 3
    assert dynreduce.sum([], offsets=[0, 0], empty=3).tolist() == [3]


def test_a_masked_array_is_refused_with_advice_that_a_list_can_follow():
    masked = np.ma.masked_array([1.0, 2.0], [False, True])
    with pytest.raises(TypeError, match=r"or x\[1\]\.compressed\(\) for"):
        dynreduce.sum([np.ones(2), masked])
    assert dynreduce.sum([np.ones(2), masked.compressed()]) == 3


def test_with_each_lists_of_numbers_have_the_type_of_all_together():
    assert_array_equal(dynreduce.sum([[1, 2], []], each=True), np.int64([3, 0]), strict=True)
    assert dynreduce.sum([[1, 2], [0.5], 4], each=True).tolist() == [3, 0.5, 4]
    with pytest.raises(ValueError, match=r"x\[0\] is int64, and x\[1\] is uint64"):
        dynreduce.sum([[-1], [2**63 + 1]], each=True)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (iter(ARRAYS), r"x is a list_iterator; .* such as list\(x\)"),
        (dict(enumerate(ARRAYS)), r"x is a dict; .* such as list\(x\.values\(\)\)"),
        ([ARRAYS, ARRAYS], r"x\[0\]\[0\] is a numpy\.ndarray; .* one flat list"),
    ],
)
def test_other_collections_are_told_the_way_to_a_list(x, message):
    with pytest.raises(TypeError, match=message):
        dynreduce.sum(x)


@pytest.mark.parametrize(
    ("other", "options", "error", "message"),
    [
        (counting(2), {"axis": 0}, ValueError, "x is a list of arrays, and takes no axis"),
        (counting(2), {"where": np.True_}, TypeError, "x is a list of arrays, and takes no where"),
        (counting(2), {"offsets": [0, 1]}, TypeError, "takes no offsets"),
        (np.arange(2), {}, ValueError, r"x\[1\] is int64; lists may mix floats"),
        (np.ma.masked_array([1.0]), {}, TypeError, r"x\[1\] is a numpy\.MaskedArray"),
        (counting(2), {"out": np.ma.zeros(())}, TypeError, r"out is a numpy\.MaskedArray"),
        (counting(2), {"each": None}, TypeError, "each is None"),
        (None, {}, TypeError, r"x\[1\] is a NoneType"),
    ],
)
def test_bad_lists(other, options, error, message):
    with pytest.raises(error, match=message):
        dynreduce.sum([counting(2), other], **options)
