"""What the tests of several ranks share, whether those are on the CPU or a GPU."""

import numpy as np
from world import NUMPYS, bits_of, mapped, split

import dynreduce

REPRODUCIBLE = ("sum", "mean", "norm1", "norm2", "sumsq", "min", "max", "absmax")
REPRODUCIBLE += ("argmin", "argmax", "all", "any", "count_nonzero", "count", "rms")
OPERATIONS = (*REPRODUCIBLE, "prod", "prod_nonzero", "logsum", "logsumexp", "var", "std")

P_NORM = """
struct Reduction {
  using State = Real;
  static State identity() { return 0; }
  static State add(State sum, Value x, Parameters given) { return sum + pow(abs(x), given.p); }
  static State merge(State a, State b) { return a + b; }
  static Real finish(State sum, Parameters given) { return pow(sum, 1 / given.p); }
};
"""


def tame(*shape):
    """Near 1, so that products stay finite. Extremes repeat, and only one row has a zero."""
    random = np.random.default_rng(1)
    x = (random.integers(56, 73, shape) / 64).astype(np.float32)
    x[random.random(shape) < 0.1] *= -1
    x[0, -1] = 0
    return x


def wild(*shape, dtype=np.float32):
    """A plain sum of these has other bits in another order."""
    random = np.random.default_rng(2)
    return (random.normal(size=shape) * 10 ** random.uniform(-6, 6, shape)).astype(dtype)


def random_lengths(random, total, ranks):
    return np.diff([0, *np.sort(random.integers(0, total + 1, ranks - 1)), total])


def assert_close(result, expected):
    if isinstance(expected, tuple):
        assert isinstance(result, tuple)
        for pair in zip(result, expected, strict=True):
            assert_close(*pair)
    elif expected.dtype.kind in "iub":
        np.testing.assert_array_equal(result, expected, strict=True)
    else:
        assert result.dtype == expected.dtype
        wide = mapped(lambda array: array.astype(np.float64), (result, expected), NUMPYS)
        tolerance = {2: 2**-7, 4: 1e-5, 8: 1e-13}[expected.itemsize]
        np.testing.assert_allclose(*wide, rtol=tolerance, strict=True)


def check_whole(world, group, whole, lengths, op, axis=None, shard_axis=0, changes=None, **options):
    """Compares with dynreduce.reduce on the whole; in reproducible mode, bit for bit."""
    expected = dynreduce.reduce(whole, op, axis, **options)
    if changes is not None:
        options["changes"] = changes
    pieces = split(whole, lengths, shard_axis)
    result = world.reduce(group, pieces, op, axis, shard_axis=shard_axis, **options)
    if options.get("reproducible"):
        assert bits_of(result) == bits_of(expected)
    assert_close(result, expected)


def assert_all_raise(errors, kind, *parts):
    for error in errors:
        assert type(error) is kind, errors
        assert str(error) == str(errors[0])
    for part in parts:
        assert part in str(errors[0])
