"""What a `PDESystem` gives: SymPy, LaTeX, HTML, a picture and a saved file."""

import json
import shutil

import numpy as np
import pytest
import sympy

import symciper
from tests.fields.solutions import T, X, add_noise, burgers, heat
from tests.pictures import assert_legible, new_figure


@pytest.fixture(scope="module")
def system():
    return symciper.discover_pde(add_noise(burgers(), 0.002), T, X)


def test_sympy_can_put_another_solution_into_the_equation(system):
    t, x = sympy.symbols("t x")
    (equation,) = system.equations
    shock = 1 - sympy.tanh((x - t) / 0.4)
    left, right = (
        float(side.subs(sympy.Function("u")(t, x), shock).doit().subs({t: 0, x: 0.2})) for side in equation.args
    )
    assert left > 1 and right == pytest.approx(left, rel=0.01)


def test_latex_has_partial_derivatives(system):
    assert r"\frac{\partial u}{\partial t} &= " in system.to_latex()
    assert r"\frac{\partial^{2} u}{\partial x^{2}}" in system.to_latex()


def test_a_name_is_escaped(tmp_path):
    odd = symciper.discover_pde({"<b>50% & #1": heat()}, T, X)
    assert "<b>50" not in odd._repr_html_() and r"\%" in odd.to_latex()
    if shutil.which("pdflatex"):
        from tests.export.readers import typeset

        typeset(tmp_path, [f"${odd.to_latex()}$"])


def test_the_picture_shows_a_small_residual(system):
    figure = new_figure(figsize=(11, 3), layout="constrained")
    axes = symciper.plot.pde(system, ax=figure.subplots(1, 3))
    field, rate, residual = (ax.images[0].get_array().T for ax in axes)
    np.testing.assert_allclose(field, burgers(), atol=0.02)
    true_rate = np.gradient(burgers(), T, axis=0)
    assert np.corrcoef(rate[15:45, 15:75].ravel(), true_rate[15:45, 15:75].ravel())[0, 1] > 0.95
    assert residual.std() < 0.05 * rate.std()
    assert_legible(figure)
    with pytest.raises(symciper.InputError, match="3 Axes"):
        symciper.plot.pde(system, ax=axes[:2])


def test_a_saved_system_loads_as_it_was(system, tmp_path):
    system.save(tmp_path / "pde.json")
    loaded = symciper.load(tmp_path / "pde.json")
    for name in ("equations", "parameters", "order", "axes", "noise", "verdict", "notes"):
        assert getattr(loaded, name) == getattr(system, name)
    assert str(loaded) == str(system)
    with pytest.raises(symciper.InputError, match="keeps no fields"):
        symciper.plot.pde(loaded)


@pytest.mark.parametrize(
    "damage", [{"order": 2}, {"axes": ["t", "y"]}, {"states": ["v"]}, {"noise": []}, {"verdict": "?"}, {"models": []}]
)
def test_a_damaged_file_is_refused(system, tmp_path, damage):
    path = tmp_path / "pde.json"
    system.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(symciper.InputError, match="damaged"):
        symciper.load(path)
