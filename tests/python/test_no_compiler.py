"""A process that finds neither a compiler nor a stored kernel."""

import os
import subprocess
import sys

import pytest

NOTHING = {
    "DYNREDUCE_CXX": "/no/compiler",
    "DYNREDUCE_CACHE": "off",
    "DYNREDUCE_SYSTEM_CACHE": "off",
}


def run(code):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | NOTHING, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def test_what_is_built_in_is_computed_with_one_warning_and_a_text_is_refused():
    result = run("""
import numpy as np, dynreduce
x = np.array([[3, -4], [0, 0]], np.int16)
print(dynreduce.norm2(x, 1), dynreduce.argmin(x), dynreduce.softmax(x[1]))
try:
    dynreduce.reduce(x, dynreduce.Operation(expression="x * x"))
except RuntimeError as error:
    print(str(error).partition(":")[0])
""")
    assert result.stdout == "[5. 0.] 1 [0.5 0.5]\nan expression or a definition needs a compiler\n"
    (warning,) = result.stderr.splitlines()
    assert "general path" in warning
    assert "Install the compiler" in warning


def test_pytorch_gets_its_gradients_and_keeps_what_it_does_more_quickly():
    pytest.importorskip("torch", minversion="2.10", reason="PyTorch is not installed")
    result = run("""
import torch, dynreduce, dynreduce.torch
x = torch.zeros(1, 2, dtype=torch.bfloat16, requires_grad=True)
(dynreduce.cross_entropy(x, torch.tensor([1])).sum() + dynreduce.logsumexp(x)).backward()
print(x.grad.tolist())
for reproducible in (False, True):
    with dynreduce.torch.enabled(reproducible):
        torch.ones(4, 2).sum(1)
        torch._foreach_norm([torch.ones(3)] * 2)
    report = dynreduce.torch.report(reset=True)
    names = ("aten::sum.dim_IntList", "aten::_foreach_norm.Scalar")
    print([report[name]["served"] for name in names])
""")
    assert result.stdout.split("\n") == ["[[1.0, 0.0]]", "[0, 0]", "[1, 1]", ""]
