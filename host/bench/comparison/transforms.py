"""The transforms as a user of PyTorch would write them: its own function where the case has that
function's structure, and otherwise a formula."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .cases import Case, Operand, long_type_name
from .formulas import Call, UnsupportedError
from .paired import Arrays, in_torch, random_operand

RMS_EPS = 1e-6
LAYER_EPS = 1e-5
UNIT_LENGTH = "x/max(n,1e-12),n=norm2"


def operands_of(torch: Any, case: Case, device: str) -> Arrays:
    def make(number: int, operand: Operand) -> Any:
        if operand.name != "target":
            return random_operand(operand, number, in_torch(torch, device))
        targets = np.random.default_rng(1).integers(0, case.count, operand.lengths)
        return torch.as_tensor(targets, device=device)

    # The input is x here, also where it is a backward function's gradient.
    return {
        "saved" if operand.name == "x" else operand.name: make(number, operand)
        for number, operand in enumerate(case.operands, 1)
    }


def _softmax(torch: Any, case: Case, logarithm: bool) -> Call:
    axes = sorted(case.axes)
    first, last = axes[0], axes[-1]
    function = torch.log_softmax if logarithm else torch.softmax

    def call(arrays: Arrays) -> Any:
        x = arrays["x"]
        if "where" in arrays:
            x = x.where(arrays["where"], -math.inf)
        if last - first + 1 == len(axes):
            return function(x.flatten(first, last), first).view(case.lengths)
        shifted = x - x.logsumexp(axes, keepdim=True)
        return shifted if logarithm else shifted.exp()

    return call


def _operands_span(case: Case, axes: tuple[int, ...]) -> bool:
    """Whether each operand has the input's length along these axes, and 1 along the others."""
    rank = len(case.lengths)
    wanted = tuple(case.lengths[axis] if axis in axes else 1 for axis in range(rank))
    return all((1,) * (rank - len(each.lengths)) + each.lengths == wanted for each in case.operands)


def _weight_and_bias(arrays: Arrays, shape: tuple[int, ...]) -> list[Any]:
    return [arrays[name].view(shape) if name in arrays else None for name in ("weight", "bias")]


def _then_weight_and_bias(normalise: Callable[[Any], Any]) -> Call:
    def call(arrays: Arrays) -> Any:
        y = normalise(arrays["x"])
        if "weight" in arrays and "bias" in arrays:
            y = arrays["bias"].addcmul(y, arrays["weight"])
        elif "weight" in arrays:
            y = y * arrays["weight"]
        elif "bias" in arrays:
            y = y + arrays["bias"]
        return y.to(arrays["x"].dtype)

    return call


def _last_lengths(case: Case) -> tuple[int, ...] | None:
    """The lengths of the reduced axes, if those are the last ones."""
    first = min(case.axes)
    return case.lengths[first:] if first + len(case.axes) == len(case.lengths) else None


def _has_one_type(case: Case) -> bool:
    return all(each.dtype == case.dtype for each in case.operands)


def _rms_norm(torch: Any, case: Case) -> Call:
    rms_norm = torch.nn.functional.rms_norm
    shape, root_of_count = _last_lengths(case), math.sqrt(case.count)
    if shape and _has_one_type(case) and _operands_span(case, case.axes):
        return lambda a: rms_norm(a["x"], shape, _weight_and_bias(a, shape)[0], RMS_EPS)
    if shape:
        return _then_weight_and_bias(lambda x: rms_norm(x, shape, None, RMS_EPS))

    def formula(x: Any) -> Any:
        norm = torch.linalg.vector_norm(x, dim=case.axes, keepdim=True)
        return x * ((norm / root_of_count).square() + RMS_EPS).rsqrt()

    return _then_weight_and_bias(formula)


def _layer_norm(torch: Any, case: Case) -> Call:
    functions = torch.nn.functional
    shape = _last_lengths(case)
    kept = tuple(axis for axis in range(len(case.lengths)) if axis not in case.axes)

    def group_norm(arrays: Arrays) -> Any:
        x = arrays["x"].flatten(1, 2)
        y = functions.group_norm(x, case.lengths[1], *_weight_and_bias(arrays, (-1,)), LAYER_EPS)
        return y.unflatten(1, case.lengths[1:3])

    def batch_norm(arrays: Arrays) -> Any:
        x = arrays["x"].movedim(kept[0], 1)
        y = functions.batch_norm(x, None, None, *_weight_and_bias(arrays, (-1,)), training=True)
        return y.movedim(1, kept[0])

    def formula(x: Any) -> Any:
        variance, mean = torch.var_mean(x, case.axes, correction=0, keepdim=True)
        return (x - mean) * (variance + LAYER_EPS).rsqrt()

    if shape and _has_one_type(case) and _operands_span(case, case.axes):
        return lambda a: functions.layer_norm(a["x"], shape, *_weight_and_bias(a, shape), LAYER_EPS)
    if kept == (0, 1) and _has_one_type(case) and _operands_span(case, (1, 2)):
        return group_norm
    if shape:
        return _then_weight_and_bias(lambda x: functions.layer_norm(x, shape, eps=LAYER_EPS))
    if len(kept) == 1 and _operands_span(case, kept):
        return batch_norm
    return _then_weight_and_bias(formula)


