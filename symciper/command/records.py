"""Models and results as the plain dictionaries that ``--json`` prints."""

import dataclasses
from typing import Any

from symciper.export.formats import text
from symciper.results.public.comparison import Comparison
from symciper.results.public.model import Model, unwrap_model
from symciper.results.public.result import Result


def build_model_record(model: Model) -> dict[str, Any]:
    """Describe a model. Breakpoints, rules, a name and named parameters appear only if it has them."""
    fitted = unwrap_model(model)
    record = {
        "target": model.target,
        "rows": model.rows,
        **_build_equation_record(model),
        "notes": model.notes,
        "noise": fitted.statistics.noise.name,
        "outliers": model.outliers.tolist(),
    }
    if model.breaks:
        record["breaks"] = {}
        for name, estimates in model.breaks.items():
            record["breaks"][name] = [estimate._asdict() for estimate in estimates]
    rules = text.format_rules(fitted.equation)
    if len(rules) > 1:
        record["rules"] = [{"conditions": conditions, "formula": formula} for formula, conditions in rules]
    record |= _build_law_record(model)
    if fitted.statistics.named_parameters:
        record["parameters"] = _build_parameter_record(model)
        record["converged"] = fitted.statistics.converged
    return record


def build_result_record(result: Result) -> dict[str, Any]:
    """Describe the best model of a search, and the search itself."""
    return build_model_record(result.best) | {
        "verdict": result.verdict,
        "notes": result.notes,
        "stop_reason": result.stop_reason,
        "stats": dataclasses.asdict(result.stats),
        "front": [_build_equation_record(model) for model in result.front],
        "rivals": [_build_equation_record(model) | _build_law_record(model) for model in result.rivals],
    }


def build_comparison_record(comparison: Comparison) -> dict[str, Any]:
    models = [row._asdict() for row in comparison.rows]
    return {"rows": comparison.observations, "models": models, "notes": comparison.notes}


def _build_law_record(model: Model) -> dict[str, Any]:
    """Describe the familiar law that a model is. The record is empty if it is none."""
    if model.name is None:
        return {}
    return {"name": model.name, "parameters": _build_parameter_record(model)}


def _build_parameter_record(model: Model) -> dict[str, Any]:
    return {name: estimate._asdict() for name, estimate in model.parameters.items()}


def _build_equation_record(model: Model) -> dict[str, Any]:
    equation = unwrap_model(model).equation
    return {
        "equation": str(model),
        "formula": text.format_formula(equation),
        "intercept": model.intercept,
        "terms": [text.format_term(equation, term) for term in equation.terms],
        "coefficients": model.coefficients.tolist(),
        "standard_errors": model.standard_errors.tolist(),
        "size": model.size,
        "length": model.length,
        "degree": model.degree,
        "bits": model.bits,
        "rmse": model.rmse,
        "max_error": model.max_error,
        "r2": model.r2,
    }
