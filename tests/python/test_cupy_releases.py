"""Where CuPy's releases and builds differ, with a stand-in for CuPy that needs no GPU."""

import ctypes
import gc
import importlib.util
import sys
import types
import weakref
from unittest import mock

import numpy as np
import pytest

from dynreduce._layout import Layout


@pytest.fixture
def binding(monkeypatch):
    """A copy of our module for CuPy, which has imported the stand-in."""
    cupy = mock.Mock(ndarray=np.ndarray)
    cupy.cuda.runtime.is_hip = True
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    specification = importlib.util.find_spec("dynreduce._cupy")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    monkeypatch.setattr(module.Library, "run", lambda *arguments: None)
    return module


def test_managed_memory_is_on_the_arrays_own_device(binding):
    def export_as_managed_on_device_0(stream):
        capsule = np.ones(4).__dlpack__()
        address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 8).value = 13
        return capsule

    array = types.SimpleNamespace(
        dtype=np.dtype(float),
        data=types.SimpleNamespace(device_id=3),
        __dlpack__=export_as_managed_on_device_0,
    )
    assert binding.CuPy().view(array).layout.place == ("cuda", 3)


@pytest.mark.parametrize("answer", [True, False, "refused"])
def test_on_rocm_a_captured_workspace_lives_as_long_as_the_result(binding, answer):
    def is_capturing():
        if answer == "refused":
            raise RuntimeError("streamIsCapturing is not supported in ROCm")
        return answer

    binding.cupy.cuda.get_current_stream().is_capturing = is_capturing
    result, workspace = np.ones(1), np.ones(1)
    alive = weakref.ref(workspace)
    binding.CuPy().run(
        None, [types.SimpleNamespace(layout=Layout("hip", 0, "f64", ()))], [result], workspace
    )
    del workspace
    gc.collect()
    assert (alive() is not None) == (answer is True)
    del result
    assert alive() is None
