"""dynreduce.torch in whole programs: threads, workers, graphs, the compiler and the command."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from enabling import compare, reasons, served, torch, with_ours

import dynreduce.torch

F = torch.nn.functional
ROOT = Path(__file__).parents[2]
SUM = "aten::sum.dim_IntList"


def python(*arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=600,
    )


def test_threads_call_at_the_same_time(device):
    def sums(rows):
        x = torch.ones(rows, 4096, device=device)
        return all(x.sum(1).tolist() == [4096] * rows for _ in range(20))

    def run():
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(sums, [60, 60, 61, 62] * 2))

    assert with_ours(run) == ([True] * 8, {SUM: {"served": 160, "declined": {}}})


def test_the_cpu_borrows_pytorchs_threads_and_their_number_changes_no_bit():
    def our_threads():
        """The status of each, which counts how often it has gone to sleep."""
        tasks = Path("/proc/self/task").iterdir()
        ours = [task for task in tasks if (task / "comm").read_text() == "dynreduce\n"]
        return [(task / "status").read_text().partition("voluntary_ctxt")[2] for task in ours]

    x, threads, results = torch.randn(600, 4096), torch.get_num_threads(), []
    before = our_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(with_ours(lambda: x.sum(1))[0])
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)
    assert our_threads() == before
    torch.testing.assert_close(results[0], x.double().sum(1).float(), rtol=0, atol=1e-3)


class Sums(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, number):
        dynreduce.torch.report(reset=True)
        total = torch.ones(60 + number, 4096).sum(1)[0]
        return total.item(), dynreduce.torch.report()[SUM]["served"]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.needs_compiler
def test_forked_dataloader_workers_are_served():
    with dynreduce.torch.enabled():
        torch.ones(600, 4096).sum(1)
        loader = torch.utils.data.DataLoader(
            Sums(), batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=300
        )
        assert list(map(tuple, loader)) == [(4096, 1)] * 4


def test_a_cuda_graph_captures_even_a_first_call():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    x = torch.randn(64, 24, 61, 61, device="cuda")
    running = torch.ones(2, 2, 24, device="cuda")

    def step(mean, var):
        return F.batch_norm(x, mean, var, training=True), x.std(), x.softmax(2)

    # cuDNN cannot start within a capture.
    step(*running[0].clone())
    graph = torch.cuda.CUDAGraph()

    def capture():
        # After the tests of JAX, its threads may call CUDA while we compile.
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            return step(*running[0])

    ours, report = with_ours(capture)
    assert len(served(report)) == 3
    assert not reasons(report)
    for _ in range(2):
        x.normal_()
        graph.replay()
        torch.testing.assert_close(ours, step(*running[1]))
    torch.testing.assert_close(running[0], running[1])


def test_a_call_runs_on_the_current_stream():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    x = torch.zeros(64, 4096, device="cuda")
    with dynreduce.torch.enabled():
        x.sum(1)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**8)
            assert x.fill_(1).sum(1).tolist() == [4096] * 64


def test_a_compiled_function_keeps_its_results(device):
    def loss(x):
        return (F.rms_norm(x, [8]).log_softmax(1) * x).sum(1)

    backend = "inductor" if device == "cuda" else "aot_eager"
    x = torch.randn(5, 8, device=device, requires_grad=True)

    def compiled(x):
        torch.compiler.reset()
        return torch.compile(loss, fullgraph=True, backend=backend)(x)

    assert not reasons(compare(compiled, x))


def test_torch_compile_does_not_trace_our_kernels():
    from torch._dynamo.utils import counters

    def frames_seen():
        torch.compiler.reset()
        counters.clear()
        # The compiler skips this frame, and then watches each frame that starts within it.
        skipped = torch.compiler.disable(lambda x: x.sum(1), recursive=False)
        compiled = torch.compile(lambda x: skipped(x), backend="eager")
        assert compiled(torch.ones(77, 8)).tolist() == [8] * 77
        return counters["frames"]["total"]

    assert with_ours(frames_seen) == (frames_seen(), {SUM: {"served": 1, "declined": {}}})


def test_the_command_runs_a_script_as_python_would_even_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "neighbour.py").write_text("ROWS = 2")
    script = tmp_path / "script.py"
    script.write_text(
        "import atexit, pickle, sys, torch, neighbour\n"
        "class Saved: pass\n"
        "atexit.register(lambda: print(bool(pickle.dumps(Saved())), __file__))\n"
        "x = torch.ones(neighbour.ROWS, 4)\n"
        "print(__name__, sys.argv[1:], x.sum(1).tolist(), x.sum(1).amax().item())\n"
        "sys.exit(3)\n"
    )
    result = python(
        *("-m", "dynreduce.torch", "--report", script.name, "--report", "--", "-h"),
        DYNREDUCE_CXX=str(tmp_path / "no-compiler"),
        DYNREDUCE_CACHE=str(tmp_path / "kernels.db"),
        DYNREDUCE_SYSTEM_CACHE="off",
    )
    assert result.stdout == f"__main__ ['--report', '--', '-h'] [4.0, 4.0] 4.0\nTrue {script}\n"
    assert result.returncode == 3
    assert result.stderr.count("Warning") == 1
    assert "no-compiler" in result.stderr
    assert f"{SUM}: 0 served; 2 declined: no kernel could be compiled" in result.stderr


def test_a_pytorch_that_is_too_old_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cu128")
    monkeypatch.delitem(sys.modules, "dynreduce.torch")
    with pytest.raises(ImportError, match=r"needs PyTorch 2\.10 or later, and this is 2\.9\.1"):
        __import__("dynreduce.torch")


def test_the_example_times_a_model(tmp_path):
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    config = transformers.GPT2Config(vocab_size=64, n_embd=8, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    letters = {letter: number for number, letter in enumerate("abcdefghijklmnopqrstuvwxyzA.,Ġ")}
    transformers.GPT2Tokenizer(letters, []).save_pretrained(tmp_path)
    result = python(ROOT / "examples/python/faster_language_model.py", tmp_path, "--rounds=1")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("ms with dynreduce") == 2
    assert "aten::native_layer_norm_backward {'served': 6, 'declined': {}}" in result.stdout
