"""The MPI example, against NumPy on the whole matrix."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

ROWS = 6000
# Uneven, and some of them empty.
SPLITS = {1: [6000], 2: [4100, 1900], 3: [0, 2500, 3500], 5: [1100, 0, 1700, 3200, 0]}
# Open MPI's settings for root, for more ranks than cores, and for one machine with no network.
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": 1,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct",
    "OMPI_MCA_odls_base_sigkill_timeout": 0,
    # A rank that hangs fails its test.
    "MPIEXEC_TIMEOUT": 120,
}

WHOLE = 1 + (np.arange(ROWS * 4).reshape(ROWS, 4) * 7919 % 2001 - 1000) / 8192
SUMS = {
    "sum": WHOLE.sum(0),
    "mean": WHOLE.mean(0),
    "norm2": np.linalg.norm(WHOLE, axis=0),
    "argmax": WHOLE.argmax(0),
}
MOMENTS = {
    "var": WHOLE.var(0),
    "std": WHOLE.std(0),
    "norm1": WHOLE.sum(0),
    "sumsq": (WHOLE**2).sum(0),
    "logsum": np.log(WHOLE.sum(0)),
    "logsumexp": np.log(np.exp(WHOLE).sum(0)),
    "prod": WHOLE.prod(0),
    "prod_nonzero": WHOLE.prod(0),
}
EXACT = {
    "min": WHOLE.min(0),
    "max": WHOLE.max(0),
    "absmax": WHOLE.max(0),
    "argmin": WHOLE.argmin(0),
    "all": WHOLE.all(0),
    "any": WHOLE.any(0),
    "count_nonzero": np.count_nonzero(WHOLE, axis=0),
}


@pytest.fixture(scope="module")
def program(shell):
    """DYNREDUCE_TEST_MPI_EXAMPLE names one that was built elsewhere."""
    path = Path(
        os.environ.get(
            "DYNREDUCE_TEST_MPI_EXAMPLE", shell.build / "tests/embedding/examples/mpi_columns"
        )
    )
    if shutil.which("mpirun") is None or not path.exists():
        pytest.skip("MPI is missing")
    return path


@pytest.fixture(scope="module")
def mpirun(shell, program):
    """Starts a rank for each list of arguments."""

    def start(ranks):
        words = [word for own in ranks for word in (":", "-n", 1, program, *own)]
        return shell.attempt("mpirun", *words[1:], **MPI_SETTINGS)

    return start


def checked_results(mpirun, expected, rows, flags=(), first_backend="cpu"):
    """The printed results, which must be the same on every rank."""
    ranks = [["--rows", own, *flags, *expected] for own in rows]
    ranks[0] += ["--backend", first_backend]
    done = mpirun(ranks)
    assert done.returncode == 0, done.stderr
    lines = re.findall(r"^rank (\d+) (\w+): (.*)", done.stdout, re.MULTILINE)
    assert sorted(line[:2] for line in lines) == sorted(
        (str(rank), op) for rank in range(len(rows)) for op in expected
    )
    for _, op, values in lines:
        exact = op in EXACT or op == "argmax"
        np.testing.assert_allclose(
            np.array(values.split(), float), expected[op], rtol=0 if exact else 1e-5, err_msg=op
        )
    return {line[1:] for line in lines}


@pytest.mark.parametrize("ranks", SPLITS)
@pytest.mark.parametrize("expected", [MOMENTS, EXACT], ids=["moments", "exact"])
def test_every_rank_gets_the_results_of_the_whole(mpirun, expected, ranks):
    assert len(checked_results(mpirun, expected, SPLITS[ranks])) == len(expected)


def test_reproducible_bits_are_the_same_for_every_split(mpirun):
    results = [checked_results(mpirun, SUMS, rows, ["--reproducible"]) for rows in SPLITS.values()]
    assert len(set.union(*results)) == len(SUMS)


def test_one_rank_on_a_gpu_and_one_on_the_cpu(mpirun):
    probe = mpirun([["--backend", "cuda", "any"]])
    if probe.returncode != 0 and re.search("no device|NVIDIA's driver|built without", probe.stderr):
        pytest.skip("there is no CUDA device")
    for expected in (MOMENTS, EXACT, SUMS):
        checked_results(mpirun, expected, SPLITS[2], first_backend="cuda")
    mixed = checked_results(mpirun, SUMS, SPLITS[2], ["--reproducible"], "cuda")
    assert mixed == checked_results(mpirun, SUMS, SPLITS[1], ["--reproducible"])


@pytest.mark.parametrize(
    ("odd_one", "message"),
    [
        (["--columns", 5, *EXACT], "part 1 have the output lengths [5]; the plan has [4]"),
        ([*MOMENTS], "part 1 have 8 operations; the plan has 7"),
        (["median"], "on rank 1, unknown operation 'median'"),
        (["--rows", "1e3", "sum"], "on rank 1, '1e3' is not a length"),
        (["--reproducible", "prod"], "on rank 1, prod has no reproducible mode"),
    ],
    ids=["columns", "operations", "arguments", "length", "problem"],
)
def test_one_ranks_fault_is_an_error_on_all(mpirun, odd_one, message):
    done = mpirun([["--rows", 6000, *EXACT], ["--rows", 0, *odd_one], ["--rows", 0, *EXACT]])
    assert (done.returncode, done.stdout) == (1, "")
    failures = re.findall(r"^rank (\d) failed: (.*)", done.stderr, re.MULTILINE)
    assert sorted(rank for rank, text in failures if message in text) == ["0", "1", "2"], (
        done.stderr
    )
