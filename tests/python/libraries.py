"""Moves NumPy's arrays to each library and back. A library that is missing skips the test."""

import functools

import numpy as np
import pytest

LIBRARIES = ["numpy", "torch-cpu", "torch-gpu", "cupy", "jax-cpu", "jax-gpu"]


class NumPy:
    def put(self, array):
        return array.copy()

    def get(self, array):
        return np.asarray(array)

    def place_of(self, array):
        return np.ndarray if isinstance(array, np.generic) else type(array)


class Torch:
    def __init__(self, device):
        self.torch = pytest.importorskip("torch", reason="PyTorch is not installed")
        if device == "cuda" and not self.torch.cuda.is_available():
            pytest.skip("PyTorch has no GPU")
        self.device = device

    def put(self, array):
        bits = self.torch.from_numpy(array.copy().view(f"i{array.itemsize}"))
        return bits.to(self.device).view(getattr(self.torch, array.dtype.name))

    def get(self, array):
        bits = array.view(getattr(self.torch, f"int{8 * array.itemsize}"))
        return bits.cpu().numpy().view(str(array.dtype).removeprefix("torch."))

    def place_of(self, array):
        return type(array), array.device


class CuPy:
    def __init__(self):
        self.cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
        if not self.cupy.is_available():
            pytest.skip("CuPy has no GPU")

    def put(self, array):
        return self.cupy.asarray(array.copy().view(f"u{array.itemsize}")).view(array.dtype)

    def get(self, array):
        return array.view(f"u{array.itemsize}").get().view(array.dtype)

    def place_of(self, array):
        return type(array), array.device.id


class Jax:
    def __init__(self, platform):
        self.jax = pytest.importorskip("jax", reason="JAX is not installed")
        self.jax.config.update("jax_enable_x64", True)
        try:
            self.device = self.jax.devices(platform)[0]
        except RuntimeError:
            pytest.skip("JAX has no GPU")

    def put(self, array):
        return self.jax.device_put(array.copy(), self.device)

    def get(self, array):
        return np.asarray(array)

    def place_of(self, array):
        return type(array), array.devices()


@functools.cache
def library_named(name):
    return {
        "numpy": NumPy,
        "torch-cpu": lambda: Torch("cpu"),
        "torch-gpu": lambda: Torch("cuda"),
        "cupy": CuPy,
        "jax-cpu": lambda: Jax("cpu"),
        "jax-gpu": lambda: Jax("gpu"),
    }[name]()


def counting(*shape):
    """Floats that are small integers in no order, so that their sums are exact."""
    return (np.arange(np.prod(shape, dtype=int)) * 37 % 101 - 50).astype(np.float32).reshape(shape)
