"""Reductions of NumPy, PyTorch, CuPy and JAX arrays over any axes, on GPUs and the CPU."""

import sys as _sys

from . import _native
from . import distributed as distributed
from ._api import dot as dot
from ._api import function_for as _function_for
from ._api import reduce as reduce
from ._operation import Operation as Operation

__version__ = _native.version

globals().update({name: _function_for(name, summary) for name, summary, _ in _native.operations})

# A saved graph may name the operator before any call has registered it.
if hasattr(_sys.modules.get("torch"), "library"):
    from . import _torch_call as _torch_call
