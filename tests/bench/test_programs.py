"""dynreduce-bench and scripts/bench.sh on tiny cases."""

import csv
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BENCH = Path(os.environ.get("DYNREDUCE_BUILD_DIR", ROOT / "build")) / "host/bench/dynreduce-bench"
CASES = """suite,name,lengths,strides,offset,axes,op,dtype
tiny,rows,"33,700",,,1,sum,f32
tiny,flipped,"33,700","-800,1",25603,-1,sum,f32
other,pair,"300,70",,,0,"min,max",bf16
"""


def run(*command):
    environment = {**os.environ, "PYTHON": sys.executable}
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def succeed(*command):
    result = run(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def cases(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(CASES)
    return path


def test_a_users_copies_of_norm1_are_timed_and_verified(cases):
    flags = ["--name", "rows", "--ops", "norm1", "--also", "expression,definition"]
    printed = succeed(BENCH, "--backend", "cpu", "--cases", cases, *flags)
    assert "definition over built-in" in printed
    assert "1 of 1 cases verified" in printed


TRANSFORMS = """suite,name,lengths,strides,offset,axes,op,dtype,operands
t,sliced,"33,70","100,1",3,1,layer_norm,bf16,weight=bf16:70 bias=bf16:70
t,transposed,"33,70","1,33",,1,"transform(x/max(n,1e-12),n=norm2)",f32,
t,scales,"33,70",,,0,quantize(f8e4m3),bf16,
t,loss,"33,70",,,1,cross_entropy,bf16,target=i64:33
"""


def test_transforms_are_timed_verified_and_tuned(cases, tmp_path):
    cases.write_text(TRANSFORMS)
    out = tmp_path / "out"
    flags = ["--backend", "cpu", "--cases", cases, "--peers", "numpy"]
    printed = succeed(ROOT / "scripts/bench.sh", "--no-build", "--out", out, *flags)
    assert "4 of 4 cases verified" in printed
    assert {row["note"] for row in rows_of((out / "peers.csv").read_text())} == {"no transforms"}

    choices = rows_of(succeed(BENCH, "--tune", "--arch", "sm_90", "--cases", out / "dynreduce.csv"))
    with_two_stages = {row["name"] for row in choices if row["solver"] == "two-stage"}
    assert with_two_stages == {"sliced", "transposed", "scales", "loss"}


RAGGED = """suite,name,lengths,axes,op,dtype,operands
r,flat,5000,0,sum,f32,offsets=i32:giant:7
r,bags,"300,40",0,sum,f32,offsets=i64:uniform:5 take=i32
r,list,5000,0,norm2,f32,list=3*1000+2000
"""


def test_segments_and_lists_are_timed_and_verified_at_any_scale(cases, tmp_path):
    cases.write_text(RAGGED)
    out = tmp_path / "out"
    flags = ["--backend", "cpu", "--cases", cases, "--peers", "numpy", "--scale", "3"]
    printed = succeed(ROOT / "scripts/bench.sh", "--no-build", "--out", out, *flags)
    assert "3 of 3 cases verified" in printed
    ours = rows_of((out / "dynreduce.csv").read_text())
    assert [row["lengths"] for row in ours] == ["15000", "900,40", "15000"]
    assert [float(row["time_us"]) > 0 for row in rows_of((out / "peers.csv").read_text())] == [
        True
    ] * 3


@pytest.mark.parametrize(
    ("mix", "recorded"),
    [("equal", 50500), ("uniform", 58149), ("power", 45797), ("sparse", 26164), ("giant", 57184)],
)
def test_the_peers_get_the_offsets_that_cases_test_records(monkeypatch, mix, recorded):
    monkeypatch.syspath_prepend(ROOT / "host/bench")
    from comparison.cases import Case, Ragged
    from comparison.ragged import offsets_of

    shape = ((1000,), (1,), 0, (0,))
    case = Case("s", "n", *shape, ("sum",), "f32", "normal", 1, 0, 1, (), Ragged("i64", mix, 10))
    assert offsets_of(case).sum() == recorded


def test_the_comparison_measures_reports_and_draws(cases, tmp_path):
    out = tmp_path / "out"
    flags = ["--backend", "cpu", "--cases", cases, "--also", "portable", "--peers", "numpy"]
    printed = succeed(ROOT / "scripts/bench.sh", "--no-build", "--out", out, *flags)

    ours = {row["name"]: row for row in rows_of((out / "dynreduce.csv").read_text())}
    assert [row["verified"] for row in ours.values()] == ["1", "1", "1"]
    assert ours["rows"]["layout"] == "K33:700 R700:1"
    ratios = [float(ours[name]["over_floor"]) for name in ("rows", "flipped")]
    mean, worst = re.search(r"^tiny +2 cases.* mean (\S+) +worst (\S+)", printed, re.M).groups()
    assert float(mean) == pytest.approx(math.sqrt(math.prod(ratios)), abs=0.01)
    assert float(worst) == max(ratios)

    peers = {row["name"]: row for row in rows_of((out / "peers.csv").read_text())}
    assert float(peers["flipped"]["time_us"]) > 0
    assert (peers["pair"]["time_us"], peers["pair"]["note"]) == ("", "no type bf16")
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")


OURS = (
    "suite,name,device,verified,floor_us,dynreduce_us\n"
    "s,a,chip,1,10,10\ns,b,chip,1,10,40\ns,c,chip,1,10,20\ns,d,chip,0,10,nan\n"
)
PEERS = (
    "suite,name,peer,version,time_us,note\n"
    "s,a,P,2,10.2,\ns,b,P,2,20,\ns,c,P,2,20.8,at least\ns,d,P,2,,refused\n"
)


@pytest.fixture
def comparison(tmp_path, monkeypatch):
    """A folder of results, and the scripts that read it on the path."""
    monkeypatch.syspath_prepend(ROOT / "host/bench")
    (tmp_path / "dynreduce.csv").write_text(OURS)
    (tmp_path / "peers.csv").write_text(PEERS)
    return tmp_path


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").replace("\n", "\r"),
        lambda text: "Results, by name\n\n" + text.replace("suite,name", "Suite, Name") + ",,\n",
    ],
)
def test_results_may_come_back_from_a_spreadsheet(comparison, save):
    from comparison.figures import read_comparison

    clean = read_comparison(comparison)
    for path in comparison.glob("*.csv"):
        path.write_bytes(save(path.read_text()).encode())
    assert read_comparison(comparison) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OURS.replace("floor_us", "flor_us").encode(), "lacks the column floor_us"),
        (OURS.replace(",", ";").replace("40", "40,5").encode(), "line 3 of .*'40,5'"),
        (OURS.replace("40", "40,5").encode(), "line 3 of .* has 7 fields"),
        (f"{OURS}Total,,,3,40,70".encode(), "line 6 of .* is no case"),
        (OURS.encode("utf-16"), "UTF-8"),
        (b"", "names its columns"),
    ],
)
def test_bad_results_are_refused_with_their_cause(comparison, content, cause):
    (comparison / "dynreduce.csv").write_bytes(content)
    result = run(ROOT / "scripts/bench.sh", "--no-build", "--draw", comparison)
    assert result.returncode == 2
    assert re.search(cause, result.stderr)


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_no_output_replaces_the_case_file(cases, tmp_path, link):
    output = tmp_path / "dynreduce.csv" if link else cases
    if link:
        link(cases, output)
        result = run(ROOT / "scripts/bench.sh", "--no-build", f"--cases={cases}", "--out", tmp_path)
        assert (result.returncode, "it is the case file" in result.stderr) == (2, True)
    result = run(BENCH, "--backend", "cpu", "--cases", cases, "--csv", output)
    assert (result.returncode, "it is the case file" in result.stderr) == (2, True)
    assert cases.read_text() == CASES


