"""Softmax, norm layers, quantising, cross-entropy and expressions, with every library."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import transform_reference as reference
from numpy.testing import assert_array_equal
from transform_reference import assert_near, exact, normal

import dynreduce
from dynreduce import Operation
from dynreduce._library import _prepared

X = normal(6, 40)
WEIGHT, BIAS = normal(40, seed=1), normal(40, seed=2)
TARGET = np.array([0, 39, 7, 7, 20, 1])
# Row 0 has no element left.
WHERE = np.arange(40) < 7 * np.arange(6)[:, None]
MAPS = ["softmax", "log_softmax", "rms_norm", "layer_norm"]


def quantized(x, dtype=np.int8, largest=127):
    scale = np.abs(x).max(-1, keepdims=True) / np.float32(largest)
    return (np.rint(x / scale) if dtype == np.int8 else x / scale).astype(dtype), scale


@pytest.mark.parametrize("name", MAPS)
def test_defaults(library, name):
    x = library.put(X)
    for _ in range(2):
        result = getattr(dynreduce, name)(x)
        assert library.place_of(result) == library.place_of(x)
        assert_near(library.get(result), getattr(reference, name)(X))


@pytest.mark.parametrize("axis", [0, (0, 2), [2, -2], None, ()])
def test_any_axes(library, axis):
    x = X.reshape(6, 4, 10)
    axes = tuple(axis) if isinstance(axis, list) else axis
    y, statistics = dynreduce.softmax(library.put(x), axis, statistics=True)
    assert_near(library.get(y), reference.softmax(x, axes))
    assert list(statistics) == ["logsumexp"]
    assert_near(library.get(statistics["logsumexp"]), reference.logsumexp(x, axes))


def test_a_mask_leaves_out_whatever_it_covers(library):
    x, where = library.put(np.where(WHERE, X, np.float32("nan"))), library.put(WHERE)
    expected = np.full(X.shape, -np.inf, np.longdouble)
    expected[1:] = reference.log_softmax(np.where(WHERE, X, -np.inf)[1:])
    assert_near(library.get(dynreduce.log_softmax(x, where=where)), expected)
    assert_near(library.get(dynreduce.softmax(x, where=where)), np.exp(expected))


def test_softmax_is_nan_where_pytorchs_is(library):
    x = X.copy()
    x[0], x[1, 3], x[2, 3], x[3, 1:] = -np.inf, np.inf, np.nan, -np.inf
    y = library.get(dynreduce.softmax(library.put(x)))
    assert np.isnan(y[:3]).all()
    assert y[3].tolist() == [1] + [0] * 39


def test_weight_bias_eps_and_statistics(library):
    x, weight, bias = map(library.put, (X, WEIGHT, BIAS))
    for eps in (0, 0.5, 0.5):
        y, statistics = dynreduce.layer_norm(x, weight=weight, bias=bias, eps=eps, statistics=True)
        assert_near(library.get(y), reference.layer_norm(X, -1, WEIGHT, BIAS, eps))
        var = exact(X).var(1, keepdims=True)
        assert list(statistics) == ["mean", "rstd", "var"]
        # A mean's error is on the scale of the elements.
        assert_near(library.get(statistics["mean"]) + 4, exact(X).mean(1, keepdims=True) + 4)
        assert_near(library.get(statistics["rstd"]), (var + eps) ** -0.5)
        assert_near(library.get(statistics["var"]), var)
        y = dynreduce.rms_norm(x, weight=weight, eps=eps)
        assert_near(library.get(y), reference.rms_norm(X, -1, WEIGHT, eps))
    # These two calls differ only in the operand's name.
    assert_near(library.get(dynreduce.layer_norm(x, bias=bias)), reference.layer_norm(X, bias=BIAS))
    assert_near(
        library.get(dynreduce.layer_norm(x, weight=bias)), reference.layer_norm(X, -1, BIAS)
    )


@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        (ml_dtypes.bfloat16, None, ml_dtypes.bfloat16),
        (np.int32, None, np.float64),
        (np.float32, "float64", np.float64),
    ],
)
def test_types(library, given, dtype, expected):
    x = (4 * X).astype(given)
    result = dynreduce.rms_norm(library.put(x), dtype=dtype)
    assert_near(library.get(result), reference.rms_norm(x), expected)


@pytest.mark.parametrize(
    ("dtype", "largest"),
    [(np.int8, 127), (ml_dtypes.float8_e4m3fn, 448), (ml_dtypes.float8_e4m3fnuz, 240)],
)
def test_quantize(library, dtype, largest):
    q, scale = quantized(X, dtype, largest)
    x = X.copy()
    x[0], q[0], scale[0] = 0, 0, 1
    result = dynreduce.quantize(library.put(x), -1, dtype)
    assert_array_equal(library.get(result[0]), q, strict=True)
    assert_array_equal(library.get(result[1]), scale, strict=True)
    pair, statistics = dynreduce.quantize(library.put(x), -1, dtype, statistics=True)
    assert list(statistics) == ["scale"]
    assert statistics["scale"] is pair[1]


def test_a_quantized_nan_has_the_same_bits_everywhere(library):
    x = np.array([1, np.nan, 2, 3], np.float32)
    q, _ = dynreduce.quantize(library.put(x), -1, "float8_e5m2", reproducible=True)
    assert library.get(q).view(np.uint8).tolist() == [0x7E] * 4


def test_cross_entropy(library):
    x, target = library.put(X), library.put(TARGET)
    expected = reference.cross_entropy(X, TARGET)
    loss, statistics = dynreduce.cross_entropy(x, target, statistics=True)
    assert_near(library.get(loss), expected)
    assert_near(library.get(statistics["logsumexp"]), reference.logsumexp(X, 1)[:, 0])
    expected[TARGET == 7] = 0
    assert_near(library.get(dynreduce.cross_entropy(x, target, ignore_index=7)), expected)
    ignored = library.put(np.where(TARGET == 7, -100, TARGET))
    assert_near(library.get(dynreduce.cross_entropy(x, ignored)), expected)
    target = np.arange(40) % 6
    loss = dynreduce.cross_entropy(x, library.put(target), 0)
    assert_near(library.get(loss), reference.cross_entropy(X, target, 0))


@pytest.mark.needs_compiler
def test_an_expression_with_everything(library):
    x, y, where = map(library.put, (X, WEIGHT, WHERE))
    for number, (gain, threshold) in enumerate([(2.0, 0.5), (-0.5, 0.0), (4.0, -1.0)]):
        above = Operation("sum", expression="x > t", parameters={"t": threshold})
        call = {"results": {"top": "max", "n": above}, "inputs": {"y": y}, "where": where}
        call["parameters"] = {"gain": gain}
        plans = _prepared.cache_info().misses
        result, statistics = dynreduce.transform(
            x, "(x - top) * gain + n + y", **call, statistics=True
        )
        alone = dynreduce.transform(x, "(x - top) * gain + n + y", **call)
        assert number == 0 or _prepared.cache_info().misses == plans
        top = X.max(1, keepdims=True, where=WHERE, initial=-np.inf)
        n = (threshold < X).sum(1, np.float32, keepdims=True, where=WHERE)
        assert_near(library.get(result), np.where(WHERE, (exact(X) - top) * gain + n + WEIGHT, 0))
        assert_array_equal(library.get(alone), library.get(result))
        assert list(statistics) == ["top", "n"]
        assert_array_equal(library.get(statistics["top"]), top, strict=True)
        assert_array_equal(library.get(statistics["n"]), n, strict=True)


@pytest.mark.needs_compiler
def test_whole_parameters_stay_exact_beside_integers(library):
    x = np.arange(240).reshape(6, 40) + 2**60
    call = {"results": {"low": "min"}, "parameters": {"base": 2**62 + 1}}
    result = dynreduce.transform(library.put(x), "x - low + base", **call)
    assert_array_equal(library.get(result), x - x[:, :1] + (2**62 + 1), strict=True)
    with pytest.raises(ValueError, match=r"would be rounded.*integer or bool dtype"):
        dynreduce.transform(library.put(x), "x - low + base", **call, dtype="float64")


def test_a_row_has_the_same_bits_alone_and_on_any_device(library):
    alone = dynreduce.rms_norm(X[2], reproducible=True)
    assert_array_equal(library.get(dynreduce.rms_norm(library.put(X), reproducible=True))[2], alone)


def test_no_elements(library):
    assert dynreduce.softmax(library.put(X[:0])).shape == (0, 40)
    y, statistics = dynreduce.softmax(library.put(X[:, :0]), statistics=True)
    assert y.shape == (6, 0)
    assert library.get(statistics["logsumexp"]).tolist() == [[-np.inf]] * 6


def test_out_and_in_place(mutable_library):
    put, get = mutable_library.put, mutable_library.get
    for _ in range(2):
        x, out = put(X), put(np.zeros((6, 50), np.float32))[:, :40]
        assert dynreduce.softmax(x, out=out) is out
        assert_near(get(out), reference.softmax(X))
        y, statistics = dynreduce.softmax(x, out=x, statistics=True)
        assert y is x
        assert_near(get(x), reference.softmax(X))
        assert_near(get(statistics["logsumexp"]), reference.logsumexp(X, 1))
    with pytest.raises(ValueError, match=r"overlaps.*or to be the input itself"):
        dynreduce.softmax(x[1:], out=x[:-1])
    with pytest.raises(ValueError, match=r"overlaps.*weight"):
        dynreduce.rms_norm(x, weight=x[0], out=x)


def test_out_of_quantize_is_q_or_a_pair(mutable_library):
    put, get = mutable_library.put, mutable_library.get
    expected = quantized(X)
    for is_pair in 2 * (False, True):
        q, scale = put(np.zeros(X.shape, np.int8)), put(np.zeros((6, 2), np.float32))[:, :1]
        result = dynreduce.quantize(put(X), 1, "int8", out=(q, scale) if is_pair else q)
        assert result[0] is q
        assert (result[1] is scale) == is_pair
        assert_array_equal(get(q), expected[0])
        assert_array_equal(get(result[1]), expected[1])


def test_out_of_cross_entropy(mutable_library):
    put, get = mutable_library.put, mutable_library.get
    x, target = X.reshape(2, 3, 40), TARGET.reshape(2, 3)
    out = put(np.zeros((3, 2), np.float32)).T
    loss, statistics = dynreduce.cross_entropy(put(x), put(target), out=out, statistics=True)
    assert loss is out
    assert_near(get(out), reference.cross_entropy(x, target))
    assert_near(get(statistics["logsumexp"]), reference.logsumexp(x, 2)[..., 0])
    out = put(np.zeros((2, 6), np.float32))[:, ::2]
    assert_near(get(dynreduce.cross_entropy(put(x), put(target), out=out)), exact(get(loss)))
    with pytest.raises(ValueError, match="with statistics=True it must have no gaps"):
        dynreduce.cross_entropy(put(x), put(target), out=out, statistics=True)


def test_the_result_keeps_the_order_of_axes_in_memory(mutable_library):
    def strides(array):
        return array.stride() if hasattr(array, "stride") else array.strides

    for shape, order in itertools.product(
        [(6, 4, 10), (6, 1, 40)], itertools.permutations(range(3))
    ):
        x = mutable_library.put(X.reshape(shape))
        x = x.permute(order) if hasattr(x, "permute") else x.transpose(order)
        result = dynreduce.softmax(x, order.index(2))
        for length, own, given in zip(x.shape, strides(result), strides(x), strict=True):
            assert length == 1 or own == given
        expected = reference.softmax(X.reshape(shape)).transpose(order)
        assert_near(mutable_library.get(result), expected)


@pytest.mark.needs_compiler
def test_other_layouts_give_dense_results_in_the_order_of_their_strides():
    sliced = X[::-2, :20].T
    assert dynreduce.softmax(sliced, 0).flags.f_contiguous
    assert_near(dynreduce.softmax(sliced, 0), reference.softmax(sliced, 0))
    assert dynreduce.softmax(np.broadcast_to(X[0], X.shape)).flags.c_contiguous
    widened = dynreduce.transform(X[0], "x * w", results={"n": "sum"}, inputs={"w": X})
    assert widened.flags.c_contiguous
    assert_array_equal(widened, X[0] * X)
    with pytest.raises(ValueError, match=r"shape \[40\] to \[6, 40\]"):
        dynreduce.rms_norm(X[0], weight=X)


def test_what_numpy_can_make_an_array_of():
    assert dynreduce.softmax([[3.0, 3.0]]).tolist() == [[0.5, 0.5]]
    assert repr(dynreduce.softmax(3.0)) == "np.float64(1.0)"
    assert_near(dynreduce.cross_entropy(X, TARGET.tolist()), reference.cross_entropy(X, TARGET))
    loss = dynreduce.cross_entropy(X[1], 39)
    assert type(loss) is np.float32
    assert_near(np.array([loss]), reference.cross_entropy(X[1:2], [39]))
    assert_near(dynreduce.rms_norm(X, weight=2), reference.rms_norm(X, weight=2))


def test_byte_swapped_arrays():
    x = X.astype(X.dtype.newbyteorder())
    assert dynreduce.softmax(x.T, 0).flags.f_contiguous
    q = np.zeros(X.shape, np.int8)
    assert_array_equal(dynreduce.quantize(x, 1, "int8", out=q)[1], quantized(X)[1])
    assert_array_equal(q, quantized(X)[0])
    y, statistics = dynreduce.softmax(x, out=x, statistics=True)
    assert y is x
    assert_near(x.astype(np.float32), reference.softmax(X))
    assert_near(statistics["logsumexp"], reference.logsumexp(X, 1))
    with pytest.raises(ValueError, match="out overlaps x; it needs memory of its own, or to be x"):
        dynreduce.softmax(x[1:], out=x[:-1])


def test_a_masked_array_gives_a_masked_result():
    x = np.ma.array(X.copy(), mask=~WHERE)
    expected = dynreduce.softmax(X, where=WHERE)
    y, statistics = dynreduce.softmax(x, statistics=True)
    assert_array_equal(y.mask, ~WHERE)
    assert not np.shares_memory(y.mask, x.mask)
    assert_array_equal(y.data, expected)
    assert statistics["logsumexp"].mask[:, 0].tolist() == [True] + [False] * 5
    even = np.arange(40) % 2 == 0
    y = dynreduce.softmax(x, where=even)
    assert_array_equal(y.mask, ~WHERE)
    assert_array_equal(y.data, dynreduce.softmax(X, where=WHERE & even))
    out = np.ma.masked_all(X.shape, np.float32)
    assert not dynreduce.softmax(X, out=out).mask.any()
    assert dynreduce.softmax(x, out=x) is x
    assert_array_equal(x.mask, ~WHERE)
    assert_array_equal(x.data, expected)


@pytest.mark.parametrize("name", [name for name, *_ in dynreduce._native.functions])
def test_dim_gets_our_name_for_it(name):
    arguments = {"cross_entropy": (X, TARGET), "transform": (X, "x")}.get(name, (X,))
    options = {"results": {"m": "max"}} if name == "transform" else {}
    with pytest.raises(TypeError, match=rf"^{name}\(\) .* 'dim'; dynreduce calls it axis$"):
        getattr(dynreduce, name)(*arguments, **options, dim=1)


def own(x=X, **options):
    return dynreduce.transform(x, "x - m", **{"results": {"m": "max"}, **options})


MASKED = np.ma.array(X, mask=WHERE)
Q = np.zeros(X.shape, np.int8)
FAULTS = [
    (lambda: dynreduce.quantize(X, 1), TypeError, "needs an axis and a dtype"),
    (lambda: dynreduce.softmax(X, keepdim=True), TypeError, "argument 'keepdim'$"),
    (lambda: dynreduce.rms_norm(X, weights=X), TypeError, "dynreduce calls it weight$"),
    (lambda: dynreduce.softmax(X, 2), ValueError, "axis 2 is out of range"),
    (lambda: dynreduce.softmax(X, 1.0), TypeError, "axis is 1.0"),
    (lambda: dynreduce.softmax(X, where=X), ValueError, "mask has elements of f32"),
    (lambda: dynreduce.softmax(MASKED, where=X), ValueError, "mask has elements of f32"),
    (lambda: dynreduce.softmax(X, dtype="int32"), ValueError, "softmax cannot give i32"),
    (lambda: dynreduce.softmax(X, statistics="yes"), TypeError, "statistics is 'yes'"),
    (lambda: dynreduce.softmax(X, out=X[0].copy()), ValueError, r"out has shape \(40,\)"),
    (lambda: dynreduce.softmax(X, out=(X, X)), TypeError, "out is a tuple"),
    (lambda: dynreduce.softmax(X, dtype="f16", out=X + 0), TypeError, "they must agree"),
    (lambda: dynreduce.rms_norm(X, eps=-1), ValueError, "eps is -1; it must be 0, or"),
    (lambda: dynreduce.rms_norm(X, eps=None), TypeError, "eps is None; it must be a number"),
    (lambda: dynreduce.rms_norm(X, weight=X[:, 0]), ValueError, r"broadcast.*'weight' \[6\]"),
    (lambda: dynreduce.layer_norm(X, bias="b"), TypeError, "^bias is a str"),
    (lambda: dynreduce.layer_norm(MASKED), TypeError, "^x is a .*layer_norm takes no mask"),
    (lambda: dynreduce.rms_norm(X, weight=MASKED), TypeError, "^weight is a .*takes no mask"),
    (lambda: dynreduce.quantize(X, 1, "uint8"), ValueError, "cannot give u8; choose one of int8"),
    (lambda: dynreduce.quantize(X, 1, None), ValueError, "cannot give None"),
    (lambda: dynreduce.quantize(X, 1, "int8", out=[Q]), ValueError, "needs 2: q and scale"),
    (lambda: dynreduce.quantize(X, 1, "int8", out=(Q, Q)), TypeError, "scale is i8; it must be"),
    (lambda: dynreduce.cross_entropy(X, TARGET + 1), ValueError, r"target at \[1\] is 40"),
    (lambda: dynreduce.cross_entropy(X, TARGET[1:]), ValueError, r"shape \[5\]; it must be \[6\]"),
    (lambda: dynreduce.cross_entropy(X, X), ValueError, "must be of an integer type"),
    (lambda: dynreduce.cross_entropy(X, None), TypeError, "^target is a NoneType"),
    (lambda: dynreduce.cross_entropy(X, 0, None), ValueError, "is given 2 axes; it takes one"),
    (lambda: dynreduce.cross_entropy(X, TARGET, ignore_index=-100.0), TypeError, "an integer"),
    (lambda: dynreduce.cross_entropy(X, TARGET, ignore_index=2**63), ValueError, "fit int64"),
    (lambda: own(results="max"), TypeError, "results is 'max'; it must map names"),
    (lambda: own(results={}), ValueError, "results is empty"),
    (lambda: own(results={"a b": "max"}), ValueError, "'a b' cannot name a result"),
    (lambda: own(results={"m": max}), TypeError, r"results\['m'\] is <built-in"),
    (lambda: own(results={"m": "median"}), ValueError, "median"),
    (lambda: own(results={f"m{i}": "max" for i in range(9)}), ValueError, "9 operations"),
    (lambda: own(parameters={"m": 1}), ValueError, "'m' is repeated"),
    (lambda: own(parameters={"p": X}), TypeError, "the parameter p is"),
]


@pytest.mark.parametrize(("call", "kind", "message"), FAULTS)
def test_faults_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
