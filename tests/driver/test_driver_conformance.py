"""The cases of reported.jsonl: kinds of input on which other libraries gave wrong results.

`data`, `values` and `indices` are flat lists, or {"cycle": values to repeat, "set": changes}.
`strides`, `offset` and `storage` make a view, and `error` marks a problem that must be refused.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

LINES = Path(__file__).with_name("reported.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, LINES)}


def file_type(name):
    if name == "bool":
        return np.dtype(bool)
    if name == "bf16" or name.startswith("f8"):
        return np.dtype("f4")
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def elements(description, count, dtype):
    if isinstance(description, list):
        return np.array(description, object).astype(dtype)
    array = np.resize(np.array(description["cycle"] * 1000, object).astype(dtype), count)
    for position, value in description.get("set", ()):
        array[position] = dtype.type(value)
    return array


def commas(numbers):
    return ",".join(str(number) for number in numbers)


def expected_type(case):
    flags = case.get("flags", [])
    given = file_type(case["dtype"])
    if "--out-dtype" in flags:
        return file_type(flags[flags.index("--out-dtype") + 1])
    if case["op"].startswith("arg"):
        return np.dtype("i8")
    if given.kind == "f" or case["op"] in ("min", "max"):
        return given
    return np.dtype({"absmax": f"u{given.itemsize}", "sum": "i8", "mean": "f8"}[case["op"]])


@pytest.mark.parametrize("name", CASES)
def test_reported_case(driver, name):
    case = CASES[name]
    lengths = case["lengths"]
    line = f"-O {case['op']} --dtype {case['dtype']} {' '.join(case.get('flags', []))}"
    if "axes" in case:
        line += f" -R {commas(case['axes']) or 'none'}"
    if "indices" in case:
        line += " --output-indices i.npy"
    count = case.get("storage", math.prod(lengths))
    data = elements(case["data"], count, file_type(case["dtype"]))
    if "strides" in case:
        line += f" -D {commas(lengths)} --strides {commas(case['strides'])}"
        line += f" --offset {case.get('offset', 0)}"
    else:
        data = data.reshape(lengths)

    if case.get("error"):
        driver.save("x.npy", data)
        driver.fails(f"--input x.npy --output y.npy {line}")
        return
    values = driver.reduce(data, line)
    shape = tuple(np.delete(lengths, case["axes"])) if "axes" in case else ()
    assert (values.shape, values.dtype) == (shape, expected_type(case))
    if "rtol" in case:
        expected = elements(case["values"], values.size, np.dtype("f8"))
        np.testing.assert_allclose(values.ravel(), expected, case["rtol"], case.get("atol", 0))
    else:
        expected = elements(case["values"], values.size, values.dtype)
        np.testing.assert_array_equal(values.ravel(), expected)
    if "indices" in case:
        indices = elements(case["indices"], values.size, np.dtype("i8")).reshape(shape)
        np.testing.assert_array_equal(driver.load("i.npy"), indices, strict=True)
