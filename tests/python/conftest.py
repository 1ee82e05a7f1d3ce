import os

import pytest
from compilers import HAS_COMPILER
from hypothesis import HealthCheck, settings
from libraries import LIBRARIES, library_named

# JAX would take most of a GPU's memory from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"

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


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_compiler: is skipped where no C++ compiler is found")


def pytest_collection_modifyitems(items):
    """JAX's tests go last. Its threads go on calling CUDA, which ends any other test's capture."""
    items.sort(key=lambda item: "jax" in item.nodeid.lower())


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_compiler") and not HAS_COMPILER:
        pytest.skip("there is no C++ compiler")


@pytest.fixture(params=LIBRARIES)
def library(request):
    return library_named(request.param)


@pytest.fixture(params=[name for name in LIBRARIES if not name.startswith("jax")])
def mutable_library(request):
    return library_named(request.param)


@pytest.fixture(params=["torch-cpu", "torch-gpu"])
def device(request):
    return library_named(request.param).device


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Five ranks on the CPU. A group's name is its size, but for one with several back ends."""
    pytest.importorskip("torch", reason="PyTorch is not installed")
    from world import World

    groups = {1: [0], 2: [0, 1], 3: [0, 1, 2], 5: range(5)}
    groups = {name: ("gloo", ranks) for name, ranks in groups.items()}
    groups["odd"] = ("cpu:gloo,cuda:gloo", [1, 3])
    world = World(5, groups, tmp_path_factory.mktemp("world"))
    yield world
    world.close()
