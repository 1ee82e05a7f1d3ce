"""The arguments and results of a call, in every library."""

import ctypes
import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_array_equal

import dynreduce

X = counting(6, 40)


def test_each_operation_is_a_function():
    with pytest.raises(ValueError, match="choose one of") as refusal:
        dynreduce.reduce(X, "median")
    names = str(refusal.value).partition("choose one of ")[2].split(", ")
    transforms = [name for name, *_ in dynreduce._native.functions]
    assert (
        sorted([*names, *transforms, "distributed", "dot", "reduce", "warm", "Operation"])
        == dynreduce.__all__
    )
    for name in names:
        function = getattr(dynreduce, name)
        assert pickle.loads(pickle.dumps(function)) is function
    assert_array_equal(dynreduce.sum(X, axis=1), X.sum(1))


def test_several_operations_give_a_tuple(library):
    x = library.put(X)
    (top, where), total = dynreduce.reduce(
        x, ("max", "sum"), 1, indices=True, dtype=(None, "float64")
    )
    assert_array_equal(library.get(top), X.max(1), strict=True)
    assert_array_equal(library.get(where), X.argmax(1), strict=True)
    assert_array_equal(library.get(total), X.sum(1, dtype=np.float64), strict=True)
    (alone,) = dynreduce.reduce(x, ["sum"], [-1])
    assert_array_equal(library.get(alone), X.sum(1))


def test_a_split_reduction_gets_a_workspace(library):
    x = counting(1 << 23)
    assert library.get(dynreduce.sum(library.put(x))) == x.sum(dtype=np.float64)


def test_results_share_no_memory(library):
    first, second = (dynreduce.sum(library.put(X * scale)) for scale in (1, 2))
    assert (library.get(first), library.get(second)) == (X.sum(), 2 * X.sum())


def test_nan_is_omitted_on_request(library):
    x = np.where(X > 40, np.nan, X)
    assert_array_equal(library.get(dynreduce.sum(library.put(x), 1, nan="omit")), np.nansum(x, 1))


def test_reproducible_bits_depend_on_the_values_alone(library):
    random = np.random.default_rng(1)
    x = (random.normal(size=(3, 500)) * 10 ** random.uniform(-6, 6, (3, 500))).astype(np.float32)
    shuffled = library.put(random.permuted(x, axis=1))
    result = library.get(dynreduce.sum(shuffled, 1, reproducible=True))
    assert result.tobytes() == dynreduce.sum(x, 1, reproducible=True).tobytes()


@pytest.mark.parametrize("dtype", [np.float64, np.dtype("<f8"), float, "float64", "f64"])
def test_f64_results_are_accumulated_in_f64(dtype):
    x = np.zeros((6, 40), np.float32)
    x[:, :2] = 2**30, 1
    assert_array_equal(dynreduce.sum(x, 1, dtype=dtype), np.full(6, 2.0**30 + 1), strict=True)


@pytest.mark.filterwarnings("error")
def test_a_narrow_numpy_scalar_may_be_the_correction():
    assert dynreduce.var(np.array([1, 3], np.float32), correction=np.float16(1)) == 2


@pytest.mark.parametrize(
    ("name", "wide", "narrow"), [("i8", "int64", "int8"), ("u8", "uint64", "uint8")]
)
def test_a_type_name_with_two_readings_is_refused(name, wide, narrow):
    x = np.arange(200)
    for call in (
        lambda: dynreduce.sum(x, dtype=name),
        lambda: dynreduce.reduce(x, ["sum", "max"], dtype=[None, name]),
        lambda: dynreduce.Operation(expression="x", value_type=name),
    ):
        with pytest.raises(ValueError, match=f"ambiguous; choose '{wide}'.* or '{narrow}'"):
            call()
    assert dynreduce.sum(x, dtype=np.dtype(name)) == 19900
    # Arguments with a list are rewritten for the cache of plans, and must still be understood.
    assert dynreduce.sum(x, [0], dtype=narrow) == np.iinfo(narrow).max


@pytest.mark.parametrize(
    ("theirs", "ours"), [("dim", "axis"), ("keepdim", "keepdims"), ("ddof", "correction")]
)
def test_another_librarys_keyword_gets_our_name_for_it(theirs, ours):
    transforms = {name for name, *_ in dynreduce._native.functions}
    for name in {*dynreduce.__all__} - {"distributed", "warm", "Operation", *transforms}:
        if name[0] != "_":
            arguments = {"reduce": (X, "var"), "dot": (X, X)}.get(name, (X,))
            with pytest.raises(TypeError, match=rf"^{name}\(\) .* '{theirs}'; .* {ours}$"):
                getattr(dynreduce, name)(*arguments, **{theirs: 1})


def test_out_may_be_strided_and_chooses_the_types(mutable_library):
    library = mutable_library
    values, where = library.put(np.zeros((6, 3))), library.put(np.zeros((6, 1), np.int32))
    out = (values[:, 1:2], where)
    result = dynreduce.max(library.put(X), 1, keepdims=True, indices=True, out=out)
    assert result[0] is out[0]
    assert result[1] is out[1]
    assert_array_equal(library.get(values), np.outer(X.max(1), [0, 1, 0]))
    assert_array_equal(library.get(where), X.argmax(1, keepdims=True))


def test_out_may_not_overlap_the_input(mutable_library):
    x = mutable_library.put(X)
    with pytest.raises(ValueError, match="overlaps the input"):
        dynreduce.sum(x, 1, out=x[:, 0])
    assert_array_equal(mutable_library.get(x), X)


