"""Reductions of NumPy, PyTorch, CuPy and JAX arrays over any axes, on GPUs and the CPU."""

import sys as _sys

from . import _native
from . import distributed as distributed
from ._api import function_for as _function_for
from ._api import reduce as reduce
from ._operation import Operation as Operation

__version__ = _native.version

sum = _function_for("sum", "The sum.")
prod = _function_for("prod", "The product.")
min = _function_for("min", "The least element.")
max = _function_for("max", "The greatest element.")
absmax = _function_for("absmax", "The greatest magnitude.")
mean = _function_for("mean", "The mean.")
norm1 = _function_for("norm1", "The sum of the magnitudes.")
norm2 = _function_for("norm2", "The Euclidean norm, free of needless overflow.")
prod_nonzero = _function_for("prod_nonzero", "The product of the non-zero elements.")
argmin = _function_for("argmin", "The index of the least element.")
argmax = _function_for("argmax", "The index of the greatest element.")
sumsq = _function_for("sumsq", "The sum of the squares.")
logsum = _function_for("logsum", "The logarithm of the sum.")
logsumexp = _function_for("logsumexp", "The logarithm of the sum of exponentials.")
var = _function_for("var", "The variance.")
std = _function_for("std", "The standard deviation.")
all = _function_for("all", "Whether no element is zero.")
any = _function_for("any", "Whether any element is not zero.")
count_nonzero = _function_for("count_nonzero", "The number of non-zero elements.")

# A saved graph may name the operator before any call has registered it.
if hasattr(_sys.modules.get("torch"), "library"):
    from . import _torch_call as _torch_call
