"""dynreduce inside another CMake project. To spare a build, that one uses the thread sanitizer."""

import platform
import re

import pytest

SETTINGS = [
    "-DCMAKE_CXX_FLAGS=-fsanitize=thread -g1",
    "-DCMAKE_UNITY_BUILD=ON",
    "-DCMAKE_UNITY_BUILD_BATCH_SIZE=32",
    # Only the programs and the tests need these.
    "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON",
    "-DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON",
]


def built_parent(shell, fetch):
    source = shell.root / "tests/embedding/parent"
    choices = [f"-DCHECKOUT={shell.root}", f"-DFETCH={fetch}"]
    shell("cmake", "-S", source, "-B", "parent", *choices, *SETTINGS)
    shell("cmake", "--build", "parent")
    return shell.folder / "parent"


@pytest.mark.parametrize("fetch", [False, True], ids=["add_subdirectory", "FetchContent"])
def test_only_the_library_is_built_and_nothing_is_installed(shell, fetch):
    parent = built_parent(shell, fetch)
    files = [path for path in parent.rglob("*") if "CMakeFiles" not in path.parts]
    linked = [
        p.name for p in files if p.is_file() and (p.stat().st_mode & 0o100 or p.suffix == ".a")
    ]
    library = {"libdynreduce.so", "libdynreduce_general_loops.a"}
    assert {re.sub(r"(\.\d+)+$", "", name) for name in linked} == {"threads", *library}
    assert {"CTestTestfile.cmake", "compile_commands.json"}.isdisjoint(path.name for path in files)
    shell("cmake", "--install", parent, "--prefix", "installed")
    assert not (shell.folder / "installed").exists()


def test_sixteen_threads_leave_the_thread_sanitizer_silent(shell):
    parent = built_parent(shell, fetch=True)
    (library,) = parent.rglob("libdynreduce.so")
    assert "__tsan_write8" in shell("nm", "--dynamic", library)
    # GCC's sanitizer cannot start under the wider address randomisation of recent kernels.
    fixed_addresses = ["setarch", platform.machine(), "--addr-no-randomize"]
    if shell.attempt(*fixed_addresses, "true").returncode != 0:
        fixed_addresses = []
    report = shell(
        *fixed_addresses,
        parent / "threads",
        "--gtest_filter=-*/cuda",
        DYNREDUCE_CACHE=shell.folder / "kernels.db",
        DYNREDUCE_THREADS=4,
        TSAN_OPTIONS="halt_on_error=1",
    )
    assert "[  PASSED  ] 2 tests" in report