def test_complex_numbers_are_refused(library):
    with pytest.raises(TypeError, match=r"complex64.*float16, bfloat16"):
        dynreduce.sum(library.put(X.astype(np.complex64)))


def test_a_read_only_view_is_not_copied():
    x = counting(1024, 4096)[::2]
    x.flags.writeable = False
    dynreduce.sum(x, 1)
    tracemalloc.start()
    result = dynreduce.sum(x, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100
    assert_array_equal(result, x.sum(1))


def test_numpy_scalars_and_files_are_arrays(tmp_path):
    assert dynreduce.sum(np.float32(3)) == 3
    np.save(tmp_path / "x.npy", X)
    assert_array_equal(dynreduce.sum(np.load(tmp_path / "x.npy", mmap_mode="r"), 1), X.sum(1))


def test_another_librarys_cpu_array_gives_numpy_results():
    class OldStyle:
        def __dlpack__(self, stream=None):
            return X.__dlpack__()

    assert_array_equal(dynreduce.sum(OldStyle(), 1), X.sum(1), strict=True)


def test_a_negative_stride_that_was_divided_as_unsigned_keeps_its_sign():
    class LikeCuPy:
        def __dlpack__(self, stream=None):
            capsule = X[0, ::-1].__dlpack__()
            address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            strides = ctypes.POINTER(ctypes.c_int64).from_address(tensor + 32)
            assert strides[0] == -1
            strides[0] = (2**64 - 4) // 4
            return capsule

    assert dynreduce.max(LikeCuPy(), indices=True)[1] == X[0, ::-1].argmax()


def empty(*shape, dtype=np.float32):
    return np.empty(shape, dtype)


BAD_ARGUMENTS = [
    (TypeError, "x is a set; it must be an array", {"x": {1, 2}}),
    (TypeError, "x is a str; it must be an array", {"x": "12"}),
    (TypeError, r"x\[1\]\[0\] is a NoneType", {"x": [[1], [None]]}),
    (ValueError, "x is a list of arrays, and takes no axis.*stack", {"x": list(X)}),
    (TypeError, "complex128", {"x": [[1j]]}),
    (ValueError, "the items of x differ in shape.*each=True", {"x": [[1], [2, 3]]}),
    (ValueError, "neither int64 nor uint64", {"x": [[2**63 + 1, -1]]}),
    (ValueError, "neither int64 nor uint64", {"x": [[2**64]]}),
    (TypeError, "float8_e4m3b11fnuz", {"x": X.astype(ml_dtypes.float8_e4m3b11fnuz)}),
    (TypeError, "object", {"x": X.astype(object)}),
    (ValueError, "33 axes; at most 32", {"x": empty(*[1] * 33)}),
    (ValueError, "has no index", {"x": empty(6, 0), "op": "argmax"}),
    (ValueError, "'max'.*'absmax'", {"op": "amax"}),
    (TypeError, "op is 0; it must be a name", {"op": 0}),
    (ValueError, "0 operations", {"op": ()}),
    (ValueError, "9 operations", {"op": ("sum",) * 9}),
    (ValueError, "axis 2 is out of range", {"axis": 2}),
    (ValueError, "out of range", {"axis": 2**70}),
    (ValueError, "axis 1 is repeated", {"axis": (1, -1)}),
    (TypeError, "axis is 1.0", {"axis": 1.0}),
    (TypeError, r"axis is \(True,\)", {"axis": (True,)}),
    (TypeError, "unexpected keyword argument 'colour'$", {"colour": 1}),
    (TypeError, "keepdims is 'no'", {"keepdims": "no"}),
    (TypeError, "type 'f4' is not supported", {"dtype": "f4"}),
    (TypeError, "complex.* is not supported", {"dtype": complex}),
    (ValueError, "input type only", {"dtype": ml_dtypes.float8_e5m2}),
    (ValueError, "dtype has 1 items; it needs 2", {"op": ("min", "max"), "dtype": ("f32",)}),
    (ValueError, "nan is 'skip'; choose 'propagate' or 'omit'", {"nan": "skip"}),
    (ValueError, r"ties is \[\]", {"ties": []}),
    (TypeError, "correction is '1'", {"correction": "1"}),
    (ValueError, "must be finite", {"correction": float("nan")}),
    (ValueError, "must be finite", {"correction": 10**400}),
    (ValueError, "sum returns no indices", {"indices": True}),
    (ValueError, "no reproducible mode", {"op": "prod", "reproducible": True}),
    (TypeError, "out is a list.*numpy.ndarray", {"out": [0] * 6}),
    (ValueError, r"shape \(5,\); the result has shape \(6,\)", {"out": empty(5)}),
    (ValueError, "read-only", {"out": np.broadcast_to(empty(6), 6)}),
    (TypeError, "dtype is f64 but out is f32", {"out": empty(6), "dtype": float}),
    (TypeError, "values and indices", {"op": "max", "indices": True, "out": empty(6)}),
    (ValueError, "i64 or i32", {"op": "max", "indices": True, "out": (empty(6), empty(6))}),
    (ValueError, "need the same", {"op": ("min", "max"), "out": (empty(6), empty(12)[::2])}),
]


@pytest.mark.parametrize(("error", "message", "changes"), BAD_ARGUMENTS)
def test_bad_arguments_are_named(error, message, changes):
    good = {"x": X, "op": "sum", "axis": 1}
    dynreduce.reduce(**good)
    with pytest.raises(error, match=message):
        dynreduce.reduce(**(good | changes))
