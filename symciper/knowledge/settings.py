"""The numbers that tune the search for groups and holes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnowledgeSettings:
    """Budgets and thresholds of that search."""

    # --- Views

    # Rounds of views. The second corrects for the errors of the first fit, and a third seldom gains.
    max_rounds: int = 3
    # Groups that are each searched alone, to find a curve that pooling would blur, and the rows that one needs.
    single_groups: int = 2
    min_single_rows: int = 6
    # Groups of a large table that the forms are compared on. All groups then choose among the best.
    sampled_groups: int = 300
    # A row is left out of a view if its error bar is this many times the median. The hole hardly matters there.
    max_error_bar_ratio: float = 30
    # Finalists that are taken from each of a view's searches, if they are within so many bits of the view's best.
    finalists: int = 5
    finalist_bits: float = 25
    # Terms of a finalist. A longer one is no law that groups would share, and would take long to fit.
    max_terms: int = 60

    # --- Pilots

    # The highest degree of a pilot polynomial, and the most coefficients of all pilots together.
    max_pilot_degree: int = 4
    max_pilot_coefficients: int = 24
    # Up to this degree a pilot also gets a global search. Above it, the pilot before is a good start.
    max_guessed_degree: int = 2

    # --- Trials

    # The solver's steps in a trial, and the gain that a step must promise, in mean squared residuals.
    trial_steps: int = 40
    trial_tolerance: float = 0.01
    # A trial restarts the groups whose loss stands out at this p-value, until so many in a row have gained nothing.
    trial_p_value: float = 1e-4
    trial_patience: int = 2
    # Columns that are constant within the groups, and that are tried as a term and as a factor of the leader.
    max_covariates: int = 8
    # Parameters that vary in a candidate's first trial. Those of the highest degree are shared at first.
    max_first_varying: int = 6
    # A parameter is shared at once if its values amount to fewer free parameters than this, with their mean as one.
    min_value_count: float = 1.3
    # A law is refused if two of its parameters are within this many standard errors of 0. They have run off together.
    min_t_value: float = 0.5
    # The best forms that are varied in each round, if they are within so many bits of the leader.
    improved_forms: int = 5
    improved_bits: float = 30
    # Trials in all. A search that needs more is varying a long polynomial.
    max_trials: int = 400

    # --- Offsets

    # A column may hold labels if it has this many values, with so many rows for each on average.
    min_labels: int = 5
    min_rows_per_label: float = 3
    # Offsets are tried if the residuals differ between the labels at this p-value,
    offset_p_value: float = 1e-3
    # or if so many terms are constant within each label.
    offset_terms: int = 2
    # Holes are searched only if the first trial of offsets is within so many bits of the equation without them.
    offset_trial_bits: float = 10
    # Whole numbers are far more often a quantity than a label, so to call them labels costs this many bits.
    numeric_label_bits: float = 4
    # They are a quantity if the offsets follow them smoothly: von Neumann's ratio, which is 1 for noise, is below this.
    min_roughness: float = 0.4


KNOWLEDGE_SETTINGS = KnowledgeSettings()
