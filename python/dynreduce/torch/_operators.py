"""The operators that we take over, each with its rule.

They are the leaves: PyTorch's `softmax`, `layer_norm`, `cross_entropy`, `nanmean`, `sum` without
axes and the like call these.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import _batch_norms, _layers
from ._reductions import accumulation, extreme_and_index, plain, spread, truth, vector_norm

RMS_FORWARD = "aten::_fused_rms_norm"
RMS_BACKWARD = "aten::_fused_rms_norm_backward"


class Operator(NamedTuple):
    # Takes a Script and the operator's arguments but `out`, with an Array for each tensor.
    rule: Callable[..., None]
    # The positions of the arguments that it may write to.
    updated: tuple[int, ...] = ()
    follows_default_type: bool = False


_RUNNING_STATISTICS = (3, 4)

# The names in a key are overloads that share their arguments.
_TABLE = {
    "sum.dim_IntList sum.IntList_out": Operator(partial(accumulation, "sum")),
    "nansum nansum.out": Operator(partial(accumulation, "sum", omit_nan=True)),
    "prod prod.dim_int prod.int_out": Operator(partial(accumulation, "prod")),
    "mean.dim mean.out": Operator(partial(accumulation, "mean")),
    "logsumexp logsumexp.out": Operator(
        partial(accumulation, "logsumexp"), follows_default_type=True
    ),
    "amax amax.out max max.unary_out": Operator(partial(plain, ["max"])),
    "amin amin.out min min.unary_out": Operator(partial(plain, ["min"])),
    "aminmax aminmax.out": Operator(partial(plain, ["min", "max"])),
    "argmax argmax.out": Operator(partial(plain, ["argmax"])),
    "argmin argmin.out": Operator(partial(plain, ["argmin"])),
    "count_nonzero.dim_IntList": Operator(partial(plain, ["count_nonzero"])),
    "max.dim max.dim_max": Operator(partial(extreme_and_index, "max")),
    "min.dim min.dim_min": Operator(partial(extreme_and_index, "min")),
    "all all.all_out all.dim all.out all.dims all.dims_out": Operator(partial(truth, "all")),
    "any any.all_out any.dim any.out any.dims any.dims_out": Operator(partial(truth, "any")),
    "var.correction var.correction_out": Operator(partial(spread, ["var"])),
    "std.correction std.correction_out": Operator(partial(spread, ["std"])),
    "var_mean.correction": Operator(partial(spread, ["var", "mean"])),
    "std_mean.correction": Operator(partial(spread, ["std", "mean"])),
    "linalg_vector_norm linalg_vector_norm.out": Operator(vector_norm),
    "norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype norm.out norm.dtype_out": Operator(vector_norm),
    "_softmax _softmax.out": Operator(partial(_layers.softmax, "softmax")),
    "_log_softmax _log_softmax.out": Operator(partial(_layers.softmax, "log_softmax")),
    "_softmax_backward_data _softmax_backward_data.out": Operator(
        partial(_layers.softmax_backward, "softmax_backward")
    ),
    "_log_softmax_backward_data _log_softmax_backward_data.out": Operator(
        partial(_layers.softmax_backward, "log_softmax_backward")
    ),
    "native_layer_norm": Operator(_layers.layer_norm),
    "native_layer_norm_backward": Operator(_layers.layer_norm_backward),
    "_fused_rms_norm": Operator(_layers.rms_norm),
    "_fused_rms_norm_backward": Operator(_layers.rms_norm_backward),
    "native_group_norm": Operator(_layers.group_norm),
    "native_group_norm_backward": Operator(_layers.group_norm_backward),
    "native_batch_norm native_batch_norm.out _native_batch_norm_legit _native_batch_norm_legit.out "
    "cudnn_batch_norm miopen_batch_norm": Operator(_batch_norms.forward, _RUNNING_STATISTICS),
    "_native_batch_norm_legit.no_stats _native_batch_norm_legit.no_stats_out": Operator(
        _batch_norms.forward_without_statistics
    ),
    "_batch_norm_with_update _batch_norm_with_update.out": Operator(
        _batch_norms.forward_with_update, _RUNNING_STATISTICS
    ),
    "native_batch_norm_backward batch_norm_backward": Operator(_batch_norms.backward),
    "cudnn_batch_norm_backward miopen_batch_norm_backward": Operator(_batch_norms.vendor_backward),
}

OPERATORS = {
    f"aten::{name}": operator for names, operator in _TABLE.items() for name in names.split()
}
