"""One engine for each device, with the GPU libraries that pip installed."""

import functools
import os
import sys
from pathlib import Path

from . import _native

# Where the wheels of CUDA 13, CUDA 12, PyTorch for ROCm and ROCm itself keep their libraries.
_WHEEL_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "torch/lib", "_rocm_sdk_core/lib")
_VENDOR_LIBRARIES = ("libnvrtc.so*", "libhiprtc.so*", "libamdhip64.so*")

# Only the wheels of scripts/wheel.sh have it.
PACKAGED_DATABASE = Path(_native.__file__).with_name("kernels.db")
if PACKAGED_DATABASE.exists():
    _native.use_packaged_database(os.fsencode(PACKAGED_DATABASE))

# Never emptied, since a captured graph may name any kernel that an engine has loaded.
_engines: dict[tuple[str, int], _native.Engine] = {}


def vendor_folders() -> list[str]:
    folders = (Path(root, folder) for root in sys.path if root for folder in _WHEEL_FOLDERS)
    return [
        str(folder.absolute())
        for folder in folders
        if any(any(folder.glob(pattern)) for pattern in _VENDOR_LIBRARIES)
    ]


@functools.cache
def offer_vendor_folders() -> None:
    for folder in vendor_folders():
        _native.add_library_folder(folder)


def best_backend(device: int) -> str:
    """The first of hip, cuda and cpu that has a device."""
    offer_vendor_folders()
    engine = _native.Engine(None, device)
    _engines.setdefault((engine.backend, device), engine)
    return engine.backend


def engine_on(backend: str, device: int) -> _native.Engine:
    if (backend, device) not in _engines:
        if backend != "cpu":
            offer_vendor_folders()
        _engines.setdefault((backend, device), _native.Engine(backend, device))
    return _engines[backend, device]
