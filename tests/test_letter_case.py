"""Labels that differ only in letter case give the clean table's result, and a note says so."""

import numpy as np
import pytest

import symciper

RANDOM = np.random.default_rng(0)
X, WOOD = RANDOM.uniform(0, 5, 90), RANDOM.choice(["ash", "oak", "yew"], 90)
Y = X * (1 + 2 * (WOOD == "ash")) + RANDOM.normal(0, 0.1, 90)


def mistyped(labels):
    return [[label, label, label.title(), label.upper()][row % 4] for row, label in enumerate(labels.tolist())]


CLEAN, MESSY = {"x": X, "wood": WOOD}, {"x": X, "wood": mistyped(WOOD)}


def test_they_are_one_level_in_a_search_and_in_new_rows():
    clean, messy = (symciper.discover(table, Y).best for table in (CLEAN, MESSY))
    assert str(messy) == str(clean)
    assert "differ only in letter case, and were read as one" in messy.notes[0]
    np.testing.assert_array_equal(clean.predict(MESSY), clean.predict(CLEAN))


def test_they_are_one_group_of_a_parameter_and_one_level_in_every_fold():
    model = symciper.fit(MESSY, Y, "k*x", parameters={"k": symciper.Parameter(by="wood")})
    assert list(model.parameters) == ["k[ash]", "k[oak]", "k[yew]"]
    assert symciper.cross_validate(MESSY, Y, folds=3).rmse == symciper.cross_validate(CLEAN, Y, folds=3).rmse


def test_they_are_one_class_of_a_target():
    answers = np.where(X + RANDOM.logistic(size=90) > 2.5, "yes", "no")
    assert str(symciper.discover(X, mistyped(answers)).best) == str(symciper.discover(X, answers).best)


def test_in_a_named_category_they_stay_apart():
    genes = np.resize(["AA", "Aa", "aa"], 90)
    model = symciper.discover({"gene": genes, "x": X}, np.resize([0, 1, 5], 90), categorical=["gene"]).best
    assert model.predict({"gene": genes[:3]}) == pytest.approx([0, 1, 5], abs=1e-9)
    assert "were kept apart" in model.notes[0]
    with pytest.raises(symciper.InputError, match="has not seen"):
        model.predict({"gene": ["aA"]})
