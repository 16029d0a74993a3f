"""Models and results as the plain values that ``--json`` prints."""

import dataclasses
from typing import Any

from symciper.export.formats import text
from symciper.results.public.model import Model, unwrap_model
from symciper.results.public.result import Result


def model_record(model: Model) -> dict[str, Any]:
    record = {"target": model.target, "rows": model.rows, **_equation(model), "notes": model.notes}
    record |= {"noise": unwrap_model(model).statistics.noise.name, "outliers": model.outliers.tolist()}
    if model.breaks:
        record["breaks"] = {name: [one._asdict() for one in places] for name, places in model.breaks.items()}
    if len(rules := text.rules(unwrap_model(model).equation)) > 1:
        record["rules"] = [{"conditions": conditions, "formula": formula} for formula, conditions in rules]
    if (evidence := unwrap_model(model).statistics).parameters:
        record["parameters"] = {name: estimate._asdict() for name, estimate in model.parameters.items()}
        record["converged"] = evidence.converged
    return record


def result_record(found: Result) -> dict[str, Any]:
    return model_record(found.best) | {
        "verdict": found.verdict,
        "notes": found.notes,
        "stop_reason": found.stop_reason,
        "stats": dataclasses.asdict(found.stats),
        "front": list(map(_equation, found.front)),
    }


def _equation(model: Model) -> dict[str, Any]:
    equation = unwrap_model(model).equation
    return {
        "equation": str(model),
        "formula": text.formula(equation),
        "intercept": model.intercept,
        "terms": [text.term(equation, term) for term in equation.terms],
        "coefficients": model.coefficients.tolist(),
        "standard_errors": model.standard_errors.tolist(),
        **{name: getattr(model, name) for name in ("size", "length", "degree", "bits", "rmse", "max_error", "r2")},
    }
