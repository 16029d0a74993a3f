"""A table in partitions gives the answer that it gives in memory, locally and on a cluster."""

import _thread
import contextlib
import datetime
import functools
import json
import operator
import os
import re
import subprocess
import sys
import time
import weakref

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import symciper
from symciper import InputError
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, LOG_RATE
from symciper.algebra.notation import Notation
from symciper.algebra.terms import ONE, Atom, build_term, power
from symciper.command import main
from symciper.data import passes
from symciper.data.block import BLOCK_ROWS, never_cancel
from symciper.data.files import FileOptions
from symciper.data.files.folder import read_folder
from symciper.data.partitions import PartitionSource
from symciper.data.settings import DATA_SETTINGS
from symciper.data.table import prepare_table
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.products import compute_residual_products, group_stems

ROWS = 12_000  # more than the sample, so that searches make passes
QUICK = {"max_degree": 2, "center": False}


@pytest.fixture(scope="module")
def table():
    """Simulated rows, sorted by site as logs are, so that most partitions lack most sites."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 3, (ROWS, 3)), columns=list("abc"))
    table["site"] = np.repeat(["NA", "EU", "SA"], ROWS // 3)
    table["y"] = 1 + 2 * table.a * table.b + 0.5 * (table.site == "EU") + random.normal(0, 0.1, ROWS)
    return table


@pytest.fixture(scope="module")
def expected(table):
    return symciper.discover(table, "y", **QUICK).best


def pieces(table, *cuts):
    return [table.iloc[start:stop] for start, stop in zip((0, *cuts), (*cuts, len(table)), strict=True)]


def cut(table, *cuts):
    return joined(pieces(table, *cuts))


def joined(parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0].iloc[:0], verify_meta=False)


def assert_same(model, other):
    assert (model.terms, model.rows, model.target) == (other.terms, other.rows, other.target)
    for name in ("coefficients", "intercept", "standard_errors", "bits", "rmse", "max_error"):
        assert getattr(model, name) == pytest.approx(getattr(other, name), rel=1e-7), name


def test_partitions_and_order_do_not_change_the_equation(table, expected):
    assert expected.size == 2
    assert_same(symciper.discover(cut(table, 0, 1, 4000, 4000, ROWS), "y", **QUICK).best, expected)
    shuffled = dd.from_pandas(table.sample(frac=1, random_state=0), npartitions=11, sort=False)
    assert_same(symciper.discover(shuffled.drop(columns="y"), shuffled.y, **QUICK).best, expected)


def test_a_term_too_faint_for_the_sample_is_found():
    X = np.random.default_rng(1).uniform(-2, 2, (200_000, 4))
    y = X[:, 0] * X[:, 1] + 0.015 * X[:, 2] * X[:, 3] + np.random.default_rng(2).normal(size=len(X))
    found = symciper.discover(da.from_array(X, chunks=(30_000, 3)), da.from_array(y, chunks=70_000), **QUICK)
    assert str(found.best.terms) == "(x0*x1, x2*x3)" and found.best.target == "y"
    assert symciper.discover(found._sample.inputs.T, found._sample.target, **QUICK).best.size == 1


def test_the_published_algorithm_and_a_law(table):
    rows = table[["a", "b", "y"]]
    assert_same(symciper.ciper(cut(rows, 5000), "y", max_size=2).best, symciper.ciper(rows, "y", max_size=2).best)
    rows = rows.assign(y=3 * rows.a / rows.b + table.c / 1000 - 0.002)
    law = symciper.discover(cut(rows, 0, 5000), "y", language="laws").best
    assert str(law.terms) == "(a/b,)"
    assert_same(law, symciper.discover(rows, "y", language="laws").best)


def assert_fits_a_scale_to_all_rows(table):
    rows = table[["a", "b"]].assign(y=table.a * np.sin(2.3 * table.b) + np.random.default_rng(3).normal(0, 1e-3, ROWS))
    law = symciper.discover(cut(rows.iloc[::-1], 0, 5000), "y", language="laws").best
    (a, scale), _ = curve_fit(lambda t, a, scale: a * t[0] * np.sin(scale * t[1]), [rows.a, rows.b], rows.y, [1, 2.3])
    assert law.rows == ROWS and law.predict(rows) == pytest.approx(a * rows.a * np.sin(scale * rows.b), abs=3e-6)


@pytest.mark.slow
def test_a_law_with_a_fitted_scale(table):
    assert_fits_a_scale_to_all_rows(table)


def test_weights_error_bars_and_dropped_rows(table):
    rows = table.assign(w=np.arange(ROWS) % 4, s=table.c / 10)
    rows.loc[:3999, "a"] = np.nan  # a partition, and with it a site
    rows.loc[5000, "s"], rows.loc[5001, "w"], rows.loc[5002, "site"], rows.loc[5003, "y"] = np.nan, np.nan, None, np.nan
    fit = functools.partial(symciper.fit, formula="a*b + site", missing="drop")
    whole, lazy = fit(rows, "y", sample_weight="w", sigma="s"), cut(rows, 4000, 9000)
    assert_same(named := fit(lazy, "y", sample_weight="w", sigma="s"), whole)
    assert "4,004 rows were dropped" in named.notes[0] and "row 0 of partition 0" in named.notes[0]
    assert_same(fit(lazy[["a", "b", "c", "site"]], lazy.y, sample_weight=lazy.w, sigma=lazy.s), whole)
    assert_same(fit(lazy, "y", sigma=0.1), fit(rows, "y", sigma=0.1))
    refit = functools.partial(whole.refit, sample_weight="w", sigma="s", missing="drop")
    assert_same(refit(lazy), refit(rows))


def test_a_new_level_is_refused_only_in_a_row_that_is_used(table):
    model = symciper.fit(table[4000:], "y", "a*b + site")
    rows = table.assign(w=(table.index >= 4000) * 1)
    assert_same(model.refit(cut(rows, 3000), sample_weight="w"), model.refit(table[4000:]))
    with pytest.raises(InputError, match="'NA' in row 3999 of partition 1"):
        model.refit(cut(rows.assign(w=(table.index >= 3999) * 1), 3000), sample_weight="w")


@pytest.mark.parametrize("options", [{}, {"sigma": "s"}, {"sample_weight": "w"}, {"noise": "relative"}])
def test_scores_are_standardised_by_all_rows(table, options):
    rows = table.assign(s=table.c / 10, w=np.arange(ROWS) % 4)
    roles = {name: value for name, value in options.items() if name != "noise"}
    read = prepare_table(cut(rows, 0, 10, 7000), "y", **roles)
    weights = rows.w if "sample_weight" in options else rows.s**-2 if "sigma" in options else np.ones(ROWS)
    assert read.total_squares == pytest.approx(np.cov(rows.y, aweights=weights, ddof=0) * weights.sum())
    model = symciper.fit(cut(rows, 7000), "y", "a*b + site", **options)
    again = model.refit(rows, **roles)
    assert again.bits == pytest.approx(model.bits, abs=1)  # it reads fewer columns, and so has another sample


def test_a_zero_outside_the_sample_suits_relative_errors(table):
    rows = table.assign(y=(table.y - 9).mask(table.index == ROWS - 1, 0))
    assert prepare_table(rows, "y").sample.target.all()
    summary = symciper.fit(cut(rows, 5000), "y", "a*b + site", noise="relative").summary()
    assert summary.observations == ROWS and summary.noise_numbers["least"] > 0


def test_arrays_of_unknown_length_and_a_target_in_memory(table):
    rows, fit = table.drop(columns="site"), functools.partial(symciper.fit, formula="p*q", names=list("pqr"))
    X, lazy = rows[list("abc")].to_numpy(), cut(rows, 100, 7000)
    whole = fit(X, rows.y.to_numpy())
    assert_same(fit(lazy[list("abc")].values, lazy.y.values), whole)
    assert_same(fit(da.from_array(X, chunks=5000), rows.y.to_numpy()), whole)


@pytest.mark.parametrize("kind", ["string[pyarrow]", "object", "known", "unknown"])
def test_categories_that_some_partitions_lack(table, kind):
    fit = functools.partial(symciper.fit, y="y", formula="a*b + site")
    parts = pieces(table.astype({"site": {"known": "category", "unknown": "str"}.get(kind, kind)}), 3000, 8000)
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = joined(parts).astype({"site": "category"}) if kind == "unknown" else joined(parts)
        assert_same(fit(lazy), fit(table))


def test_the_same_columns_are_set_aside(table):
    days = [datetime.time(1 + row % 3) for row in range(ROWS)]
    rows = table.assign(day=days, twin=table.a, one=1, key=[f"k{row}" for row in range(ROWS)])
    with dask.config.set({"dataframe.convert-string": False}):
        notes = prepare_table(cut(rows, 0, 5000), "y").collect_notes()
    assert notes == prepare_table(rows, "y").collect_notes() and len(notes) == 4


def rows_of(block):
    assert 0 < len(block) <= BLOCK_ROWS
    return np.column_stack([*block.inputs, block.target, block.weights]).tolist()


@settings(derandomize=True, deadline=None, database=None, max_examples=8)
@given(st.lists(st.integers(0, ROWS), max_size=10), st.integers(0, 3000))
def test_a_pass_sees_each_usable_row_once_and_in_order(table, cuts, gaps):
    rows = table[["a", "y"]].assign(w=np.arange(ROWS) % 5, a=table.a.mask(table.index < gaps))
    read = prepare_table(cut(rows, *sorted(cuts)), "y", sample_weight="w", missing="drop")
    assert read.source.reduce(rows_of, operator.add, never_cancel) == rows.dropna().query("w > 0").to_numpy().tolist()


ATOMS = [Atom(column) for column in range(3)]
STEMS = st.dictionaries(st.sampled_from(ATOMS), st.sampled_from([-1, 0.5, 1, 1, 1.5, 2, 3])).map(build_term)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(STEMS, min_size=1, max_size=12, unique=True), st.booleans())
def test_stems_in_families_have_the_products_that_they_have_alone(table, stems, linked):
    columns = DesignColumns(
        prepare_table(table[:50].drop(columns="site"), "y", sigma=table.c[:50]).sample, ColumnScaling()
    )
    terms = power(ATOMS[1]), power(ATOMS[0])
    tangent = Linearization(columns, Equation(Notation(()), terms, (0.3, 0.2), 1.0, LOG_RATE if linked else IDENTITY))
    factors = [ONE, power(ATOMS[0]), power(ATOMS[2]), build_term({ATOMS[1]: -1})]
    alone = tangent.compute_cross_products(tangent.compute_weighted_residuals()[None], stems, factors)[0]
    assert compute_residual_products(tangent, group_stems(stems, factors), factors) == pytest.approx(alone, rel=1e-9)


def test_results_do_not_pile_up():
    alive, most = weakref.WeakValueDictionary(), []

    def result(*_):
        value = np.zeros(1)
        alive[id(value)] = value
        most.append(len(alive))
        return value

    with dask.config.set(num_workers=2):
        passes.run_and_merge([passes.make_delayed(result)(number) for number in range(512)], result)
    assert len(most) == 1023 and max(most) < 5 * DATA_SETTINGS.merge_fan_in


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, m: symciper.discover(t.assign(a=t.a.mask(t.a == t.a.max())), "y"), r"in row \d+ of partition \d"),
        (lambda t, m: symciper.discover(t[t.a < 0], "y"), "no rows"),
        (lambda t, m: symciper.discover(t, np.ones(ROWS)), "the target is in memory"),
        (lambda t, m: symciper.discover({"a": [1, 2]}, t.y), "the target is a Dask collection"),
        (lambda t, m: symciper.discover(t, t.y.repartition(npartitions=1)), "1 partitions, but the inputs have 2"),
        (lambda t, m: symciper.discover(t, t.y[t.a < 2]), "rows of partition"),
        (lambda t, m: symciper.discover(t, t.y.sum()), "has no rows"),
        (lambda t, m: symciper.discover(da.ones((5, 2)), da.ones(4)), "4 values, but the inputs have 5"),
        (lambda t, m: symciper.discover(joined([pd.DataFrame({c: [1]}) for c in "yz"]), "y"), "Partition 1 has"),
        (lambda t, m: symciper.cross_validate(t, "y"), "takes no Dask table"),
        (lambda t, m: m.predict(t[["a"]]), "needs the columns"),
        (lambda t, m: m.predict(t.assign(site="Mars")).compute(), "'Mars' in row .* of partition"),
        (lambda t, m: m.predict_interval(t), "never loaded whole"),
        (lambda t, m: m.outside(t), "never loaded whole"),
    ],
)
def test_what_cannot_work_is_refused(table, expected, call, message):
    with pytest.raises(InputError, match=message):
        call(cut(table, 5000), expected)


def test_a_partition_keeps_its_number_when_few_columns_are_read(table, tmp_path):
    rows = table.assign(**dict.fromkeys("defghijk", table.c), a=table.a.mask(table.index == 9000))
    dd.from_pandas(rows, npartitions=6).to_parquet(tmp_path)
    with pytest.raises(InputError, match="row 9000 of partition 4"):
        symciper.discover(dd.read_parquet(tmp_path)[["a", "y"]], "y")


def test_a_table_that_changes_between_passes_is_refused(table):
    lengths = iter(range(ROWS, 0, -1))
    rows = table[["a", "y"]]
    with pytest.raises(InputError, match="must stay the same"):
        symciper.fit(dd.from_delayed([dask.delayed(lambda: rows[: next(lengths)])()], meta=rows[:0]), "y", "a")


def test_predictions_are_lazy_and_keep_the_index(table, expected):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = cut(table, 0, 5000)
        lazy = lazy.assign(predicted=expected.predict(lazy))
    pd.testing.assert_series_equal(lazy.compute().predicted, pd.Series(expected.predict(table), name="predicted"))


def test_an_array_gives_an_array(table):
    X = table[list("abc")].to_numpy()
    for rows, model in (X, symciper.fit(X, table.y, "x0/x2")), (X[:, 0], symciper.fit(X[:, 0], table.y, "x0")):
        lazy = model.predict(da.from_array(rows, chunks=(5000, 2)[: rows.ndim]))
        assert lazy.shape == (ROWS,) and lazy.compute() == pytest.approx(model.predict(rows))


def test_text_is_read_as_a_boolean_level():
    model = symciper.fit({"on": [True, False, True, False]}, [3, 1, 3, 1], "on")
    assert model.predict({"on": ["True", "false", "TRUE"]}) == pytest.approx([3, 1, 3])


def test_dask_is_not_imported_for_a_table_in_memory():
    code = (
        "import sys, symciper.command; x = list(range(9))\n"
        "symciper.cross_validate({'x': x}, x, folds=2, max_size=1).models[0].predict({'x': x})\n"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def stalled(table, monkeypatch, marks, act):
    """Return a table whose partitions, once the search has begun its passes, act, leave a mark and are slow."""
    reduce, begun = PartitionSource.reduce, marks / "begun"

    def load(part):
        if begun.exists():
            (marks / f"read-{part.index[0]}").touch()
            time.sleep(0.2)
        return part

    def begin(self, work, merge, check):
        def checked():
            if any(marks.glob("read-*")):
                act(check)

        begun.touch()
        return reduce(self, work, merge, checked)

    monkeypatch.setattr(PartitionSource, "reduce", begin)
    rows = table.drop(columns="site")
    return dd.from_delayed([dask.delayed(load)(part) for part in pieces(rows, *range(400, ROWS, 400))], meta=rows[:0])


def run_out_of_time(check):
    check.__self__._limit = 1e-9
    check()


def assert_abandons_a_pass(table, monkeypatch, marks, act, reason):
    found = symciper.discover(stalled(table, monkeypatch, marks, act), "y", progress=True, **QUICK)
    assert found.stop_reason == reason and "on a sample" in found.best.notes[0]
    time.sleep(0.3)
    read = len(list(marks.glob("read-*")))
    time.sleep(0.3)
    assert len(list(marks.glob("read-*"))) == read < 15


@pytest.mark.parametrize(
    ("act", "reason"), [(run_out_of_time, "time_limit"), (lambda _: _thread.interrupt_main(), "interrupted")]
)
def test_a_pass_is_abandoned(table, monkeypatch, tmp_path, capsys, act, reason):
    with dask.config.set(num_workers=2):
        assert_abandons_a_pass(table, monkeypatch, tmp_path, act, reason)
    assert re.search("reading the table.*best so far", capsys.readouterr().err)


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        code, printed = main(list(map(str, words))), capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return run


def written(folder, parts, suffix=".csv", **how):
    for number, part in enumerate(parts):
        (part.to_csv if suffix == ".csv" else part.to_parquet)(folder / f"part-{number}{suffix}", index=False, **how)
    return folder


FIT = ("--target", "y", "--formula", "a*b + site", "--json")


@pytest.mark.parametrize(("suffix", "how"), [(".parquet", {}), (".csv", {}), (".csv", {"sep": ";", "decimal": ","})])
def test_a_folder_is_read_as_one_file(table, run, tmp_path, suffix, how):
    first, empty, *rest = pieces(table, 4000, 4000, 9000)  # alone, the first has only missing sites: NA
    written(tmp_path, [first, empty, *(part.iloc[:, ::-1] for part in rest)], suffix, **how)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").touch()
    found, whole = run("fit", tmp_path, *FIT, "--ignore", "c"), symciper.fit(table, "y", "a*b + site")
    assert (found["rows"], found["equation"]) == (ROWS, str(whole))
    assert found["coefficients"] == pytest.approx(whole.coefficients, rel=1e-9)
    assert found["notes"] == ["Skipped 'README.md': not Parquet, CSV or TSV.", f"part-1{suffix}: No rows."]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.csv": "a,y\n1,2\n2,3\n", "2.csv": "a,y\n3,4\n4,6\n5,7\noops,5\n"}, "'oops' in line 5 of 2.csv"),
        ({"1.csv": "a,y\n1,2\n2,3\n", "2.csv": "a,y\n3,4\n,5\n"}, "line 3 of 2.csv. Fill it in, or pass --missing"),
        ({"1.csv": "a,y\n1,2\n", "2.csv": "a,y\n3,4\n5,6,7\n"}, "2.csv: line 3 has"),
        ({"1.csv": "a,y\n1,2\n", "2.csv": "b,y\n3,4\n"}, "2.csv lacks the columns 'a', which 1.csv has"),
        ({"1.tsv": "a\ty\n1,5\t2\n", "2.tsv": "a\ty\n1.234\t4\n"}, "name it with --decimal"),
        ({"1.csv": "a,y\n"}, "none of its files has any rows"),
        ({"1.csv": "", "1.parquet": ""}, "Keep one format"),
        ({"1.parquet": "text"}, "1.parquet: it cannot be opened"),
        ({"year=2020/1.csv": ""}, "only a flat folder"),
        ({}, "holds no file"),
    ],
)
def test_a_bad_folder_is_refused(run, tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert message in run("discover", tmp_path, "--target", "y", status=2)


def test_the_scheduler_needs_a_folder(run):
    assert "is not one" in run("discover", "t.csv", "--target", "y", "--scheduler", "unused", status=2)


class TestOnACluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster():
        local = {
            "host": "127.0.0.1",
            "dashboard_address": None,
            "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        }
        with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster:
            yield cluster

    @pytest.fixture
    def client(self, cluster):
        with distributed.Client(cluster) as client:
            yield client

    def test_the_command(self, cluster, table, expected, run, tmp_path):
        written(tmp_path, pieces(table, 3000, 6000, 9000), ".parquet")
        words = "discover", tmp_path, "--target", "y", "--max-degree", 2, "--no-center", "--json"
        before = cluster.scheduler.n_tasks
        assert run(*words, "--scheduler", cluster.scheduler_address)["equation"] == str(expected)
        assert cluster.scheduler.n_tasks > before and passes.get_active_client() is None
        written(tmp_path, [table.assign(a=np.inf)], ".parquet")
        assert "row 1 of part-0.parquet" in run(*words, "--scheduler", cluster.scheduler_address, status=2)

    @pytest.mark.slow
    def test_a_law(self, client, table):
        assert_fits_a_scale_to_all_rows(table)

    def test_folds_are_spread(self, client, table):
        validate = functools.partial(symciper.cross_validate, table[::100], "y", folds=3, **QUICK)
        before = client.cluster.scheduler.n_tasks
        spread = validate()
        assert client.cluster.scheduler.n_tasks > before
        with dask.config.set(scheduler="threads"):
            assert passes.get_active_client() is None
            assert spread.predictions == pytest.approx(validate().predictions)

    def test_a_pass_is_cancelled(self, client, table, monkeypatch, tmp_path):
        assert_abandons_a_pass(table, monkeypatch, tmp_path, run_out_of_time, "time_limit")

    def test_a_worker_is_lost_during_a_search(self, client, table, expected, monkeypatch, tmp_path):
        reduce, fuse = PartitionSource.reduce, tmp_path / "fuse"

        def load(part):
            with contextlib.suppress(FileNotFoundError):
                if part.index[0] == 6000:
                    fuse.unlink()
                    os._exit(1)
            return part

        def light(self, *arguments):
            fuse.touch()
            monkeypatch.undo()
            return reduce(self, *arguments)

        monkeypatch.setattr(PartitionSource, "reduce", light)
        workers = set(client.nthreads())
        lazy = dd.from_delayed(list(map(dask.delayed(load), pieces(table, 3000, 6000, 9000))), meta=table[:0])
        assert_same(symciper.discover(lazy, "y", **QUICK).best, expected)
        assert len(workers - set(client.nthreads())) == 1


@pytest.mark.parametrize("kinds", [("f4", "f4"), ("f8", "f4"), ("i8", "f4")])
def test_a_folder_is_as_coarse_as_its_narrowest_floats(table, tmp_path, kinds):
    for number, kind in enumerate(kinds):
        table[["a", "y"]].astype(kind).to_parquet(tmp_path / f"{number}.parquet")
    assert prepare_table(read_folder(tmp_path, FileOptions(*[None] * 6)), "y").rounding == np.finfo("f4").eps


def test_the_unnamed_index_that_dask_writes_is_no_column(table, tmp_path):
    cut(table, 5000).to_parquet(tmp_path)
    assert read_folder(tmp_path, FileOptions(*[None] * 6)).columns == tuple(table.columns)


def test_a_number_in_the_name_of_a_folder_is_a_number(table, tmp_path):
    rows = table.assign(year=np.resize([2020, 2021, 2023], ROWS), dose=np.resize([0.5, 1.5], ROWS))
    rows = rows.assign(y=rows.y + 2 * rows.year + rows.dose, batch=np.resize(np.int32([1, 2, 3, 4, 5]), ROWS))
    rows.to_parquet(tmp_path, partition_cols=["year", "dose", "site"])
    lazy = dd.read_parquet(tmp_path).astype({"batch": "category"})
    fit = functools.partial(symciper.fit, y="y", formula="a*b + year + dose + site + batch")
    model, whole = fit(lazy[list(rows)]), fit(rows.astype({"batch": "category"}))
    assert_same(model, whole)
    assert model.predict(lazy).sum().compute() == pytest.approx(whole.predict(rows).sum())
    assert "year[2021]" in str(fit(lazy, categorical=["year"]))


def test_one_weight_serves_for_all_partitions(table):
    fit = functools.partial(symciper.fit, y="y", formula="a*b")
    assert_same(fit(cut(table, 5000), sample_weight=2), fit(table, sample_weight=np.full(ROWS, 2)))
