"""Reductions and normalisations of NumPy, PyTorch, CuPy and JAX arrays, on GPUs and the CPU."""

import sys as _sys

from . import _native
from . import distributed as distributed
from ._api import dot as dot
from ._api import function_for as _function_for
from ._api import reduce as reduce
from ._operation import Operation as Operation
from ._transform_api import cross_entropy as cross_entropy
from ._transform_api import layer_norm as layer_norm
from ._transform_api import log_softmax as log_softmax
from ._transform_api import quantize as quantize
from ._transform_api import rms_norm as rms_norm
from ._transform_api import softmax as softmax
from ._transform_api import transform as transform
from ._warm import warm as warm

__version__ = _native.version

globals().update({name: _function_for(name, summary) for name, summary, _ in _native.operations})
# Without it, `import *` would replace a program's `torch` once our submodule has been imported.
__all__ = [name for name in dir() if name[0] != "_"]

# A saved graph may name an operator before any call has registered it.
if hasattr(_sys.modules.get("torch"), "library"):
    from . import _torch_lists as _torch_lists
