"""``symciper pde`` reads .npz and .mat files as people save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import symciper
from symciper.command import main
from tests.fields.solutions import T, X, assert_equation, heat, superpose

U = heat()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def find(line):
    assert main(["pde", *line.split(), "--save", "pde.json"]) == 0
    return symciper.load("pde.json")


def test_from_a_file_to_json_and_latex(capsys):
    np.savez("heat.npz", u=U, t=T, x=X)
    system = find("heat.npz --json")
    record = json.loads(capsys.readouterr().out)
    assert (record["verdict"], record["order"], record["notes"]) == ("law", 1, [])
    assert record["parameters"]["u_t: u_xx"]["value"] == pytest.approx(0.3, rel=1e-3)
    assert main(["export", "pde.json", "--to", "latex"]) == 0
    assert capsys.readouterr().out == system.to_latex() + "\n"
    assert main(["export", "pde.json", "--to", "c"]) == main(["predict", "pde.json", "heat.npz"]) == 2
    assert capsys.readouterr().err.count("partial differential equations") == 2


def test_options_and_a_picture():
    pytest.importorskip("matplotlib")
    np.savez("heat.npz", u=U, dt=T[1])
    system = find(f"heat.npz --t dt --x {X[1]} --require u_x --order 1 --plot heat.png")
    assert [estimate.value for estimate in system.parameters.values()] == pytest.approx([0, 0.3], abs=1e-3)
    assert Path("heat.png").read_bytes().startswith(b"\x89PNG")


def test_matlab_with_the_time_last_and_complex_round_off():
    savemat("heat.mat", {"usol": U.T + 1e-12j, "tt": T[:, None], "x": X[None], "nu": 0.3})
    system = find("heat.mat --fields u=usol --t tt")
    assert_equation(system.models["u"], "0.3*u_xx")
    assert all(words in " ".join(system.notes) for words in ("order xt", "not used: 'nu'", "round-off"))


def test_a_complex_field_is_two():
    np.savez("wave.npz", psi=superpose(lambda k: -0.5j * k**2, T, X), t=T, x=X)
    assert_equation(find("wave.npz").models["psi_re"], "-0.5*psi_im_xx")


def test_a_square_matlab_array_needs_its_layout(capsys):
    savemat("heat.mat", {"u": U[:, :60].T, "t": T, "x": X[:60]})
    assert main(["pde", "heat.mat"]) == 2
    assert "--layout tx or xt" in capsys.readouterr().err
    assert_equation(find("heat.mat --layout xt").models["u"], "0.3*u_xx")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.npz", "Cannot read"),
        ("table.csv", ".npz and .mat"),
        ("text.npz", "damaged"),
        ("text.mat", "damaged"),
        ("objects.npz", "plain arrays"),
        ("new.mat", "-v7"),
        ("heat.npz", "--t, --x"),
        ("heat.npz --t times --fields v", "no array 'v'"),
        ("heat.npz --t x", "t has 90"),
        ("heat.npz --t u", "Name a vector or a step"),
        ("heat.npz --t times --y 1", "does not suit the axes"),
        ("heat.npz --t times --layout ty", "the letters tx"),
        ("heat.npz --t times --fields u,u", "twice"),
    ],
)
def test_bad_input(line, message, capsys):
    np.savez("heat.npz", u=U, times=T, x=X)
    np.savez("objects.npz", u=np.array([{}]))
    Path("text.npz").write_text("a,b\n1,2\n")
    Path("text.mat").write_text("a,b\n1,2\n")
    Path("new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert main(["pde", *line.split()]) == 2
    assert message in capsys.readouterr().err
