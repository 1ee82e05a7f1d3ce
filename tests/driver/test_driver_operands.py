"""--where and --weights."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.array([[1, np.nan, 3], [8, 2, 4]], "f4")


def test_a_mask_and_weights_broadcast_in_any_order(driver):
    driver.save("m.npy", np.array([True, False, True]))
    driver.save("w.npy", np.asfortranarray([[1, 9, 3], [1, 9, 1]], ">f4"))
    result = driver.reduce(X, "-R 1 -O mean --where m.npy --weights w.npy")
    assert_array_equal(result, np.array([2.5, 6], "f4"), strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("bfloat16", "bf16"), ("float8_e4m3fn", "f8e4m3")])
def test_weights_of_no_stated_type_are_named_by_their_own_flag(cpu, name, dtype):
    cpu.save("w.npy", np.array([1, 2, 0.5], getattr(ml_dtypes, name)))
    assert f"--weights-dtype {dtype}" in cpu.fails(f"-D 3 --dtype {dtype} --weights w.npy")
    assert "dtype" not in cpu.fails("-D 3 --where w.npy")
    result = cpu.reduce(X[1], f"--weights w.npy --weights-dtype {dtype}")
    assert_array_equal(result, np.array(14, "f4"), strict=True)


def test_weights_are_converted_on_request(cpu):
    cpu.save("w.npy", np.array([1, 2, 0.5]))
    result = cpu.reduce(X[1], "--weights w.npy --weights-dtype f32")
    assert_array_equal(result, np.array(14, "f4"), strict=True)
    assert "--weights-dtype needs --weights" in cpu.fails("-D 3 --weights-dtype f32")


def test_an_output_without_elements_has_the_index_minus_one(cpu):
    cpu.save("m.npy", np.array([[False], [True]]))
    assert_array_equal(cpu.reduce(X, "-R 1 -O argmin --where m.npy"), [-1, 1])


def test_bad_operands_are_refused_and_nothing_is_lost(cpu):
    cpu.save("m.npy", np.ones(2, bool))
    cpu.save("w.npy", np.ones(3, "f4"))
    assert "the input has the shape [2, 3], the mask [2]" in cpu.fails("-D 2,3 --where m.npy")
    assert "it must be of bool" in cpu.fails("-D 2,3 --where w.npy")
    assert "max takes no weights" in cpu.fails("-D 2,3 -O max --weights w.npy")
    assert "it is the input" in cpu.fails("-D 2,3 --weights w.npy --output w.npy")
    assert "absent.npy" in cpu.fails("-D 2,3 --where absent.npy")
