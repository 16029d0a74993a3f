"""Adapting the noise models that the options name to a table with censored values, or with errors in its inputs."""

from symciper.data.table import Table
from symciper.errors import InputError
from symciper.noise.censored import add_censoring
from symciper.noise.likelihood import Noise
from symciper.noise.normal import INPUT_ERRORS
from symciper.request.options import Options

MIN_MEASURED_ROWS = 2  # fewer could not show the size of the noise


def adapt_noises(noises: tuple[Noise, ...], table: Table, options: Options) -> tuple[Noise, ...]:
    """Return the noises under which a table can be fitted, or refuse what cannot go with its limits or error bars."""
    if table.sample.input_sigma is not None:
        _check_input_errors(table, options)
        return (INPUT_ERRORS,)
    if not table.is_censored:
        return tuple(noise.plain for noise in noises)

    _check_censoring(table, options)
    adapted = []
    for noise in noises:
        censored = add_censoring(noise, table)
        if censored is None:
            raise InputError(
                f'{_describe_censoring(table)}, and noise="{noise.name}" has no likelihood for a limit. '
                'Pass noise="absolute" or noise="relative", or give error bars.'
            )
        adapted.append(censored)
    return tuple(adapted)


def refuse_input_errors(table: Table) -> None:
    """Refuse to search a table whose inputs have error bars."""
    if table.sample.input_sigma is not None:
        raise InputError(
            "A search takes the inputs as exact, so sigma can be only the target's. Search with that, and then pass "
            "all the error bars to the model's refit, or to fit."
        )


def _check_input_errors(table: Table, options: Options) -> None:
    if table.is_censored:
        raise InputError(
            f"{_describe_censoring(table)}, and a limit has no distance from the equation. "
            "Give error bars for the target alone."
        )
    if options.has_tolerance:
        raise InputError("A tolerance takes the inputs as exact. Drop it, or give error bars for the target alone.")


def _check_censoring(table: Table, options: Options) -> None:
    opening = _describe_censoring(table)
    if table.rows - table.limits.rows < MIN_MEASURED_ROWS:
        raise InputError(f"{opening}, and a fit needs at least {MIN_MEASURED_ROWS} measured values. Add such rows.")
    if options.has_tolerance:
        raise InputError(f"{opening}, whose errors are unknown, so no tolerance can hold. Drop it, or those rows.")
    if hasattr(options.score_function, "residual_code"):
        raise InputError(f"{opening}, which have no residuals for this score to code. Choose another score.")


def _describe_censoring(table: Table) -> str:
    return f"Column {table.notation.target!r} is censored in {table.limits.rows:,} of {table.rows:,} rows"
