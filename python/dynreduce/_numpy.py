"""NumPy, which also serves lists of numbers and the CPU arrays of libraries that we do not know."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native
from ._array_like import array_of, is_array, refuse_subclass
from ._layout import Layout, Order, packed_strides
from ._library import (
    REMEMBERED_PLANS,
    Call,
    Library,
    arrays_in,
    name_of,
    refusal,
    stranger,
    stranger_in_list,
)
from ._masked import MaskedCall, Pass, has_masked
from ._masked_transform import transform_masked
from ._masks import has_joined_mask, with_whole_mask
from ._numpy_memory import copy_elements, regions_of
from ._operands import Operand, Operands
from ._operation import Operation
from ._overlap import labelled_outs, refuse_overlap
from ._request import Arguments, NamedArguments, has_plain_axis, key_of, request_of_key
from ._tiles import reduce_in_tiles
from ._types import FROM_ML_DTYPES, SHORT_NAMES, numpy_type
from ._weak_numbers import is_weak, weakened

DLPACK_VERSION = (1, 1)
_OTHER_LIBRARIES = ("torch", "cupy", "jax", "jaxlib")
# NumPy's own refuse the axis 0 or -1 of an array of no axes, which its other reductions take.
_STRICT_ABOUT_AXES = {"mean", "var", "std", "norm1", "norm2"}
# In reproducible mode these have no partial states, by which tiles could be merged.
_NO_REPRODUCIBLE_STATES = {"var", "std", "logsumexp"}


def exportable(array: Any) -> tuple[Any, str | None]:
    """DLPack gets the types of ml_dtypes from NumPy and CuPy only as integers with a label."""
    if array.dtype.isbuiltin == 2 and array.dtype.isnative:
        dtype = SHORT_NAMES.get(array.dtype.name)
        if dtype in FROM_ML_DTYPES:
            return array.view(f"u{array.itemsize}"), dtype
    return array, None


def _needs_copy(array: Any) -> bool:
    """Kernels take only aligned elements in the machine's byte order."""
    if array.flags.aligned and array.dtype.isnative:
        return False
    return array.dtype.name in SHORT_NAMES


def _empty_native(array: Any) -> Any:
    return np.empty(array.shape, numpy_type(SHORT_NAMES[array.dtype.name]))


def _native_copy(array: Any) -> Any:
    # A broadcast axis stays one, or the copy could be far larger than the array's memory.
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    copy = np.empty_like(distinct, numpy_type(SHORT_NAMES[array.dtype.name]))
    copy_elements(copy, distinct)
    return np.broadcast_to(copy, array.shape)


class NumPy(Library):
    array_type = np.ndarray
    has_scalars = True
    keeps_order = True

    def view(self, array: Any) -> _native.View:
        array, dtype = exportable(array)
        return _native.View(array.__dlpack__(max_version=DLPACK_VERSION), dtype)

    def view_of(self, name: str, array: Any) -> _native.View:
        """Of a copy, if kernels cannot read the array where it lies."""
        if isinstance(array, _native.View):
            return array
        try:
            return self.view(_native_copy(array) if _needs_copy(array) else array)
        except BufferError as error:
            raise TypeError(
                f"{name} has elements of type {array.dtype}; convert it with astype to one of "
                f"{', '.join(SHORT_NAMES)}"
            ) from error

    def layout_of_out(self, array: Any) -> Layout:
        if type(array) is not np.ndarray:
            refuse_subclass("out", array)
        # That of the array which stands in for it. A read-only one is refused as it is.
        if _needs_copy(array) and array.flags.writeable:
            array = _empty_native(array)
        return super().layout_of_out(array)

    def allocator(
        self, beside: Layout, shape: tuple[int, ...], dtype: str, order: Order = ()
    ) -> Callable[[], Any]:
        element = numpy_type(dtype)
        if not order:
            return functools.partial(np.empty, shape, element)
        strides = [element.itemsize * stride for stride in packed_strides(shape, order)]
        new_array: Callable[..., Any] = np.ndarray
        return functools.partial(new_array, shape, element, None, 0, tuple(strides))

    def converted(self, array: Any, dtype: str) -> Any:
        return array.astype(numpy_type(dtype))

    def view_in_list(self, name: str, array: Any) -> _native.View:
        if _is_of_other_library(array):
            raise stranger_in_list(name, array, np.ndarray)
        return self.view_of(name, _plain(name, array))

    def takes_axis_of_scalar(self, arguments: Arguments) -> bool:
        request = request_of_key(key_of(arguments))
        return (
            request.axes in ((0,), (-1,))
            and hasattr(NamedArguments(*arguments).axis, "__index__")
            and _STRICT_ABOUT_AXES.isdisjoint(request.operations)
        )

    def remember(
        self, x: Any, arguments: Arguments, out: Any, operands: Operands, call: Call
    ) -> None:
        arrays = [x, *(each.array for each in operands), *([] if out is None else [out])]
        if _REPEATS and {*map(type, arrays)} == {np.ndarray} and has_plain_axis(arguments):
            is_nested = call.nested is not None and not call.gives_scalar
            _REPEATS[is_nested].remember(x, arguments, out, operands, call)

    def reduce(self, x: Any, arguments: Arguments, out: Any, operands: Operands = ()) -> Any:
        if (
            type(x) is np.ndarray
            and not operands
            and (
                out is None
                or (type(out) is np.ndarray and not _needs_copy(x) and not _needs_copy(out))
            )
        ):
            return Library.reduce(self, x, arguments, out)
        x, operands = usable_arrays(x, operands)
        request = request_of_key(key_of(arguments))
        outs = [] if out is None else self.arrays_of(request, out)
        arrays = [("x", x), *((each.label, each.array) for each in operands)]
        inputs = [(label, array) for label, array in arrays if isinstance(array, np.ndarray)]
        transforms = request.transform is not None
        if has_masked(x, operands, outs):
            if transforms:
                return transform_masked(self, x, arguments, outs, operands)
            masked = MaskedCall(x, arguments, outs, operands)
            return masked.result([self._reduce_pass(each) for each in masked.passes])
        if not outs or not any(_needs_copy(array) for _, array in inputs + labelled_outs(outs)):
            return Library.reduce(self, x, arguments, out, operands)
        # All get a stand-in, since the operations of one call need the same strides.
        stand_ins = [
            np.empty(array.shape, numpy_type(self.layout_of_out(array)[2])) for array in outs
        ]
        refuse_overlap(regions_of(labelled_outs(outs)), regions_of(inputs), transforms)
        result = Library.reduce(self, x, arguments, request.as_out(stand_ins), operands)
        for array, stand_in in zip(outs, stand_ins, strict=True):
            copy_elements(array, stand_in)
        return request.nested(outs + arrays_in(result)[len(outs) :])

    def reduce_list(
        self, x: Sequence[Any], arguments: Arguments, out: Any, operands: Operands
    ) -> Any:
        if out is not None:
            for array in self.arrays_of(request_of_key(key_of(arguments)), out):
                refuse_subclass("out", array)
        return super().reduce_list(x, arguments, out, operands)

    def _reduce_pass(self, call: Pass) -> Any:
        x, arguments, out, operands = call
        if not has_joined_mask(operands):
            return self.reduce(x, arguments, out, operands)
        request = request_of_key(key_of(arguments))
        if request.reproducible and not _NO_REPRODUCIBLE_STATES.isdisjoint(request.operations):
            return self.reduce(x, arguments, out, with_whole_mask(operands))
        return reduce_in_tiles(self, x, arguments, out, operands)


