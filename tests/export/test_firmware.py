"""C for firmware has the error that its comment states. Tables are simulated."""

import ctypes
import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest

import symciper
from symciper import InputError, SymciperWarning
from tests import zoo

X = np.linspace(0.2, 3, 120)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize("kind", [kind for kind in (*zoo.KINDS, *zoo.FORMULAS) if kind != "tiny and huge"])
def test_firmware_has_the_error_that_its_comment_states(kind, tmp_path):
    model, inputs, _ = zoo.specimen(kind)
    with warnings.catch_warnings(action="ignore", category=SymciperWarning):
        source = model.to_c(dtype="float", clamp=True)
    flags = "-std=c99 -Wall -Wextra -Wconversion -Wdouble-promotion -Werror -ffp-contract=off -shared -fPIC -xc -"
    subprocess.run(["cc", *flags.split(), "-o", tmp_path / "model.so", "-lm"], input=source.encode(), check=True)
    function = ctypes.CDLL(str(tmp_path / "model.so")).predict
    function.restype = ctypes.c_float
    rounded = {name: v.astype(np.float32).astype(float) if v.dtype == float else v for name, v in inputs.items()}
    coded = [np.unique(v, return_inverse=True)[1] if v.dtype == object else v for v in rounded.values()]
    computed = [function(*map(ctypes.c_float, row)) for row in np.array(coded, dtype=float).T]
    stated = float(re.search(r"by at most (\S+), which", " ".join(source.split()))[1])
    assert np.abs(computed - model.predict(rounded)).max() <= 2 * stated < 1e-3 * np.abs(computed).max()
    assert "double" not in re.sub(r"/\*.*?\*/|double_", "", source, flags=re.DOTALL)


def test_firmware_centres_a_polynomial_far_from_zero():
    x = np.linspace(3000, 4000, 200)
    model = symciper.fit({"x": x}, np.sin(x / 300), "(1 + x + x^2)^3")
    code = model.to_c(dtype="float", clamp=True).partition("{")[2]
    assert code.count("*") == 7 and "(x - 3500.0f)" in code and "if (x > 4000.0f) { x = 4000.0f; }" in code


def test_firmware_says_when_a_float_will_not_do():
    with pytest.raises(InputError, match="beyond the range of a float"):
        symciper.fit({"x": X}, 1e50 * X, "x").to_c(dtype="float")
    with pytest.warns(SymciperWarning, match="Rounding to float adds"):
        symciper.fit({"x": X + 1e3}, np.sin(100 * (X + 1e3)), "sin(100*x)").to_c(dtype="float")
    with pytest.raises(InputError, match="dtype must be"):
        symciper.fit({"x": X}, X, "x").to_c(dtype="half")
