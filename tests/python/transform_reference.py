"""The transforms in NumPy's longdouble, and how near a result must come."""

import ml_dtypes
import numpy as np


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def exact(x):
    return np.asarray(x).astype(np.float64).astype(np.longdouble)


def logsumexp(x, axis):
    return np.log(np.exp(exact(x)).sum(axis, keepdims=True))


def log_softmax(x, axis=-1):
    return exact(x) - logsumexp(x, axis)


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def rms_norm(x, axis=-1, weight=1, eps=1e-6):
    return exact(x) / np.sqrt((exact(x) ** 2).mean(axis, keepdims=True) + eps) * exact(weight)


def layer_norm(x, axis=-1, weight=1, bias=0, eps=1e-5):
    return rms_norm(exact(x) - exact(x).mean(axis, keepdims=True), axis, weight, eps) + exact(bias)


def cross_entropy(x, target, axis=-1):
    return -np.take_along_axis(log_softmax(x, axis), np.expand_dims(target, axis), axis).squeeze(
        axis
    )


def assert_near(result, expected, dtype=np.float32):
    """Within one rounding to the type, and 16 in the arithmetic of terms as large as a result."""
    assert (result.dtype, result.shape) == (dtype, expected.shape)
    arithmetic = np.finfo(np.float64 if dtype == np.float64 else np.float32).eps / 2
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        exact(result),
        expected,
        rtol=float(ml_dtypes.finfo(dtype).eps) / 2,
        atol=16 * arithmetic * largest,
    )
