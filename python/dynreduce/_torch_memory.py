"""Whether a tensor's memory is there, and where it lies, also while a graph is being traced."""

from collections.abc import Sequence
from typing import Any

import torch

from ._overlap import Region, labelled_outs, refuse_overlap
from ._torch import TORCH

_functorch = torch._C._functorch


def check_memory(
    inputs: Sequence[tuple[str, Any]], outs: Sequence[Any], in_place: bool = False
) -> None:
    """What the direct way into the engine checks, for calls that PyTorch's own copies surround."""
    read = [(label, _innermost(each)) for label, each in inputs if not each._is_zerotensor()]
    written = labelled_outs([_innermost(out) for out in outs])
    for label, tensor in read + written:
        if _has_address(tensor):
            TORCH.view_of(label, tensor)
    if written:
        refuse_overlap(regions_of(written), regions_of(read), in_place)


def regions_of(tensors: Sequence[tuple[str, Any]]) -> list[Region]:
    """It leaves out those whose layout depends on data that a traced graph has yet to see."""
    regions = []
    for label, tensor in tensors:
        if tensor.layout != torch.strided or tensor.is_nested:
            continue
        offset, *numbers = map(
            _example_of, (tensor.storage_offset(), *tensor.shape, *tensor.stride())
        )
        if offset is None or None in numbers:
            continue
        size = tensor.element_size()
        lengths, strides = numbers[: tensor.ndim], [size * n for n in numbers[tensor.ndim :]]
        if _has_address(tensor):
            space, address = tensor.device, tensor.data_ptr()
        else:
            space, address = _storage_of(tensor), offset * size
        regions.append(Region.of(space, label, address, size, lengths, strides))
    return regions


def views_of_graph_inputs(tensors: Sequence[Any]) -> list[bool]:
    """For each tensor, whether it lies in an argument of the graph that is being recorded."""
    mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    traced = [] if mode is None else mode.tracer.tensor_tracker.items()
    inputs = [tensor for tensor, slot in traced if slot.proxy.node.op == "placeholder"]
    storages = set(map(_storage_of, inputs)) - {None}
    return [bool(storages) and _storage_of(_current(each)) in storages for each in tensors]


def _current(tensor: Any) -> Any:
    """Functionalization gives a tensor a new storage whenever it is written to."""
    return tensor.from_functional() if hasattr(tensor, "from_functional") else tensor


def _innermost(tensor: Any) -> Any:
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


def _has_address(tensor: Any) -> bool:
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return not (is_wrapper or tensor.is_meta)


def _storage_of(tensor: Any) -> int | None:
    return tensor.untyped_storage()._cdata if torch._C._has_storage(tensor) else None


def _example_of(number: Any) -> Any:
    """Unlike int(), this does not tie the graph to a dynamic length's present value."""
    return number.node.hint if isinstance(number, torch.SymInt) else number
