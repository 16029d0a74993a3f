"""Models as versioned JSON. A file is only ever read as data, and all of it is checked when it is loaded."""

import datetime
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
import sympy

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.exact import Exact
from symciper.algebra.formula import CALLABLE, CONSTANTS
from symciper.algebra.labels import Level
from symciper.algebra.links import IDENTITY, LOG_RATE, LOGIT
from symciper.algebra.notation import Column, Notation, NumberFormat
from symciper.algebra.pieces import breaks_in, is_held
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, Shape, shape_of
from symciper.algebra.switches import Larger, Step
from symciper.algebra.terms import COMPOUND, Atom, Term, atoms_in, centred, fitted_atoms, indicator, power
from symciper.algebra.times import FIRST_YEAR, UNITS, Epoch
from symciper.atomic import write_atomically
from symciper.data.cells import label
from symciper.data.frame import MAX_COLUMNS
from symciper.data.survey import MAX_LEVELS
from symciper.errors import InputError, listing
from symciper.fitting.linearization import evaluate
from symciper.noise.likelihood import NOISES, Noise
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.noise.relative import RELATIVE
from symciper.notes import Note, Topic
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel, MetTolerance, NamedParameter
from symciper.results.storage.document import Node, dumps, loads, packed, plain
from symciper.results.storage.migration import INVERSE_LINKS, migrate_law

T = TypeVar("T")

FORMAT = 3
LAST_WITH_DENOMINATORS = 2  # and with links other than a noise's own
MAX_BYTES = 128 << 20
MAX_TERMS = 2_000
MAX_NUMBERS = 2 * MAX_TERMS + 500
MAX_FACTORS = MAX_COLUMNS
PACKED_FROM = 65  # numbers: the covariance of fewer takes at most 100 kB as text, which people can read
MAX_POWER = 200
MAX_EXACT = 1_000_000
MAX_OUTLIERS = 1_000_000
MAX_NESTING = 8  # of functions in the operands of functions
_LATER = "parameters", "converged", "outliers", "break_errors", "required", "tolerance"  # of some features only
# The keys of a saved file are part of its format, and stay as they are whatever the fields are called.
_KEYS = {
    "degrees_of_freedom": "freedom",
    "covariance_root": "spread",
    "sensitivities": "reach",
    "candidate_count": "choices",
}
_STATISTICS = {
    _KEYS.get(field.name, field.name): field.name for field in fields(FitStatistics) if field.name not in _LATER
}

# What a model may use beyond a plain equation. A reader that does not know one refuses the file.
FEATURES: dict[str, Callable[[FittedModel], bool]] = {
    "nested atoms": lambda found: any(
        len(a.parameters) > 2 or fitted_atoms(a.operands) for a in found.equation.fitted_atoms
    ),
    "parameters": lambda found: bool(found.statistics.parameters),
    "noise": lambda found: found.statistics.noise.name not in (ABSOLUTE.name, RELATIVE.name, ERROR_BARS.name),
    "noise numbers": lambda found: found.statistics.noise != NOISES[found.statistics.noise.name],
    "outliers": lambda found: bool(found.statistics.outliers),
    "classes": lambda found: bool(found.equation.notation.classes) or found.equation.link == LOGIT,
    "breaks": lambda found: _has_switches(found.equation.terms),
    "requirements": lambda found: found.statistics.required,
    "tolerance": lambda found: found.statistics.tolerance is not None,
    "dates": lambda found: any(column.epoch for column in found.equation.notation.columns),
    "fill": lambda found: any(column.fill is not None for column in found.equation.notation.columns),
    "number formats": lambda found: _has_number_formats(found.equation.notation),
    "packed": lambda found: len(found.statistics.covariance_root) >= PACKED_FROM,
}


class FromLater(InputError):
    """A file is sound, but a later version wrote it."""


def write(data: dict[str, Any], path: str | os.PathLike[str], reader: Callable[[Any, int], object]) -> None:
    """Write some fields, if their reader accepts them, after the number of the format."""
    try:
        reader(data, FORMAT)
    except InputError as error:
        raise InputError(f"This model cannot be saved, as it could not be loaded again: {error}") from error
    # Half a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    content = f"{dumps({'format': FORMAT} | data)}\n".encode(errors="backslashreplace")
    if len(content) > MAX_BYTES:
        raise InputError(f"A saved model may take {MAX_BYTES >> 20} MB, and this takes more. Fit fewer terms.")
    write_atomically(path, content)


