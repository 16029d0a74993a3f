"""The entry point of a discovery, which decides how often a table is searched.

One run of the scheduler takes three things as given: the precision to aim at, the parameters of the noise, and which
rows are outliers. Where one of them is unknown, an outer loop estimates it from the result and searches again.
"""

from symciper.algebra.links import IDENTITY
from symciper.algebra.refinement import OPERATORS
from symciper.discovery.censoring import search_censored
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.noise_parameters import search_with_fitted_noise
from symciper.discovery.outliers import search_without_outliers
from symciper.discovery.rules import RULES
from symciper.discovery.tolerance import search_within_tolerance
from symciper.laws.space import get_law_alphabet
from symciper.request.alphabets import build_polynomial_alphabet
from symciper.request.noises import refuse_input_errors
from symciper.request.request import Request
from symciper.results.outcome import SearchOutcome
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler


def search_table(request: Request, clock: Clock) -> SearchOutcome:
    """Search a table, under whichever outer loop the request needs."""
    options = request.options
    noise = request.noises[0]
    refuse_input_errors(request.table)
    if request.table.is_censored:
        return search_censored(request, clock)
    if options.has_tolerance:
        return search_within_tolerance(request, clock)
    if noise.has_parameters:
        return search_with_fitted_noise(request, clock)
    # Rows are set aside only if the user has left the noise open, and never by the published algorithm.
    if options.chooses_noise and noise.link == IDENTITY and OPERATORS[options.refinement].is_extended:
        return search_without_outliers(request, clock)
    return run_and_report(Scheduler(request, clock, RULES))


def check_units(request: Request) -> None:
    """Raise an error that names the cause if there are units, and they allow no equation."""
    options = request.options
    if options.units is not None:
        largest_alphabet = get_law_alphabet(request) if options.laws else request.build_once(build_polynomial_alphabet)
        request.check_units(largest_alphabet)
