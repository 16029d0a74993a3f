"""Each score against its textbook formula. Scores are up to a constant, so differences are compared."""

import math

import numpy as np
import pytest
import sympy
from sympy.functions.combinatorial.numbers import nT
from sympy.utilities.iterables import partitions

import symciper
from symciper import InputError
from symciper.scores import SCORES, Penalized, Proper, codes

a, b, c = sympy.symbols("a b c")
FORMULAS = {"a^2": (2,), "a*b + c": (2, 1), "a^2 + a*b": (2, 2), "a^2 + a*b + b*c^2 + b": (2, 2, 3, 1)}
N, FEATURES = 80, 19  # the monomials of three variables up to the third degree
LN2 = math.log(2)


def uic(integer):
    bits, rest = 1 + math.log2(2.865064) * (integer > 0), integer
    while rest > 1:
        rest = math.log2(rest)
        bits += rest
    return bits


def choice_bits(degrees):
    group = math.prod(math.comb(math.comb(2 + d, d), degrees.count(d)) for d in set(degrees))
    splits = sum(sum(split.values()) == len(degrees) for split in partitions(sum(degrees)))
    return math.log2(group * splits)


def structure_bits(degrees):
    return choice_bits(degrees) + uic(len(degrees) + 1) + uic(sum(degrees) - len(degrees) + 1) - 2


def assert_follows(table, nats, **options):
    gaps = []
    for formula, degrees in FORMULAS.items():
        model = symciper.fit(table, "y", formula, **options)
        rss = np.sum((model.predict(table) - table["y"]) ** 2)
        gaps.append(model.bits - nats(rss, len(degrees), degrees) / LN2)
    np.testing.assert_allclose(gaps, gaps[0], rtol=0, atol=1e-5)


PENALTIES = {
    "aic": lambda k: k,
    "cp": lambda k: k,
    "bic": lambda k: k * math.log(N) / 2,
    "ric": lambda k: k * math.log(FEATURES),
    "mdl": lambda k: k * (-math.log(k / FEATURES) + math.log(N) / 2),
}


@pytest.mark.parametrize("name", ["aic", "bic", "ric", "mdl"])
def test_criteria_with_the_current_variance(planted, name):
    assert_follows(planted, lambda rss, k, _: N / 2 * math.log(rss / N) + PENALTIES[name](k), score=name)


@pytest.mark.parametrize("name", PENALTIES)
def test_criteria_with_a_known_variance(planted, name):
    for options in ({"score": Penalized(name, 0.25)}, {"score": name, "sigma": 0.5}):
        assert_follows(planted, lambda rss, k, _: rss / 0.5 + PENALTIES[name](k), **options)


@pytest.mark.parametrize("score", ["cp", Penalized("bic", "previous")])
def test_the_previous_variance_ends_as_that_of_the_best_fit(planted, score):
    found = symciper.discover(planted, "y", score=score, intercept=True, center=False, max_size=3, max_degree=2)
    penalty, variance = PENALTIES[getattr(score, "criterion", score)], found.best.rmse**2
    gaps = [m.bits - (N * m.rmse**2 / variance / 2 + penalty(m.size)) / LN2 for m in (found.best, *found.runners_up)]
    np.testing.assert_allclose(gaps, gaps[0], rtol=0, atol=1e-4)
    assert {a**2, a * b} <= set(found.best.terms)


def test_the_degree_sets_the_number_of_features(planted):
    assert_follows(planted, lambda rss, k, _: N / 2 * math.log(rss) + k * math.log(9), score=Penalized("ric", degree=2))


def test_adhoc(planted):
    assert_follows(planted, lambda rss, _, d: (sum(d) * math.log(N) + N * math.log(rss / N)) / 2, score="adhoc")


def test_nml_is_rissanens_stochastic_complexity(planted):
    total, rows = N * np.var(planted["y"]), N - 1

    def nats(rss, k, degrees):
        data = (rows - k) * math.log(rss / (rows - k)) + k * math.log((total - rss) / k) + math.log(k * (rows - k))
        return data / 2 + structure_bits(degrees) * LN2

    assert_follows(planted, nats, score="nml")


@pytest.mark.parametrize(("score", "epsilon", "each"), [("proper", 0.25, 32), (Proper(1e-3, 8), 1e-3, 8)])
def test_proper_and_the_division_of_its_bits(planted, score, epsilon, each):
    for formula, degrees in FORMULAS.items():
        model = symciper.fit(planted, "y", formula, score=score)
        steps = np.ceil(np.abs(model.predict(planted) - planted["y"]) / np.std(planted["y"]) / epsilon)
        structure = uic(len(degrees)) + uic(sum(degrees)) + choice_bits(degrees)
        assert model.code == pytest.approx((structure, each * (len(degrees) + 1), sum(map(uic, steps))))


