"""Exports as the programs that read them take them."""

import contextlib
import re
import shutil
import subprocess

import numpy as np
import pytest

import symciper
from symciper import InputError

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def cc(source, *flags):
    run = subprocess.run(["cc", *flags, "-xc", "-"], input=source, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def names_in_math_h(*flags):
    header = cc("#include <math.h>", "-E", "-P", "-dD", *flags)
    return sorted(set(re.findall(r"\b[A-Za-z]\w*", header)))


@pytest.mark.parametrize("name", ["y1", "erf", "round", "log10", "sinf", "erfcl", "isnan", "exp10", "cabs", "float_t"])
def test_a_c_function_cannot_have_a_name_from_the_math_library(planted, name):
    with pytest.raises(InputError, match=f"'{name}' .* Choose another"):
        symciper.fit(planted, "y", "a").to_c(name)


@needs_cc
@pytest.mark.parametrize("standard", ["-std=c99", "-std=gnu11"])
def test_every_name_in_math_h_is_refused_or_compiles(planted, standard):
    model = symciper.fit(planted, "y", "sin(a)")
    sources = [model.to_c(name) for name in ("y", "y2", "cost", "gamma_ray", "M_Earth")]
    for name in set(names_in_math_h(standard)) - {"y"}:
        with contextlib.suppress(InputError):
            sources.append(model.to_c(name))
    cc("".join(sources), standard, "-Wall", "-Werror", "-fsyntax-only")


@needs_cc
def test_an_argument_is_renamed_only_if_it_has_to_be():
    names = ["y1", "gamma", "round", "isnan", "M_PIl", "SNAN", "sin"]
    table = dict(zip(names, np.random.default_rng(0).normal(size=(7, 20)), strict=True))
    source = symciper.fit(table, np.arange(20), "y1 + gamma + round + isnan + M_PIl + SNAN").to_c()
    assert re.findall(r"    double (\w+)", source) == ["y1", "gamma", "round", "isnan", "M_PIl_", "SNAN_", "sin_"]
    cc(source, "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only")
