"""The manual's gallery is what its script writes from the catalog."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from symciper.algebra.catalog import LAWS

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "write_gallery.py")))


def test_the_page_is_up_to_date(script):
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert page == script.build_page(), "Run: python examples/write_gallery.py docs"
    assert all(f"`{law.signature}`" in page for law in LAWS.values())
    assert (ROOT / "docs" / script.PICTURE).exists()


def test_every_law_in_one_input_has_a_curve(script):
    for law in LAWS.values():
        if len(law.inputs) == 1:
            curve = script.compute_curve(law)
            assert np.isfinite(curve).all() and np.ptp(curve) > 0, law.function


def test_the_chosen_values_belong_to_laws(script):
    assert set(script.RANGE_BY_LAW) <= set(LAWS)
    assert all(set(values) <= set(LAWS[function].parameters) for function, values in script.VALUES_BY_LAW.items())
