"""Real jobs and dynreduce-cache, each test with a database of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("DYNREDUCE_BUILD_DIR", HERE.parents[1] / "build")).resolve()


class Machine:
    """Runs our programs. A keyword in capitals sets a variable, or with None unsets it."""

    def __init__(self, folder, compiler):
        self.folder = folder
        self.compiler = compiler
        self.database = folder / "cache" / "kernels.db"
        self.driver = BUILD / "host/driver_online/reduce_driver_online"

    def start(self, command, **keywords):
        variables = {k: v for k, v in os.environ.items() if "_CACHE" not in k}
        variables |= {"DYNREDUCE_CACHE": self.database, "DYNREDUCE_CXX": self.compiler}
        variables |= {k: v for k, v in keywords.items() if k.isupper()}
        return subprocess.Popen(
            [str(word) for word in command],
            env={k: str(v) for k, v in variables.items() if v is not None},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **{k: v for k, v in keywords.items() if not k.isupper()},
        )

    def start_job(self, *flags, **keywords):
        problem = flags or ("-D", "64,300", "-R", "1")
        return self.start([self.driver, "--backend=cpu", "-v1", "--json", *problem], **keywords)

    @staticmethod
    def finish_job(process):
        """Requires a verified result. Returns the report, with the warnings added."""
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        report = json.loads(output)
        assert report["verified"] is True
        return report | {"warnings": errors.splitlines()}

    def job(self, *flags, **keywords):
        return self.finish_job(self.start_job(*flags, **keywords))

    def start_tool(self, *words, **keywords):
        return self.start([BUILD / "cache/dynreduce-cache", *words], **keywords)

    def tool(self, *words, status=0, **keywords):
        """Returns standard output, or for a failure standard error."""
        process = self.start_tool(*words, **keywords)
        output, errors = process.communicate(timeout=600)
        assert process.returncode == status, output + errors
        return errors if status else output

    def signatures(self, *file):
        return [line.split("\t")[0] for line in self.tool("list", *file).splitlines()]


@pytest.fixture(scope="session")
def remembering_compiler(tmp_path_factory):
    """The jobs would otherwise compile the same two kernels a hundred times."""
    return shutil.copy(HERE / "remembering-c++.sh", tmp_path_factory.mktemp("compiler"))


@pytest.fixture
def machine(tmp_path, remembering_compiler):
    return Machine(tmp_path, remembering_compiler)


@pytest.fixture(scope="session")
def failing_writes(tmp_path_factory):
    """Gives the variables under which a program's writes to kernels.db fail, from the n-th on."""
    library = tmp_path_factory.mktemp("preload") / "failing_writes.so"
    source = HERE / "failing_writes.cpp"
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library], check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return lambda way, n: {"LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer, f"{way}_AT_WRITE": n}
