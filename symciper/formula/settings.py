"""The settings that decide how hard the parameters of a user's formula are searched for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FormulaSettings:
    """The budgets and thresholds of the multistart method, and of the final fit."""

    # The random guesses in one round. With guessing_rows, this keeps the arrays of a round in cache.
    guesses_per_round: int = 800
    # The rows on which guesses are ranked.
    guessing_rows: int = 200
    # The rows on which the best guesses descend. They are enough to find the right valley, which all rows then descend.
    starting_rows: int = 1000
    # The ranks of the guesses that get a descent. They are spread out, as the very best are often near copies.
    descent_ranks: tuple[int, ...] = (0, 1, 3, 6, 11, 19, 31, 50)
    # The short descents in one round. This many take about as long as the guessing.
    descents_per_round: int = 8
    # How many of those go on to a longer descent. Raising it costs time, and keeps more slow starters.
    leaders_per_round: int = 2
    # The solver's steps in a short descent and in a longer one. More steps rank the guesses better, and cost more.
    short_descent_steps: int = 8
    long_descent_steps: int = 40
    # The solver's steps in a full descent. A curved valley can take a hundred, and a runaway parameter takes them all.
    solver_steps: int = 300

    # The most rounds in all, and the most without a gain. Each part of a formula has then had a few rounds.
    max_rounds: int = 20
    patience: int = 6
    # A small formula has less patience: this many rounds for each unknown parameter.
    patience_per_parameter: int = 2
    # A round gains if it lowers the loss by at least this share. Lowering it spends more rounds on small gains.
    min_relative_gain: float = 1e-4
    # One round in this many guesses all parameters afresh. The others keep most of the best parameters so far.
    restart_period: int = 3
    # How many parts of the formula such a round guesses anew. They share the round's guesses.
    parts_per_round: int = 4
    # How many peaks of a periodogram the guesses try. The other peaks stand out once these are fitted.
    periodogram_peaks: int = 4

    # The multiple of the rounds that a second try gets, if the residuals of the first show a pattern.
    second_try_effort: int = 3
    # With more parameters than this, a refit only descends from the old values, and makes no guesses.
    max_guessed_parameters: int = 40
    # Another minimum must be lower by this many bits to replace the present one, or to be worth a note.
    clear_gain_bits: float = 3
    # A fit with a lower R² is poor, and a lower minimum is looked for. Raising it makes more fits take that time.
    poor_r2: float = 0.9

    # A group leaves the minimum near the pooled fit only for one with less than this share of its loss. Groups are
    # easiest to compare when their parameters have the same signs.
    group_loss_ratio: float = 0.9
    # The worst groups get starts of their own, until so many in a row have gained nothing by that.
    group_patience: int = 12
    # The quantile of the groups' losses that shows the size of the noise, even if most groups are fitted badly.
    good_group_share: float = 0.2
    # The share of the loss that a step of a grouped fit must promise.
    group_tolerance: float = 1e-13
    # The bits for saying that a parameter varies, and for its spread, which may lie anywhere in several decades. To
    # them is added ½ log2 of the number of groups.
    spread_bits: float = 5

    # The most reweightings of a start for counts. Each lowers the least variance tenfold.
    max_reweightings: int = 15
    # The pseudo-count that each row then gets, as a share of one count, or of the mean count if that is less.
    pseudo_count: float = 1e-3
    # The candidates for a threshold that are tried at once, before the grid narrows to those around the best.
    threshold_grid_size: int = 16

    # A fit has converged if one more step would move its parameters by less than this many standard errors.
    convergence_step: float = 0.1
    # The same for a formula with a kink. A kink may be best right at a row, where the slopes on either side predict a
    # small gain that is not there.
    kink_convergence_step: float = 1


FORMULA_SETTINGS = FormulaSettings()
