"""The way into each optional library, which is imported only once its arrays turn up.

Unlike an import in a function, this costs later calls nothing. Unlike a global that is filled on
first use, it looks the same to torch.compile before and after.
"""

import importlib
from typing import Any

_HOMES = {
    "reduce_tensor": "._torch_call",
    "reduce_tensors": "._torch_lists",
    "reduce_untraced": "._torch_call",
    "reduce_cupy_array": "._cupy",
    "reduce_jax_array": "._jax",
    "reduce_shards": "._sharded.call",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __package__), name)
    return globals()[name]