NUMPY = NumPy()

# Calls that are repeated in native code. The first kind runs no Python at all, so it need not be
# hidden from torch.compile. The second arranges its results in Python.
try:
    _REPEATS = [_native.Repeats.for_numpy(REMEMBERED_PLANS, Operation) for _ in range(2)]
except BufferError:
    _REPEATS = []
repeat_plain, repeat_nested = [each.run for each in _REPEATS] or [lambda *_: None] * 2


def usable_arrays(x: Any, operands: Operands) -> tuple[Any, Operands]:
    """x and the operands, as ndarrays, which may be masked, or views of other libraries' arrays."""
    for operand in operands:
        if _is_of_other_library(operand.array):
            x = _usable("x", x)
            shape = x.layout.lengths if isinstance(x, _native.View) else x.shape
            raise stranger(operand, np.ndarray, shape)
    positions = [_usable_positions(each) for each in operands if each.is_positions]
    operands = tuple([each for each in operands if not each.is_positions])
    given = [("x", x), *[(each.label, each.array) for each in operands]]
    # A target counts classes, so it stays an integer beside floats.
    targets = [each.label for each in operands if each.is_target]
    strong = {
        label: _usable(label, array)
        for label, array in given
        if not is_weak(array) or label in targets
    }
    x, *others = [
        strong[label] if label in strong else _usable(label, weakened(array, strong.values()))
        for label, array in given
    ]
    return x, (*map(Operand.holding, operands, others), *positions)


def _is_of_other_library(array: Any) -> bool:
    return type(array).__module__.partition(".")[0] in _OTHER_LIBRARIES


def _usable_positions(operand: Operand) -> Operand:
    # NumPy would take an empty list for one of floats.
    is_empty_list = isinstance(operand.array, Sequence) and not operand.array
    return operand.holding(
        np.empty(0, np.int64) if is_empty_list else _plain(operand.label, operand.array)
    )


def _plain(name: str, given: Any) -> Any:
    """An ndarray with no mask."""
    if type(given) is np.ndarray:
        return given
    is_exported = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
    if is_exported and isinstance(_exported(name, given), _native.View):
        return np.from_dlpack(given)
    return array_of(name, given)


def _usable(name: str, given: Any) -> Any:
    if type(given) is np.ndarray or isinstance(given, _native.View):
        return given
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        given = _exported(name, given)
    return given if isinstance(given, _native.View) else array_of(name, given, keeps_mask=True)


def _exported(name: str, x: Any) -> Any:
    """A view of another library's array, or the array itself if only its __array__ can serve."""
    try:
        try:
            view = _native.View(x.__dlpack__(max_version=DLPACK_VERSION))
        except TypeError:
            view = _native.View(x.__dlpack__())
    except (BufferError, RuntimeError, TypeError) as error:
        if is_array(x):
            return x
        raise refusal(name, x, error) from error
    if view.layout.backend != "cpu":
        raise TypeError(
            f"{name} is a {name_of(type(x))} on a GPU, whose stream and allocator are unknown; "
            "pass it through from_dlpack of PyTorch, CuPy or JAX"
        )
    return view
