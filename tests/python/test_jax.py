import numpy as np
import pytest
from libraries import counting, library_named
from numpy.testing import assert_array_equal

import dynreduce

jax = pytest.importorskip("jax", reason="JAX is not installed")
X = counting(6, 40)


@pytest.fixture(params=["jax-cpu", "jax-gpu"])
def x(request):
    return library_named(request.param).put(X)


@pytest.mark.parametrize("transform", ["jit", "grad", "vmap"])
def test_traced_arrays_are_refused(x, transform):
    with pytest.raises(TypeError, match=r"outside jax\.jit"):
        getattr(jax, transform)(lambda x: dynreduce.sum(x))(x)


def test_a_traced_function_may_reduce_a_constant(x):
    assert_array_equal(jax.jit(lambda y: y + dynreduce.sum(x, 1))(1), X.sum(1) + 1)


def test_out_is_refused(x):
    with pytest.raises(TypeError, match="immutable"):
        dynreduce.sum(x, 1, out=x[:, 0])


def test_results_have_32_bits_unless_jax_has_more(x):
    assert dynreduce.max(x, 1, indices=True)[1].dtype == np.int64
    with jax.enable_x64(False):
        where = dynreduce.max(x, 1, indices=True)[1]
        assert_array_equal(np.asarray(where), X.argmax(1).astype(np.int32), strict=True)
        with pytest.raises(TypeError, match="jax_enable_x64"):
            dynreduce.sum(x, dtype=np.float64)


@pytest.mark.parametrize("rows", [4, 1 << 18])
def test_calls_are_ordered_between_the_work_before_and_after(rows):
    library_named("jax-gpu")
    fill = jax.jit(lambda value: jax.numpy.full((rows, (1 << 28) // rows), value, np.int8))
    for value in range(1, 8):
        result = dynreduce.sum(fill(value), 1)
        assert_array_equal(result + 1, np.full(rows, value * (1 << 28) // rows + 1))


def test_a_transform_has_32_bits_unless_jax_has_more(x):
    whole = x.astype(np.int32)
    with jax.enable_x64(False):
        assert dynreduce.rms_norm(whole).dtype == np.float32
        with pytest.raises(TypeError, match=r"statistic rstd is f64.*jax_enable_x64"):
            dynreduce.rms_norm(whole, statistics=True)