def test_proper_codes_an_exact_fit_in_one_bit_a_row(planted):
    assert symciper.fit(planted | {"y": 3 * planted["a"] + 1}, "y", "a", score="proper").code.errors == N


def test_integer_codes():
    integers = [0, 1, 2, 3, 16, 17, 65537, 10**12]
    np.testing.assert_allclose(codes.compute_universal_bits(integers), list(map(uic, integers)))
    assert np.sum(2.0 ** (1 - codes.compute_universal_bits(np.arange(1, 10**5)))) < 1
    for length, size in [(0, 0), (1, 1), (9, 4), (20, 7), (70, 2), (70, 3)]:
        assert codes.count_partitions(length, size) == int(nT(length, size))


@pytest.mark.parametrize("name", SCORES)
def test_scores_ignore_the_targets_units_and_offset(planted, name):
    plain, other = (
        symciper.fit(planted | {"y": y}, "y", "a^2 + b", score=name) for y in (planted["y"], 1e-9 * planted["y"] + 1e-6)
    )
    assert other.code == pytest.approx(plain.code, abs=1e-5) and sum(plain.code) == plain.bits


@pytest.mark.parametrize("name", SCORES)
def test_every_score_finds_an_exact_equation_without_junk(planted, name):
    table = planted | {"y": 1 + 2 * planted["a"] ** 2 - 3 * planted["b"]}
    best = symciper.discover(table, "y", score=name, max_degree=3, max_size=4, beam_width=4).best
    assert set(best.terms) == {a**2, b} and math.isfinite(best.bits)


def test_a_users_score_is_obeyed_and_divided(planted):
    def by_the_term(price):
        return lambda fits: fits.rows / 2 * np.log2(fits.rss / fits.rows) + price * fits.sizes + fits.structure_bits

    assert symciper.discover(planted, "y", score=by_the_term(1000)).best.size == 0
    best = symciper.discover(planted, "y", score=by_the_term(10)).best
    errors = N * math.log2(best.rmse / np.std(planted["y"]))
    assert set(best.terms) == {a**2, a * b} and best.code == pytest.approx((structure_bits((2, 2)), 20, errors))


@pytest.mark.parametrize("score", [lambda fits: 1.0, lambda fits: fits.rss * np.nan, lambda fits: "few", Proper])
def test_a_score_that_gives_no_bits_is_named(planted, score):
    with pytest.raises(InputError, match="score"):
        symciper.discover(planted, "y", score=score)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (Penalized, ["bik"], "Did you mean 'bic'"),
        (Penalized, ["cp", "current"], "cp cannot"),
        (Penalized, ["aic", 0], "variance"),
        (Penalized, ["aic", True], "variance"),
        (Penalized, ["ric", None, 0], "degree"),
        (Penalized, ["aic", "known"], "needs error bars"),
        (Proper, ["fine"], "epsilon"),
        (Proper, [math.inf], "epsilon"),
        (Proper, [0.1, -1], "coefficient_bits"),
    ],
)
def test_bad_settings_of_a_score_are_named(planted, kind, arguments, message):
    with pytest.raises(InputError, match=message):
        symciper.fit(planted, "y", "a", score=kind(*arguments))


@pytest.mark.parametrize("expected", [1, 4.5, 12])
def test_each_feature_comes_in_with_the_chance_that_is_expected(planted, expected):
    def nats(rss, k, _):
        return N / 2 * math.log(rss) + k * (-math.log(expected / FEATURES) + math.log(N) / 2)

    assert_follows(planted, nats, score=Penalized("mdl", expected=expected))


@pytest.mark.parametrize("expected", [None, 3])
def test_the_entropy_code_pays_for_the_features_that_are_left_out_too(planted, expected):
    def nats(rss, k, _):
        share = (expected or k) / FEATURES
        return N / 2 * math.log(rss) + k * math.log(N) / 2 - k * math.log(share) - (FEATURES - k) * math.log(1 - share)

    assert_follows(planted, nats, score=Penalized("entropy", expected=expected))


@pytest.mark.parametrize(("criterion", "expected"), [("mdl", 0), ("mdl", math.nan), ("entropy", "5"), ("bic", 3)])
def test_an_expected_number_that_means_nothing_is_refused(criterion, expected):
    with pytest.raises(InputError, match="expect"):
        Penalized(criterion, expected=expected)


@pytest.mark.parametrize("rows", [1, 8, 11])
def test_the_code_for_classification_errors_wastes_nothing(rows):
    chances = [2 ** -codes.exception_bits(rows, errors.bit_count()) for errors in range(2**rows)]
    assert sum(chances) == pytest.approx(1)  # Kraft's inequality, with equality
    assert codes.exception_bits(rows, 0) == pytest.approx(math.log2(rows + 1))