def read(path: str | os.PathLike[str], reader: Callable[[Any, int], T]) -> T:
    """Return what a reader, which checks them, makes of the fields that `write` was given and of their format."""
    try:
        with open(os.fspath(path), "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise _damaged(path, f"it is larger than {MAX_BYTES >> 20} MB.")
    try:
        if (version := Node(data := loads(content))["format"].integer(1)) > FORMAT:
            raise FromLater(f"has format {version}, and this version of symciper reads up to format {FORMAT}.")
        return reader({key: value for key, value in data.items() if key != "format"}, version)
    except FromLater as error:
        raise InputError(f"{path} {error} Upgrade symciper to load it.") from None
    except InputError as error:
        raise _damaged(path, error) from error


def to_data(model: FittedModel) -> dict[str, Any]:
    """Return a model as the values that strict JSON can hold."""
    equation, evidence, columns = model.equation, model.statistics, model.equation.notation.columns
    terms = [{"coefficient": _written(value), "factors": _factors(term, columns)} for value, term in equation.summands]
    notes = list(map(str, evidence.notes))
    statistics = {key: getattr(evidence, name) for key, name in _STATISTICS.items()}
    uses = [feature for feature, is_used in FEATURES.items() if is_used(model)]
    statistics |= {"noise_numbers": asdict(evidence.noise)} if "noise numbers" in uses else {}
    statistics |= {"outliers": evidence.outliers} if "outliers" in uses else {}
    statistics |= {"break_errors": evidence.break_errors} if "breaks" in uses else {}
    statistics |= {"spread": list(map(packed, evidence.covariance_root))} if "packed" in uses else {}
    if evidence.tolerance:
        statistics["tolerance"] = evidence.tolerance._asdict()
    data = {
        "target": equation.notation.target,
        "columns": list(map(_described, columns)),
        "named": equation.notation.named,
        "link": equation.link.name,
        "intercept": _written(equation.intercept),
        "terms": terms,
        "evidence": statistics | {"noise": evidence.noise.name, "bits": evidence.bits._asdict(), "notes": notes},
    }
    if evidence.parameters:
        data |= {"parameters": [one._asdict() for one in evidence.parameters], "converged": evidence.converged}
    data |= {"classes": equation.notation.classes} if "classes" in uses else {}
    if equation.notation.target_format:
        data["target_format"] = equation.notation.target_format._asdict()
    return {key: plain(value) for key, value in ({"uses": uses} | data if uses else data).items()}


def from_data(data: Any, version: int, place: str = "") -> FittedModel:
    """Undo `to_data`. Anything that it could not have returned raises an `InputError` that names the field."""
    root = Node(data, place)
    uses = [item.text() for item in root["uses"].items()] if "uses" in root else []
    if unknown := [feature for feature in uses if feature not in FEATURES]:
        raise FromLater(f"uses {listing(unknown)}, which this version of symciper does not know.")
    own = ["parameters", "converged"] * ("parameters" in uses) + ["classes"] * ("classes" in uses)
    if "number formats" in uses:
        own.append("target_format")
    is_old = version <= LAST_WITH_DENOMINATORS
    if is_old:
        own.append("denominator")
    root.only("uses", "target", "columns", "named", "link", "intercept", "terms", "evidence", *own)
    classes = _labels(root["classes"], 2, 2) if "classes" in uses and root["classes"].value is not None else None
    columns = tuple(_column(node, uses) for node in root["columns"].items(most=MAX_COLUMNS))
    root["columns"].distinct([column.name for column in columns])
    places = {column.name: (index, column) for index, column in enumerate(columns)}
    links = {link.name: link for link in (IDENTITY, LOG_RATE, LOGIT)}
    known = [name for name in (INVERSE_LINKS if is_old else links) if name != LOGIT.name or "classes" in uses]
    link_name = root["link"].choice(known)
    above = _summands(root["terms"], places)
    below = _summands(root["denominator"], places) if is_old else []
    equation = Equation(
        Notation(columns, root["target"].text(), root["named"].flag(), classes, _number_format(root, "target_format")),
        tuple(term for _, term in above + below),
        tuple(coefficient for coefficient, _ in above + below),
        None if root["intercept"].value is None else _number(root["intercept"]),
        links.get(link_name, IDENTITY),
    )
    statistics = _evidence(root["evidence"], equation, uses)
    if "parameters" in uses:
        statistics = replace(
            statistics, parameters=_named(root["parameters"], equation), converged=root["converged"].flag()
        )
    _try_out(equation)
    model = FittedModel(equation, statistics)
    if is_old and (below or link_name not in (IDENTITY.name, statistics.noise.link.name)):
        model = migrate_law(model, link_name, len(above))
        _try_out(model.equation)
    return model


def _summands(node: Node, places: dict[str, tuple[int, Column]]) -> list[Summand]:
    items = [item.only("coefficient", "factors") for item in node.items(most=MAX_TERMS)]
    summands = [(_number(item["coefficient"]), _term(item["factors"], places)) for item in items]
    node.distinct([term for _, term in summands])
    return summands


def _has_number_formats(notation: Notation) -> bool:
    return bool(notation.target_format) or any(column.number_format for column in notation.columns)


def _has_switches(terms: Sequence[Term]) -> bool:
    atoms = [atom for atom in atoms_in(terms) if atom.operands or is_held(atom)]
    return any(atom.shape.template.has(Larger, Step) or _has_switches(atom.operands) for atom in atoms)


def _damaged(path: str | os.PathLike[str], problem: object) -> InputError:
    return InputError(f"{path} is damaged, or is not a saved model: {problem} Restore it, or save the model again.")


def _written(value: float | None) -> Any:
    if isinstance(value, Exact):
        return {"numerator": value.ratio.numerator, "denominator": value.ratio.denominator, "pi": value.pi}
    return value


def _number(node: Node) -> float:
    if not isinstance(node.value, dict):
        return node.number()
    node.only("numerator", "denominator", "pi")
    above, below = node["numerator"].integer(-MAX_EXACT), node["denominator"].integer(1)
    if not 0 < abs(above * below) <= MAX_EXACT:
        raise node.wrong(f"a fraction other than 0 whose parts multiply to at most {MAX_EXACT:,}")
    return Exact(Fraction(above, below), int(node["pi"].choice(range(-2, 3))))


def _factors(term: Term, columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [_spelling(atom, columns) | {"power": _whole(exponent)} for atom, exponent in term]


def _spelling(atom: Atom, columns: Sequence[Column]) -> dict[str, Any]:
    if atom.column == COMPOUND:
        operands = [_factors(operand, columns) for operand in atom.operands]
        return {"shape": atom.shape.formula, "operands": operands, "numbers": list(map(_written, atom.parameters))}
    column = columns[atom.column]
    if is_held(atom):
        return {"column": column.name, "piece": atom.shape.formula, "break": atom.parameters[0]}
    if atom.level is not None:
        return {"column": column.name, "level": (column.levels or ())[atom.level]}
    return {"column": column.name} | ({"centre": atom.centre} if atom.centre else {})


def _described(column: Column) -> dict[str, Any]:
    data: dict[str, Any] = {"name": column.name, "levels": column.levels, "fill": column.fill}
    data |= column.epoch._asdict() | {"origin": column.epoch.origin.isoformat()} if column.epoch else {}
    if column.number_format:
        data["number_format"] = column.number_format._asdict()
    return {key: value for key, value in data.items() if value is not None}


def _column(node: Node, uses: list[str]) -> Column:
    levels = _labels(node["levels"], 0, MAX_LEVELS + 1) if "levels" in node else None
    allowed = ["name", "levels"]
    if "fill" in uses:
        allowed.append("fill")
    if "dates" in uses and levels is None:
        allowed += Epoch._fields
    if "number formats" in uses and levels is None and "origin" not in node:
        allowed.append("number_format")
    node.only(*allowed)
    fill = None if "fill" not in node else node["fill"].number() if levels is None else node["fill"].choice(levels)
    epoch = _epoch(node) if "origin" in node else None
    return Column(node["name"].text(), levels, epoch, fill, _number_format(node, "number_format"))


def _number_format(parent: Node, key: str) -> NumberFormat | None:
    if key not in parent:
        return None
    node = parent[key].only(*NumberFormat._fields)
    return NumberFormat(node["unit"].text(), node["decimal"].choice([".", ","]))


def _epoch(node: Node) -> Epoch:
    try:
        origin = datetime.datetime.strptime(node["origin"].text(), "%Y-%m-%dT%H:%M:%S")
    except ValueError:
        raise node["origin"].wrong("a moment such as 2020-01-31T00:00:00") from None
    return Epoch(
        origin,
        node["unit"].choice(list(UNITS)),
        node["day_first"].flag() if "day_first" in node else None,
        node["first_year"].integer(1) if "first_year" in node else FIRST_YEAR,
        "eight_digits" in node and node["eight_digits"].flag(),
    )


def _labels(node: Node, least: int, most: int) -> tuple[Level, ...]:
    levels = tuple(
        item.value if isinstance(item.value, str | bool) else item.number() for item in node.items(least, most)
    )
    if any(label(level) != level for level in levels):
        raise node.wrong("labels that are not empty and have no space around them")
    node.distinct(levels)
    return levels


def _term(node: Node, places: dict[str, tuple[int, Column]], depth: int = 0) -> Term:
    term = tuple((_atom(factor, places, depth), _power(factor)) for factor in node.items(1, MAX_FACTORS))
    node.distinct([atom for atom, _ in term])
    return term


def _power(factor: Node) -> float:
    exponent = factor["power"].number()
    if "level" in factor and exponent != 1:
        raise factor["power"].wrong("1, for a level")
    if not 0 < abs(exponent) <= MAX_POWER or exponent % 0.5:
        raise factor["power"].wrong(f"a multiple of 0.5 from -{MAX_POWER} to {MAX_POWER}, other than 0")
    return _whole(exponent)


def _whole(exponent: float) -> float:
    return exponent if exponent % 1 else int(exponent)


def _atom(node: Node, places: dict[str, tuple[int, Column]], depth: int) -> Atom:
    if "shape" in node:
        node.only("shape", "operands", "numbers", "power")
        if depth == MAX_NESTING:
            raise node.wrong(f"a column, as shapes are nested at most {MAX_NESTING} deep")
        operands = [_term(operand, places, depth + 1) for operand in node["operands"].items(1, len(OPERANDS))]
        numbers = tuple(map(_number, node["numbers"].items(most=len(NUMBERS))))
        symbols = {*OPERANDS[: len(operands)], *NUMBERS[: len(numbers)]}
        return Atom(COMPOUND, _shape(node["shape"], symbols), tuple(operands), numbers)
    index, column = places[node["column"].choice(places)]
    if column.levels is not None:
        level = node.only("column", "level", "power")["level"].choice(column.levels)
        return indicator(index, column.levels.index(level))
    if "piece" in node:
        piece = node.only("column", "piece", "break", "power")["piece"].choice([shape.formula for shape in BREAKS])
        return Atom(index, shape_of(piece), (), (node["break"].number(),))
    return centred(index, node["centre"].number() if "centre" in node.only("column", "centre", "power") else 0)


def _shape(node: Node, symbols: set[sympy.Symbol]) -> Shape:
    shape = shape_of(node.text())
    try:
        template = shape.template
    except Exception as error:  # SymPy gives up on absurd numbers in many ways
        raise InputError(f"{node.place} is not a formula. {error}") from error
    # SymPy rewrites as it builds, so the parser's functions can become others: tan(u0 + pi/2) is -cot(u0).
    for part in sympy.preorder_traversal(template):
        operation = part.is_Add or part.is_Mul or part.is_Pow or part.func in CALLABLE
        if not (operation or part.is_Symbol or part in CONSTANTS.values() or (part.is_Number and math.isfinite(part))):
            raise node.wrong("a formula of finite numbers and known functions")
    if template.free_symbols != symbols:
        raise node.wrong(f"a formula in {', '.join(sorted(map(str, symbols)))}")
    return shape


def _evidence(node: Node, equation: Equation, uses: list[str]) -> FitStatistics:
    own = ["noise_numbers"] * ("noise numbers" in uses) + ["outliers"] * ("outliers" in uses)
    if "tolerance" in uses:
        own.append("tolerance")
    node.only(*_STATISTICS, *own, *["break_errors"] * ("breaks" in uses))
    breaks = len(breaks_in(equation.terms, is_held))
    size, ends = len(equation.terms), len(equation.notation.columns) + 1
    numbers = len(equation.parameters)

    def array(row: Node, length: int, least: float = -math.inf) -> Any:
        return np.array([item.statistic(least) for item in row.items(length, length)], dtype=float)

    if numbers > MAX_NUMBERS:
        raise InputError(f"its equation has {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}.")
    rows = node["spread"].items(numbers, numbers)
    spread = [row.unpacked(numbers) if "packed" in uses else array(row, numbers) for row in rows]
    return FitStatistics(
        rows=node["rows"].integer(1),
        degrees_of_freedom=node["freedom"].number(),
        rmse=node["rmse"].statistic(0),
        r2=node["r2"].statistic(),
        max_error=node["max_error"].statistic(0),
        noise=_noise(node, "noise numbers" in uses),
        sigma=node["sigma"].statistic(0),
        covariance_root=np.array(spread).reshape(numbers, numbers),
        sensitivities=array(node["reach"], numbers, 0),
        low=array(node["low"], ends),
        high=array(node["high"], ends),
        degrees=tuple(degree.integer(1) for degree in node["degrees"].items(size, size)),
        score=node["score"].text(),
        bits=Bits(*(node["bits"].only(*Bits._fields)[part].statistic() for part in Bits._fields)),
        candidate_count=node["choices"].integer(0),
        notes=tuple(Note(Topic.OTHER, note.text()) for note in node["notes"].items()),
        outliers=tuple(row.integer(0) for row in node["outliers"].items(1, MAX_OUTLIERS)) if "outliers" in uses else (),
        required="requirements" in uses,
        tolerance=_tolerance(node["tolerance"]) if "tolerance" in uses else None,
        break_errors=tuple(array(node["break_errors"], breaks, 0).tolist()) if "breaks" in uses else (),
    )


def _tolerance(node: Node) -> MetTolerance:
    node.only(*MetTolerance._fields)
    return MetTolerance(*(node[field].statistic(0) for field in MetTolerance._fields))


def _noise(node: Node, has_numbers: bool) -> Noise:
    kind = NOISES[node["noise"].choice(list(NOISES))]
    if not has_numbers:
        return kind
    numbers = node["noise_numbers"].only(*asdict(kind))
    values = {name: numbers[name].number() for name in asdict(kind)}
    try:
        return replace(kind, **values)
    except ValueError as wanted:
        raise numbers.wrong(str(wanted)) from None


def _named(node: Node, equation: Equation) -> tuple[NamedParameter, ...]:
    atoms = list(equation.fitted_atoms)
    if len(atoms) != 1 or equation.summands_with_constant != [(1, power(atoms[0]))] or equation.link != IDENTITY:
        raise InputError(f"{node.place} names the numbers of one shape, but the equation is more than that.")
    items = [
        item.only(*NamedParameter._fields) for item in node.items(len(atoms[0].parameters), len(atoms[0].parameters))
    ]
    named = tuple(
        NamedParameter(item["name"].text(), item["low"].statistic(), item["high"].statistic()) for item in items
    )
    for item, one in zip(items, named, strict=True):
        if not one.name:
            raise item["name"].wrong("a name")
        if not one.low <= one.high:
            raise item["high"].wrong(f"at least the low bound, {one.low:g}")
    node.distinct([one.name for one in named])
    return named


def _try_out(equation: Equation) -> None:
    """Refuse an equation that fails whatever the rows, as ``u0 + 1/k0`` does when k0 is 0."""
    try:
        with np.errstate(all="ignore"):
            evaluate(equation, np.ones((len(equation.notation.columns), 1))).jacobian()
        for atom in atoms_in(equation.terms):
            equation.notation.symbol(atom)
        expr = equation.expr()
        steps = {part: sympy.Dummy() for part in expr.atoms(sympy.Piecewise) if part.args[0].expr == 1}
        if expr.xreplace(steps).has(sympy.zoo, sympy.nan):  # one over a step fails on one side only
            raise ZeroDivisionError
    except Exception as error:
        raise InputError(f"its equation cannot be computed ({type(error).__name__}).") from error
