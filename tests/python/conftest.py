import os

import pytest
from hypothesis import HealthCheck, settings
from libraries import LIBRARIES, library_named

# JAX would take most of a GPU's memory from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

if os.environ.get("DYNREDUCE_TEST_NEEDS_TORCH"):
    import torch.distributed

    assert torch.distributed.is_gloo_available()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=LIBRARIES)
def library(request):
    return library_named(request.param)


@pytest.fixture(params=[name for name in LIBRARIES if not name.startswith("jax")])
def mutable_library(request):
    return library_named(request.param)


@pytest.fixture(params=["torch-cpu", "torch-gpu"])
def device(request):
    return library_named(request.param).device
