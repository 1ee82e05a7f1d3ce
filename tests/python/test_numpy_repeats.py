"""A call on NumPy's arrays that comes again is run in native code, and must change in nothing."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dynreduce
from dynreduce._library import _prepared

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def plans_looked_up():
    return sum(_prepared.cache_info()[:2])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: dynreduce.sum(x),
        lambda x: dynreduce.sum(x.astype(ml_dtypes.bfloat16)),
        lambda x: dynreduce.sum(x, 1),
        lambda x: dynreduce.sum(x, 1, where=x > 5),
        lambda x: dynreduce.sum(x, 1, out=np.empty((2, 4), np.float32)),
        lambda x: dynreduce.max(x, indices=True)[0],
    ],
)
def test_a_repeated_call_skips_python_and_reads_its_own_arrays(call):
    first = call(X)
    looked_up = plans_looked_up()
    again, of_zeros = call(X), call(np.zeros_like(X))
    assert plans_looked_up() == looked_up
    assert type(again) is type(first)
    assert_array_equal(again, first, strict=True)
    assert np.any(first)
    assert not np.any(of_zeros)


def test_an_array_of_the_same_shape_is_not_taken_for_a_known_one():
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    unaligned[...] = X
    swapped = X.astype(X.dtype.newbyteorder())
    for x in [X, swapped, unaligned, X.astype(np.int32), X[::-1], np.ma.masked_less(X, 9)] * 2:
        assert dynreduce.sum(x) == x.sum()


def test_a_known_call_still_refuses_a_bad_out():
    memory = np.zeros(32, np.float32)
    x, out = memory[:24].reshape(X.shape), memory[24:].reshape(2, 4)
    dynreduce.sum(x, 1, out=out)
    with pytest.raises(ValueError, match="overlap"):
        dynreduce.sum(x, 1, out=memory[:8].reshape(2, 4))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        dynreduce.sum(x, 1, out=out)


@pytest.mark.parametrize("keepdims", [False, True])
def test_a_result_lies_in_the_order_that_numpy_gives_it(keepdims):
    whole = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    for order, axis in itertools.product(itertools.permutations(range(4)), (0, 2, (1, 3))):
        x = whole.transpose(order)
        ours = dynreduce.sum(x, axis, keepdims=keepdims)
        theirs = x.sum(axis, keepdims=keepdims)
        assert_array_equal(ours, theirs, strict=True)
        assert ours.squeeze().strides == theirs.squeeze().strides
    values, indices = dynreduce.max(whole.T, 1, keepdims=keepdims, indices=True)
    assert_array_equal(values, whole.T.max(1, keepdims=keepdims))
    assert_array_equal(indices, whole.T.argmax(1, keepdims=keepdims))