def test_the_report_does_not_replace_the_results(comparison):
    (comparison / "report.md").symlink_to("peers.csv")
    result = run(ROOT / "scripts/bench.sh", "--no-build", "--draw", comparison)
    assert (result.returncode, "it is the input" in result.stderr) == (2, True)
    assert (comparison / "peers.csv").read_text() == PEERS


@pytest.mark.usefixtures("comparison")
def test_the_report_lists_wins_and_near_misses(tmp_path):
    succeed(ROOT / "scripts/bench.sh", "--no-build", "--draw", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "| dynreduce | 2.00 (4.00), 3 cases |\n| P 2 | ≥1.62 (≥2.08), 3 cases |" in report
    assert "dynreduce FAILED on s/d." in report
    assert report.endswith("| s/b | P | 4.00 | 2.00 | 2.00 |\n| s/a | P | 1.00 | 1.02 | 0.98 |\n")


def test_tuning_times_the_choices_that_it_lists(cases):
    flags = ["--tune", "--exhaustive", "--best", "1", "--others", "1", "--cases", cases]
    timed = rows_of(succeed(BENCH, *flags, "--name", "ro?s", "--backend", "cpu"))
    assert [row["planned"] for row in timed] == ["1", "0", "0"][: max(2, len(timed))]
    assert all(float(row["time_us"]) > 0 for row in timed)

    listed = rows_of(succeed(BENCH, *flags, "--name", "rows", "--arch", "sm_90"))
    assert [(row["planned"], row["time_us"]) for row in listed] == [("1", ""), ("0", ""), ("0", "")]
    assert listed[0].keys() == timed[0].keys()


def test_operations_can_be_replaced_and_made_reproducible():
    def operations(*flags):
        rows = rows_of(succeed(BENCH, "--tune", "--best", "0", "--arch", "gfx90a", *flags))
        return {row["op"] for row in rows}

    assert operations("--suite", "large", "--ops", "mean,var") == {"mean,var"}
    assert operations("--name", "*-sum-*,*-var-*", "--reproducible") == {"sum", "var"}


def test_host_costs(cases):
    printed = succeed(BENCH, "--host-costs", "--cases", cases, "--suite", "tiny")
    assert re.match(
        r"launch: a prepared run \d.*\nplanning: 2 cases, median \d.*\nloading", printed
    )
    without_device = succeed(BENCH, "--host-costs", "--arch", "sm_90", "--suite", "small")
    assert re.fullmatch(r"planning: 6 cases, median \d.*\n", without_device)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--suite", "huge"],
            "no suite 'huge'; there are: large,medium,normalise,paired,ragged,random,",
        ),
        (["--name", "nothing"], "no case is left"),
        (["--ops", "amax"], "absmax"),
        (["--ops", "prod", "--reproducible"], "prod has no reproducible mode"),
        (["--cases", "missing.csv"], "missing.csv is missing"),
        (["--also", "fast"], "no-early-start"),
        (["--backend", "cpu", "--name", "sum-f32-0", "--also", "definition"], "add --ops norm1"),
        (["--arch", "sm_90"], "--arch needs --tune"),
        (["--backend", "cpu", "--csv", "no/such/folder.csv"], "cannot write no/such/folder.csv"),
        (["--calibrate", "--backend", "cpu"], "only a GPU's planner can be calibrated"),
        (["--time-limit", "5"], "--time-limit needs --tune or --calibrate"),
    ],
)
def test_bad_usage(flags, message):
    result = run(BENCH, *flags)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_peers_compute_the_named_operations(library, monkeypatch):
    module = pytest.importorskip(library)
    monkeypatch.syspath_prepend(ROOT / "host/bench")
    from comparison.cases import Case
    from comparison.formulas import numpy_call, torch_call

    # The first output reduces 1, -2, 0 and 4.
    x = module.asarray(np.array([[[1.0, -2], [9, 9]], [[0, 4], [9, 9]]]))
    expected = {
        **dict(sum=3, prod=0, min=-2, max=4, absmax=4, mean=0.75, norm1=7, norm2=21**0.5),
        **dict(prod_nonzero=-8, argmin=1, argmax=3, sumsq=21, logsum=math.log(3), var=4.6875),
        **dict(logsumexp=math.log(sum(map(math.exp, (1, -2, 0, 4)))), std=4.6875**0.5),
        **dict(all=0, any=1, count_nonzero=3),
    }
    case = Case("", "", (2, 2, 2), (4, 2, 1), 0, (0, 2), tuple(expected), "f64", "normal", 1, 0, 1)
    results = (torch_call if library == "torch" else numpy_call)(module, case)(x)
    assert [float(result[0]) for result in results] == pytest.approx(list(expected.values()))
