"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FormulaSettings:
    """Each setting stands with its unit and its reason."""

    # in a round, and the rows that rank them: their columns then stay in cache
    guesses: int = 800
    # in a round, and the rows that rank them: their columns then stay in cache
    guessing_rows: int = 200
    # of the best guesses of a round, which take as long as the guessing
    descents: int = 8
    # in all, and without a gain: each part of a formula has then had a few
    guessing_rounds: int = 20
    # in all, and without a gain: each part of a formula has then had a few
    guessing_patience: int = 6
    # times as many rounds, where the errors of the first try show a pattern
    second_effort: int = 3
    # beyond so many, a refit only descends
    max_guessed_parameters: int = 40
    # enough to find the right valley, which all rows then descend
    starting_rows: int = 1000
    # of a periodogram, that guesses try: the rest stand out once these are fitted
    peaks: int = 4
    # of a start for counts: each lowers the least variance tenfold
    reweightings: int = 15
    # a curved valley can take a hundred, and a number that runs away takes them all
    solver_steps: int = 300


FORMULA_SETTINGS = FormulaSettings()