def _quantize(torch: Any, case: Case, output: str) -> Call:
    dtype = getattr(torch, long_type_name(output))
    is_float = dtype.is_floating_point
    largest = (torch.finfo if is_float else torch.iinfo)(dtype).max

    def call(arrays: Arrays) -> Any:
        x = arrays["x"]
        scale = x.abs().amax(case.axes, keepdim=True).float().clamp_min(1e-12) / largest
        return (x / scale if is_float else (x / scale).round()).to(dtype), scale

    return call


def _cross_entropy(torch: Any, case: Case) -> Call:
    """It gives the mean of the losses, as it does by default."""
    cross_entropy = torch.nn.functional.cross_entropy
    classes = case.count
    if _last_lengths(case):
        return lambda a: cross_entropy(a["x"].reshape(-1, classes), a["target"].view(-1))
    return lambda a: cross_entropy(a["x"].movedim(case.axes[0], 1), a["target"])


def _softmax_backward(torch: Any, case: Case, logarithm: bool) -> Call:
    if len(case.axes) != 1 or "where" in [each.name for each in case.operands]:
        raise UnsupportedError("only along one axis, and with no mask")
    aten = torch.ops.aten
    function = aten._log_softmax_backward_data if logarithm else aten._softmax_backward_data
    return lambda a: function(a["x"], a["y"], case.axes[0], a["y"].dtype)


def _norm_backward(torch: Any, case: Case, centres: bool) -> Call:
    """It gives the gradients of x, of any weight, and of a like bias."""
    aten = torch.ops.aten
    shape = _last_lengths(case)
    kept = tuple(axis for axis in range(len(case.lengths)) if axis not in case.axes)
    weights = replace(case, operands=tuple(each for each in case.operands if each.name == "weight"))

    def of_rows(a: Arrays) -> Any:
        weight = _weight_and_bias(a, shape or ())[0]
        wanted = [True, weight is not None, weight is not None]
        if not centres:
            return aten._fused_rms_norm_backward(
                a["x"], a["saved"], shape, a["rstd"], weight, wanted[:2]
            )
        return aten.native_layer_norm_backward(
            a["x"], a["saved"], shape, a["mean"], a["rstd"], weight, weight, wanted
        )

    def of_batch(a: Arrays) -> Any:
        grad, x = (a[name].movedim(kept[0], 1) for name in ("x", "saved"))
        weight, mean, rstd = _weight_and_bias(a, (-1,))[0], a["mean"].view(-1), a["rstd"].view(-1)
        wanted = [True, weight is not None, weight is not None]
        return aten.native_batch_norm_backward(
            grad, x, weight, None, None, mean, rstd, True, LAYER_EPS, wanted
        )

    if shape and _operands_span(weights, case.axes):
        return of_rows
    if centres and len(kept) == 1 and _operands_span(weights, kept):
        return of_batch
    raise UnsupportedError("only layer, RMS and batch norms")


def transform_call(torch: Any, case: Case) -> Call:
    """It takes a dictionary with `x` and the operands."""
    function, _, rest = case.ops[0].partition("(")
    argument = rest.removesuffix(")")
    if function == "quantize":
        return _quantize(torch, case, argument)
    if argument == UNIT_LENGTH and not case.operands:
        return lambda arrays: torch.nn.functional.normalize(arrays["x"], dim=case.axes)
    if argument:
        raise UnsupportedError(f"no formula for {case.ops[0]}")
    if function in ("softmax", "log_softmax"):
        return _softmax(torch, case, logarithm=function == "log_softmax")
    if function.endswith("softmax_backward"):
        return _softmax_backward(torch, case, logarithm=function.startswith("log"))
    if function.endswith("norm_backward"):
        return _norm_backward(torch, case, centres=function.startswith("layer"))
    others = {"rms_norm": _rms_norm, "layer_norm": _layer_norm, "cross_entropy": _cross_entropy}
    return others[function](torch, case)
