"""The collectives of one call, and the way in which one rank's failure reaches all."""

import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, ParamSpec, TypeVar

import torch
import torch.distributed as dist

from .._library import name_of

CPU = torch.device("cpu")
# Each gathered message starts with this many bytes, whose first says whether its sender has failed.
STATUS_BYTES = 16
HEAD_BYTES = 32
TEXT_BYTES = 8192
# A message of up to this size is quicker to fetch from a GPU whole than in part.
_SHORT_BYTES = 512

# An error of another type arrives as the last of these.
_ERRORS = (ValueError, TypeError, MemoryError, torch.cuda.OutOfMemoryError, RuntimeError)
# PyTorch 2.13 has renamed it.
_ALL_GATHER = (
    "all_gather_single" if hasattr(dist, "all_gather_single") else "all_gather_into_tensor"
)

_backends: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def empty_bytes(count: int, device: Any) -> Any:
    return torch.empty(count, dtype=torch.uint8, device=device)


def tensor_of(data: bytes, size: int) -> Any:
    return torch.frombuffer(bytearray(data.ljust(size, b"\0")), dtype=torch.uint8)


class Link:
    """A rank that fails in `attempt` stays in step with the others until the next `gather`."""

    def __init__(self, group: Any, gpu: Any) -> None:
        self._group = _checked(group)
        self._gpu = gpu
        self._failure: Exception | None = None
        self.rank: int = self._group.rank()
        self.size: int = self._group.size()
        backends = _backends_of(self._group)
        self.takes_cpu = "cpu" in backends
        # Gloo takes a GPU's tensors in only some collectives, and copies them to the host anyway.
        self.joins_gpus = "nccl" in backends.get("cuda", "")

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def gpu(self) -> Any:
        bound = getattr(self._group, "bound_device_id", None)
        return bound or self._gpu or torch.device("cuda", torch.cuda.current_device())

    def wire(self, all_on_gpus: bool = False) -> Any:
        """The device whose tensors travel."""
        return self.gpu() if not self.takes_cpu or (all_on_gpus and self.joins_gpus) else CPU

    def name(self, rank: int) -> str:
        in_world = dist.get_global_rank(self._group, rank)
        return f"rank {rank}" + ("" if in_world == rank else f" (global rank {in_world})")

    def attempt(
        self,
        step: Callable[_Parameters, _Result],
        *arguments: _Parameters.args,
        **keywords: _Parameters.kwargs,
    ) -> _Result | None:
        """Takes a local step, unless an earlier one has failed."""
        if self._failure is None:
            try:
                return step(*arguments, **keywords)
            except Exception as error:
                # What the step has allocated may be needed to tell the others.
                traceback.clear_frames(error.__traceback__)
                self._failure = error
        return None

    def gather(self, mine: Any, everyones: Any) -> Any:
        """Raises on all ranks if any has failed. The first byte of `mine` must be 0.

        Returns, in NumPy, a row for each rank with the first HEAD_BYTES of its message.
        """
        if self.failed:
            mine[:1].fill_(1)
        getattr(dist, _ALL_GATHER)(everyones, mine, group=self._group)
        if everyones.is_cuda and mine.numel() > _SHORT_BYTES:
            everyones = everyones.view(self.size, -1)[:, :HEAD_BYTES]
        heads = everyones.cpu().numpy().reshape(self.size, -1)[:, :HEAD_BYTES]
        if failed := heads[:, 0].nonzero()[0].tolist():
            self._raise_for(failed)
        return heads

    def settle(self) -> None:
        """A `gather` of nothing else."""
        mine = tensor_of(b"", STATUS_BYTES).to(self.wire())
        self.gather(mine, empty_bytes(self.size * STATUS_BYTES, mine.device))

    def scatter(self, outgoing: Any, sizes: Sequence[int], incoming: Any) -> None:
        """Sends the next `sizes[r]` bytes to each rank r, and gets as many as our own from each."""
        received = [sizes[self.rank]] * self.size
        dist.all_to_all_single(incoming, outgoing, received, list(sizes), group=self._group)

    def text_from(self, rank: int, text: Callable[[], str]) -> str:
        """Only that rank calls `text`. A long text loses its end."""
        data = text().encode(errors="replace")[:TEXT_BYTES] if rank == self.rank else b""
        message = tensor_of(data, TEXT_BYTES).to(self.wire())
        dist.broadcast(message, dist.get_global_rank(self._group, rank), group=self._group)
        return str(message.cpu().numpy().tobytes().rstrip(b"\0").decode(errors="replace"))

    def _raise_for(self, ranks: list[int]) -> NoReturn:
        first, *others = ranks
        report = self.text_from(first, lambda: _report_of(self._failure))
        listed = ", ".join(map(str, others[:8])) + (", ..." if len(others) > 8 else "")
        also = f" (and so did rank{'s' * (len(others) > 1)} {listed})" if others else ""
        try:
            message = f"{self.name(first)} failed{also}: {report[1:]}"
            raise _ERRORS[int(report[0])](message) from self._failure
        finally:
            # Its traceback holds this object, and the cycle would keep the call's memory.
            self._failure = None


def _report_of(error: Exception | None) -> str:
    """A digit for the error's type, and its message."""
    try:
        message = str(error)
    except Exception:
        message = ""
    known = [number for number, kind in enumerate(_ERRORS) if isinstance(error, kind)]
    if known and message:
        return f"{known[0]}{message}"
    return f"{known[0] if known else len(_ERRORS) - 1}{name_of(type(error))} {message}".rstrip()


def _checked(group: Any) -> Any:
    if isinstance(group, dist.ProcessGroup):
        return group
    if group is None:
        if not dist.is_initialized():
            raise RuntimeError("there is no group; call torch.distributed.init_process_group first")
        return dist.group.WORLD
    if isinstance(group, int) and group == dist.GroupMember.NON_GROUP_MEMBER:
        raise ValueError("this process is not in the group; only its members may make the call")
    raise TypeError(f"group is {group!r}; it must be a torch.distributed.ProcessGroup or None")


def _backends_of(group: Any) -> dict[str, str]:
    """The back end for each type of device."""
    if group not in _backends:
        pairs = dist.get_backend_config(group).split(",")
        _backends[group] = dict(pair.partition(":")[::2] for pair in pairs)
    return _backends[group]
