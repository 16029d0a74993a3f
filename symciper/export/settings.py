"""The tuning numbers of the exports and pictures. Measures of layout, such as margins, stand beside their code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportSettings:
    """How numbers are rounded, how C code is checked, and how much a table or a picture shows."""

    # Rounding for display.

    # Significant digits that every parameter keeps, so that no term is hidden.
    min_digits: int = 4
    # How far rounding may move the predictions, as a share of the model's RMSE. More gives shorter numbers.
    rounding_share_of_rmse: float = 0.01

    # Tables.

    # Terms by which a model in a short table of the front may exceed the chosen model. More gives longer tables.
    front_extra_terms: int = 2
    # Rows of the front in printed text, and in a notebook. A longer front is thinned.
    text_front_rows: int = 12
    notebook_front_rows: int = 12
    # Rivals that are listed beside the front. Those of an equation of many terms are near copies of it.
    rivals_beside_front: int = 3
    # Characters that the names in a printed list of rivals keep, if the equations have to be cut for them.
    rival_name_width: int = 24
    # The most characters of an equation that name a model in a comparison, which then fits a wide terminal.
    compared_name_width: int = 44
    # Summands of an equation in a row of an HTML table. A longer equation is cut to its first few.
    max_table_summands: int = 11
    leading_table_summands: int = 3
    # Characters in a line of an equation in the LaTeX table of the front.
    latex_front_width: int = 40
    # Lines for all the equations of that table together, since a tabular cannot be broken over pages.
    latex_front_lines: int = 32
    # Breakpoints that a printed result lists. More than this only bend a curve and mark no threshold.
    max_listed_breakpoints: int = 6
    # Groups that a printed model lists. The summary has all of them.
    listed_groups: int = 40
    # Effect plots in a report. More make the page larger and slower to write.
    max_report_effects: int = 12

    # Powers in C, which are written as repeated multiplication where that is short.

    # The highest exponent that is multiplied out. A higher power calls pow.
    max_multiplied_exponent: int = 12
    # Characters in the longest base that is multiplied out, or nested powers would grow without bound.
    max_multiplied_base_length: int = 80
    # The same limit for firmware, in characters of the whole product.
    max_firmware_product_length: int = 8_000

    # Firmware: the choice of variables, and the check of the rounding error.

    # Points at which the rounding error is measured. More find a rare error, and take longer.
    rounding_test_points: int = 20_000
    # The share of those points that rounding may carry across a step of the equation without being counted.
    step_crossing_share: float = 0.001
    # Terms that centring may multiply an equation out to. More allow centring of larger equations, and take longer.
    max_expanded_terms: int = 2_000
    # A variable's centre is a round number within 1/this of the column's range from its middle.
    centre_range_divisor: int = 50
    # A variable is scaled unless the size of its highest power lies between these. A wider range saves multiplications.
    min_unscaled_power: float = 1e-3
    max_unscaled_power: float = 1e3
    # A cheaper scheme is preferred if its rounding error is within this factor of the least,
    harmless_rounding_factor: int = 2
    # or within this share of the equation's own largest error. More trades accuracy for fewer operations.
    harmless_rounding_share: float = 0.01
    # Rounding error counts as visible above this share of the target's largest magnitude.
    visible_rounding_share: float = 1e-5
    # Rounding error is refused above this share of the target's range, if it also exceeds the equation's own error.
    refused_rounding_share: float = 0.01
    # Visible rounding error gets a warning above this share of the equation's own largest error.
    warned_rounding_share: float = 0.1

    # Plots of data.

    # The ratio of the largest value to the smallest that calls for a logarithmic axis: for an input, a target with
    # relative noise and the RMSE of the front, and then for any other target.
    log_axis_ratio: int = 30
    target_log_axis_ratio: int = 100
    # The largest value must also be this many times the median, since evenly spread values span decades too if one
    # of them is near 0. The second ratio is for relative noise.
    log_axis_skew: int = 10
    relative_log_axis_skew: int = 3
    # Rows in a bin, and the most bins, for a yes-or-no target, whose single rows show nothing.
    rows_per_bin: int = 15
    max_bins: int = 20
    # Points along a curve. More give a smoother curve and a larger file.
    curve_points: int = 300
    # The factor on those points for an axis of dates, since a year has hundreds of steps and waves.
    date_curve_factor: int = 12
    # Points at which the curves of two groups are compared, to tell whether they are the same curve.
    group_probe_points: int = 5
    # Groups with values of their own that share one pair of axes. More get a panel each, up to the second number.
    max_overlaid_groups: int = 5
    max_group_panels: int = 25
    # The quantiles of a second column at which an interaction is drawn.
    interaction_quantiles: tuple[float, float] = (0.1, 0.9)
    # In a binned plot an interaction is visible at 1/this of the RMSE, as the rows of a bin average the noise out.
    binned_noise_divisor: int = 4
    # A curve breaks off this many times its range at the rows beyond that range, since a pole would dwarf all else.
    pole_cutoff: int = 3
    # A curve is drawn thin if it has more than so many jumps, each over 1/divisor of its range, as weekly steps do.
    dense_curve_jumps: int = 40
    jump_range_divisor: int = 20
    # Levels of a category that are named on an axis. More would overlap.
    max_level_ticks: int = 30
    # Models on a plot of the front that can each carry a label. More would overlap.
    max_annotated_models: int = 9

    # Plots of rivals.

    # How far the x axis reaches beyond each end of the rows, as a share of their range on that axis.
    rival_reach: float = 1.0
    # The same for a logarithmic axis, on which that share would be many decades.
    rival_log_reach: float = 0.3
    # How far the y axis may follow the curves beyond the rows, as a share of their range. More flattens the rows.
    rival_headroom: float = 0.4

    # Pictures of a lattice.

    # Nodes whose edges are drawn in the map of a search. Edges among more only make a fog.
    max_joined_nodes: int = 250
    # Bits up to which the map's scale is linear, as structures compete there. It is logarithmic beyond.
    linear_bits: int = 10
    # Steps that are listed from the start and from the end of a long derivation. More make a taller picture.
    first_listed_steps: int = 12
    last_listed_steps: int = 6
    # Structures that are listed as having come close. More make a taller picture.
    listed_runners_up: int = 6
    # Structures of one length that the picture of a complete lattice can list. With more it shows only counts.
    max_listed_structures: int = 60

    # Contour plots.

    # Points along each axis. More give smoother lines, and a larger file.
    contour_points: int = 150
    # The most bands of colour.
    contour_levels: int = 14


EXPORT_SETTINGS = ExportSettings()
