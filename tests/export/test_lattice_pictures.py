"""Pictures and GraphML files of searched and complete lattices."""

import math
import sys
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError, Lattice, draw_lattice
from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.terms import Atom, build_structure, power
from symciper.export import typeset
from symciper.export.pictures import lattice_file
from symciper.export.pictures.search_trace import SearchTrace
from symciper.results.public.result import unwrap_result
from tests import zoo
from tests.pictures import assert_legible, new_figure, planted, searched, texts

matplotlib = pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


def drawn(source):
    """Return a picture's Axes of nodes and its lines of text, having checked that they can be read."""
    ax = lattice_file.draw_figure(
        SearchTrace.from_source(unwrap_result(source) if isinstance(source, symciper.Result) else source), new_figure()
    )
    assert_legible(ax.figure)
    return ax, [text.get_text() for text in texts(ax.figure)]


def chain(names, steps, others=()):
    """Return the lattice of a search that added a long term at every step."""
    ledger, node = LatticeBuilder(Lattice.complete(names, 1)._alphabet), None
    terms = [power(Atom(0), 1 + step % 9) + power(Atom(1), 1 + step // 9) + power(Atom(2)) for step in range(steps)]
    for step in range(steps + 1):
        node, _ = ledger.add(build_structure(terms[:step]), node)
        ledger.nodes[node].update(bits=-12.5 * step, state="fitted")
    for exponent, (bits, state) in enumerate(others, 1):
        node, _ = ledger.add((power(Atom(0), exponent),), sympy.S.Zero)
        ledger.nodes[node].update(bits=bits, state=state)
    return ledger.lattice


@pytest.mark.parametrize(
    "suffix, start", [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("graphml", b"<?xml")]
)
def test_the_same_search_gives_the_same_bytes_whatever_the_style(tmp_path, suffix, start):
    found, inputs, y = planted()
    draw_lattice(found, first := tmp_path / f"first.{suffix}")
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black", "font.size": 20}):
        draw_lattice(symciper.discover(inputs, y), second := tmp_path / f"second.{suffix}")
    assert first.read_bytes().startswith(start) and first.read_bytes() == second.read_bytes()
    assert b"CreationDate" not in first.read_bytes()


def test_a_search_shows_every_node_its_derivation_and_the_runner_up():
    found = planted()[0]
    ax, lines = drawn(found)
    nodes, steps = found.lattice.graph.nodes, found.lattice.derivation(found.best.structure)
    heights = max((collection.get_offsets() for collection in ax.collections), key=len)[:, 1]
    np.testing.assert_allclose(heights, [nodes[node]["bits"] - found.best.bits for node in nodes], atol=1e-6)
    way = [[sum(nodes[step]["degrees"]), nodes[step]["bits"] - found.best.bits] for step in steps]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), way, atol=1e-6)
    for term in ("a²·b", "c·d", "b"):
        assert f"add {term}" in lines or any(line.endswith(f"→ {term}") for line in lines)
    close = lines[lines.index("What came close, as a change to the chosen equation") :]
    assert close[2] == f"+{found.runners_up[0].bits - found.best.bits:.1f}"


def test_own_axes_get_the_steps_labelled_in_place():
    ax = symciper.plot.lattice(chain(["p", "q", "r"], 2), ax=new_figure(layout="constrained").add_subplot())
    assert {text.get_text() for text in ax.texts} == {"add p·q·r", "add p²·q·r"}
    assert_legible(ax.figure)


@pytest.mark.slow
def test_ten_thousand_nodes_make_a_small_file(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (200, 14))
    y = X[:, :8].sum(axis=1) + X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + rng.normal(0, 0.3, 200)
    found = symciper.ciper(X, y, score="adhoc", beam_width=24)
    assert len(found.lattice.graph) > 10_000
    drawn(found)
    draw_lattice(found, tmp_path / "large.svg")
    assert (tmp_path / "large.svg").stat().st_size < 1e6


def test_a_long_derivation_with_long_names_is_abridged():
    ax, lines = drawn(chain([f"{name} of the second stage, in the units of the old logger" for name in "ABC"], 70))
    assert "53 more steps" in lines and len(ax.lines[0].get_xydata()) == 71
    assert ax.figure.get_figheight() < 20


def test_nodes_without_a_score_are_counted(tmp_path):
    lattice = chain(["p", "q", "r"], 3, [(math.inf, "refused"), (-math.inf, "screened"), (-99.0, "pruned")])
    _, lines = drawn(lattice)
    assert {"2 not fitted", "1 pruned, at their bound"} <= set(lines) and "add p³" not in lines
    draw_lattice(lattice, tmp_path / "a.graphml")
    assert sum("bits" not in about for about in nx.read_graphml(tmp_path / "a.graphml").nodes.values()) == 2


def test_a_search_that_stays_at_the_constant():
    assert "start: constant" in drawn(symciper.discover({"x": [1, 2, 3, 4]}, [5, 5, 5, 5]))[1]


def test_names_stay_text_in_svg(tmp_path):
    draw_lattice(searched("awkward names"), tmp_path / "a.svg")
    shown = "\n".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert all(name in shown for name in zoo.AWKWARD)


def test_graphml_has_the_whole_graph(tmp_path):
    found = searched("awkward names")
    draw_lattice(found, tmp_path / "a.graphml")
    graph, read = found.lattice.graph, nx.read_graphml(tmp_path / "a.graphml")
    original = dict(zip(read, graph, strict=True))
    assert {(original[a], original[b]) for a, b in read.edges} == set(graph.edges)
    for node, about in read.nodes.items():
        assert original.get(about.get("parent")) == graph.nodes[original[node]]["parent"]
        assert about["bits"] == graph.nodes[original[node]]["bits"]
    steps = sorted((about["step"], node) for node, about in read.nodes.items() if "step" in about)
    assert [original[node] for _, node in steps] == found.lattice.derivation(found.best.structure)
    assert sum(taken for *_, taken in read.edges(data="derivation")) == len(steps) - 1
    assert all(name in read.nodes[steps[-1][1]]["label"] for name in zoo.AWKWARD)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_structure_has_a_label(kind):
    model = zoo.specimen(kind)[0]
    assert len(set(map(typeset.format_monomial, typeset.list_monomials(model.structure)))) == model.size


def test_a_small_complete_lattice_lists_its_groups():
    lattice = Lattice.complete(sympy.symbols("x y"), 3)
    ax, lines = drawn(lattice)
    start = lines.index("(2, 1)")
    assert lines[start + 1] == "6"
    assert set(lines[start + 2 : start + 8]) == {f"{a} + {b}" for a in "xy" for b in ("x²", "x·y", "y²")}
    assert len(ax.collections[0].get_segments()) == lattice.graph.number_of_edges()


def test_a_larger_one_shows_only_the_counts():
    _, lines = drawn(Lattice.complete(list("abcd"), 4))
    assert lines[lines.index("(2, 2)") + 1] == str(math.comb(10, 2)) and "a + b" not in lines


def test_what_cannot_be_drawn_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="reaches 11.*graphml"):
        draw_lattice(Lattice.complete(["x"], 11), tmp_path / "a.svg")
    with pytest.raises(InputError, match=r"\.svg, \.png, \.pdf or \.graphml"):
        draw_lattice(planted()[0], tmp_path / "a.dot")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(symciper.MissingExtraError, match="'plot' extra"):
        draw_lattice(planted()[0], tmp_path / "a.svg")
    assert not list(tmp_path.iterdir())
