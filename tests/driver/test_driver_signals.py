"""A signal ends the driver, and leaves nothing behind."""

import contextlib
import os
import resource
import signal
import subprocess
import time

import pytest

ENDING = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]


@contextlib.contextmanager
def stalled(driver, line, ignored=None):
    """The driver, with a full pipe for its output. It prints before it commits its files."""

    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in ENDING:
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(4096))
    os.set_blocking(writing, True)
    with (
        open(reading, "rb") as output,
        subprocess.Popen(
            driver.command(line),
            cwd=driver.folder,
            env=driver.environment,
            stdout=writing,
            stderr=subprocess.PIPE,
            preexec_fn=prepare,
        ) as process,
    ):
        os.close(writing)
        try:
            yield process, output
        finally:
            process.kill()


def wait_for(process, folder, pattern):
    deadline = time.monotonic() + 120
    # Unlike Path.rglob, os.walk bears a folder that vanishes under it.
    while not any(pattern in name for _, dirs, files in os.walk(folder) for name in dirs + files):
        if process.poll() is not None:
            return False
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return True


@pytest.mark.parametrize("number", ENDING)
@pytest.mark.parametrize("flags", ["--output y.npy -o 1", "--emit new/folder"])
def test_no_output_stays_and_none_is_changed(cpu, number, flags):
    (cpu.folder / "y.npy").write_text("earlier")
    before = cpu.files()
    with stalled(cpu, f"-D 64,300 -R 1 {flags}") as (process, _):
        assert wait_for(process, cpu.folder, ".dynreduce-"), process.stderr.read()
        process.send_signal(number)
        assert process.wait(60) == -number
    assert cpu.files() == before


def test_a_signal_that_was_ignored_stays_ignored(cpu):
    with stalled(cpu, "-D 64,300 -R 1 --output y.npy", signal.SIGHUP) as (process, output):
        assert wait_for(process, cpu.folder, ".dynreduce-"), process.stderr.read()
        process.send_signal(signal.SIGHUP)
        output.read()
        assert process.wait(60) == 0
    assert cpu.load("y.npy").size == 64


@pytest.mark.parametrize(
    ("flags", "scratch"), [("--backend cpu", "kernel.cpp"), ("--arch gfx90a", "comgr-")]
)
def test_no_compile_folder_stays(anywhere, flags, scratch):
    temporary = anywhere.folder / "tmp"
    temporary.mkdir()
    anywhere.environment["TMPDIR"] = str(temporary)
    before = anywhere.files()
    with stalled(anywhere, f"-D 64,300 -R 1 -O var --emit out {flags}") as (process, _):
        if not wait_for(process, temporary, scratch):
            message = process.stderr.read().decode()
            assert "was not found" in message
            pytest.skip(message.splitlines()[0])
        process.send_signal(signal.SIGINT)
        # What cleans up keeps standard error open until it is done.
        assert process.communicate(timeout=60)[1] == b""
        assert process.returncode == -signal.SIGINT
    assert anywhere.files() == before
