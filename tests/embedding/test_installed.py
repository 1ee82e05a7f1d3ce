"""A copy that was installed and then moved: its files, the examples and the manual's code."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMPILERS = {"c": ["cc", "-std=c99"], "cpp": ["c++", "-std=c++20"]}
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(shell):
    shell("cmake", "--install", shell.build, "--prefix", shell.folder / "first-place")
    return (shell.folder / "first-place").rename(shell.folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    (found,) = prefix.rglob("libdynreduce.so")
    return found


@pytest.fixture(scope="module")
def pkg_config(shell, library):
    folder = library.parent / "pkgconfig"
    return lambda *flags: shell("pkg-config", *flags, "dynreduce", PKG_CONFIG_PATH=folder).split()


@pytest.fixture(scope="module")
def examples(shell, prefix):
    shutil.copytree(ROOT / "examples", shell.folder / "examples")
    flags = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    shell("cmake", "-S", "examples", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    shell("cmake", "--build", "built")
    return shell.folder / "built"


def is_elf(path):
    return path.read_bytes().startswith(b"\x7fELF")


def declared_names(header):
    return set(re.findall(r"DYNREDUCE_API [^;{(]*?(\w+)\(", header.read_text()))


def test_the_library_is_versioned(shell, library, pkg_config):
    (version,) = pkg_config("--modversion")
    soname = f"libdynreduce.so.{version.split('.')[0]}"
    assert library.resolve().name == f"libdynreduce.so.{version}"
    assert library.with_name(soname).resolve() == library.resolve()
    assert f"soname: [{soname}]" in shell("readelf", "--dynamic", library)


def test_the_library_exports_the_public_api_alone(shell, prefix, library):
    listing = shell("nm", "--dynamic", "--defined-only", "--demangle", library)
    symbols = re.findall(r"^\w+ [^A] ([^@\n]+)", listing, re.MULTILINE)
    assert [symbol for symbol in symbols if "detail::" in symbol] == []

    headers = prefix / "include/dynreduce"
    expected = declared_names(headers / "dynreduce.h")
    expected |= {f"dynreduce::{name}" for h in headers.glob("*.hpp") for name in declared_names(h)}
    expected |= {f"{what} for dynreduce::Error" for what in ("typeinfo", "typeinfo name", "vtable")}
    names = {re.sub(r"(\[abi:\w+\])?\(.*", "", symbol) for symbol in symbols}
    classes = re.findall(
        r"class DYNREDUCE_API (\w+)", "".join(map(Path.read_text, headers.glob("*.hpp")))
    )
    member = re.compile(rf"dynreduce::({'|'.join(classes)})::~?\w+")
    assert {name for name in names if not member.fullmatch(name)} == expected


def test_no_file_needs_the_checkout_or_the_first_prefix(shell, prefix):
    files = [path for path in prefix.rglob("*") if path.is_file()]
    assert len(files) > 15
    for path in files:
        assert path.resolve().is_relative_to(prefix)
        text = shell("readelf", "--dynamic", path) if is_elf(path) else path.read_text()
        for place in (ROOT, shell.build, "first-place"):
            assert f"{place}/" not in text, path
        if is_elf(path):
            assert "not found" not in shell("ldd", path), path


def test_the_programs_work_without_any_stored_kernel(shell, prefix):
    programs = prefix / "bin"
    database = shell.folder / "fresh.db"
    flags = ["--backend", "cpu", "-D", "8,9", "-R", "1", "-v", "1", "--json"]
    report = shell(programs / "reduce_driver_online", *flags, DYNREDUCE_CACHE=database)
    assert re.search(r'"verified": ?true', report)
    assert "f32:sum" in shell(programs / "dynreduce-cache", "list", DYNREDUCE_CACHE=database)
    assert not (programs / "dynreduce-bench").exists()


def test_the_c_structs_hold_no_padding(shell, pkg_config):
    (shell.folder / "header.c").write_text("#include <dynreduce/dynreduce.h>\n")
    flags = [*WARNINGS, "-Wpadded", "-fsyntax-only", *pkg_config("--cflags")]
    shell(*COMPILERS["c"], *flags, "header.c")
    shell("c++", "-std=c++11", "-x", "c++", *flags, "header.c")


def test_nvcc_takes_the_headers(shell, pkg_config):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("nvcc is missing")
    flags = ["-std=c++20", "-x", "cu", "-Werror", "all-warnings", *pkg_config("--cflags")]
    shell(nvcc, *flags, "-c", ROOT / "examples/cuda/cuda_graph.cpp")


def test_a_project_in_c_alone_finds_the_package(shell, prefix, pkg_config):
    project = shell.folder / "in-c"
    project.mkdir()
    (project / "main.c").write_text(
        "#include <dynreduce/dynreduce.h>\n#include <stdio.h>\n"
        "int main(void) { puts(dynreduce_version()); }\n"
    )
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\n"
        "find_package(dynreduce ${WANTED} REQUIRED)\nadd_executable(main main.c)\n"
        "target_link_libraries(main dynreduce::dynreduce)\n"
    )
    configure = ["cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    assert "compatible with requested version" in " ".join(
        shell.attempt(*configure, "-DWANTED=99").stderr.split()
    )
    shell(*configure, "-DWANTED=0.1")
    shell("cmake", "--build", project / "build")
    assert shell(project / "build/main").split() == pkg_config("--modversion")


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "channel_statistics": "".join(
            f"channel {c}: mean {c + 1:.3f}, variance {(c + 1) ** 2:.3f}\n" for c in range(3)
        ),
        "row_extremes": "row 0: 9 at 1\nrow 1: 7 at 3\n",
        "hip_stream": "the last row's norm is 32\n",
        "cuda_graph": "the total is 60000000\n",
    }.items(),
    ids=lambda value: value if value.isidentifier() else "",
)
def test_example(shell, examples, name, expected):
    if name.startswith(("hip", "cuda")) and not (examples / name).exists():
        pytest.skip(f"{name} was not built, since its toolkit is missing")
    done = shell.attempt(examples / name)
    if done.returncode == 77:
        pytest.skip(f"{name} was built but not run. {done.stdout.strip()}")
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def code_blocks():
    names = (
        "cpp",
        "c",
        "operands",
        "segments",
        "several-operations",
        "states",
        "transforms",
        "user-operations",
    )
    for page in (*ROOT.glob("README.md"), *(ROOT / f"docs/{name}.md" for name in names)):
        blocks = re.findall(r"^```(c|cpp)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        assert blocks, page
        for number, (language, code) in enumerate(blocks, 1):
            yield pytest.param(language, code, id=f"{page.name}-{number}")


@pytest.mark.parametrize(("language", "code"), list(code_blocks()))
def test_the_manuals_code(shell, library, pkg_config, language, code):
    """A block is a program or the body of one. Its comments `// prints TEXT` give its output."""
    if "int main(" not in code:
        includes = re.compile(r"^#include.*\n", re.MULTILINE)
        code = "".join(includes.findall(code)) + f"int main(void) {{\n{includes.sub('', code)}}}\n"
    (shell.folder / f"block.{language}").write_text(code)
    flags = [*WARNINGS, *pkg_config("--cflags", "--libs")]
    shell(*COMPILERS[language], f"block.{language}", *flags, "-o", "block")
    expected = re.findall(r"// prints (.*)", code)
    assert expected
    assert shell("./block", LD_LIBRARY_PATH=library.parent).splitlines() == expected


@pytest.mark.parametrize(("page", "headers"), [("c.md", "dynreduce.h"), ("cpp.md", "*.hpp")])
def test_the_manual_names_every_function(page, headers):
    names = {n for h in (ROOT / "include/dynreduce").glob(headers) for n in declared_names(h)}
    assert len(names) > 5
    assert names - set(re.findall(r"\w+", (ROOT / "docs" / page).read_text())) == set()
