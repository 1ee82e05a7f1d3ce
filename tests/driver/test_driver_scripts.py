"""The sweep scripts, on a small tensor."""

import re
from xml.etree import ElementTree

import pytest

SMALL = "--lengths 6,8 --ops 0"
AXES = ["0", "1", "0,1"]


def rows(output):
    return [line.split() for line in output.splitlines() if line.startswith("sum ")]


def compiles(output, mode):
    return int(re.search(rf"{mode}: 3 cases, 0 wrong, (\d+) compiles, total compile", output)[1])


def test_dynamic_sweep_covers_every_set_of_axes(driver):
    output = driver.script("sweep-dynamic.sh", "half 2 --lengths 4,3,5,2 --ops 0").stdout
    assert f"on {driver.backend}: 4,3,5,2 in half, 2 repeats" in output
    assert len({row[1] for row in rows(output)}) == 15
    assert all(row[-1] == "ok" for row in rows(output))


def test_compare_counts_from_a_fresh_database(driver):
    driver.run("-D 6,8 -R 0")
    output = driver.script("compare.sh", f"float 2 {SMALL} --plot plot.svg").stdout
    assert [row[1] for row in rows(output)] == AXES
    assert all(float(row[2]) > 0 and float(row[3]) > 0 for row in rows(output))
    assert 1 <= compiles(output, "dynamic") <= compiles(output, "static")
    assert compiles(output, "static") >= 3
    labels = [element.text for element in ElementTree.parse(driver.folder / "plot.svg").iter()]
    assert {"dynamic", "static", *AXES} <= set(labels)


@pytest.mark.parametrize("name", ["sweep-dynamic.sh", "sweep-static.sh"])
def test_a_wrong_result_fails_the_sweep(faulty, name):
    assert rows(faulty.script(name, "--lengths 6 --ops 0", 1).stdout)[0][-1] == "WRONG"


def test_a_wrong_result_fails_the_comparison(faulty):
    assert "WRONG" in faulty.script("compare.sh", "--lengths 6 --ops 0 --plot plot.svg", 1).stdout
    assert not (faulty.folder / "plot.svg").exists()


def test_a_missing_back_end_fails_the_sweep(absent):
    assert not absent.script("sweep-dynamic.sh", SMALL, 1).stdout


@pytest.mark.parametrize(
    ("verdict", "status"), [("Verifies on CPU and GPU (err=0)", 0), ("FAILED with error = 1", 1)]
)
def test_static_sweep_runs_a_given_miopen_driver(anywhere, verdict, status):
    anywhere.write_program(
        "MIOpen Driver",
        'echo "$@" >> calls\necho "GPU Kernel Time Reduction Elapsed: 0.250000 ms"\n'
        f'echo "ReduceTensor() {verdict}"',
    )
    output = anywhere.script("sweep-static.sh", f"half 7 'MIOpen Driver' {SMALL}", status).stdout
    assert [row[2] for row in rows(output)] == ["250.0"] * 3
    assert (anywhere.folder / "calls").read_text().splitlines() == [
        f"reducefp16 -C 1 -D 6,8 -R {axes} -O 0 -t 1 -i 7" for axes in AXES
    ]


def test_the_plot_may_not_replace_a_program(anywhere):
    program = anywhere.write_program("MIOpenDriver", "true")
    (anywhere.folder / "plot.svg").symlink_to(program)
    done = anywhere.script("compare.sh", "float 1 MIOpenDriver --plot plot.svg", 2)
    assert "it is the program" in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("quad", "quad"),
        ("float many", "many"),
        ("float 1 missing", "missing"),
        ("--lengths", "needs a value"),
        ("--ops median", "median"),
        ("--colour red", "--colour"),
    ],
)
def test_bad_arguments(anywhere, line, cause):
    assert cause in anywhere.script("sweep-static.sh", line, 2).stderr
