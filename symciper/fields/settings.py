"""The numbers that tune the discovery of partial differential equations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FieldSettings:
    """Each number, with its unit and its reason."""

    # The library.
    # The highest order of a derivative in space. Beams, flames and phase separation have the fourth.
    max_derivative: int = 4
    # The highest order of a derivative that is multiplied by fields. Higher ones would be mostly noise.
    max_product_derivative: int = 2
    # The highest degree of a product of several fields, and of a power of a single one.
    max_degree: int = 3
    max_single_degree: int = 5
    # With more fields than this, a derivative is multiplied by one field at most, which keeps the library small.
    max_fields_for_cubic_products: int = 2

    # The noise and the spectrum.
    # The order of the differences from which the noise is estimated. They leave little of a resolved field.
    noise_difference_order: int = 6
    # About how many values of a field are read for its noise and for its spectrum along one axis.
    spectrum_values: int = 300_000
    # By how many standard deviations the power at a frequency has to exceed the noise's to count as signal.
    signal_deviations: float = 6.0
    # The share of the gradient's power that the test functions have to cover.
    covered_power: float = 0.99

    # The test functions.
    # The power of the sine that tapers them. It keeps their derivatives from amplifying the noise at the edges.
    time_taper: int = 3
    space_taper: int = 4
    # The fewest and the most along one axis, and the most in all. Time grows with these, and accuracy hardly does.
    min_modes: int = 10
    max_modes: int = 48
    max_rows: int = 2500
    # Along a very long axis there are fewer, down to the least, so that they hold about so many values together.
    max_basis_values: int = 2_000_000
    # The fewest grid points in half a wave of a test function. With fewer, the stencils are inexact.
    points_per_mode: int = 3
    # The points on each side of a finite-difference stencil. Its polynomial has twice this degree.
    stencil_radius: int = 4
    # A Savitzky-Golay filter of that degree is accurate while its radius times the frequency in radians is below this.
    filter_passband: float = 6.0
    # The largest share of an axis that the filter's radius may take from each end.
    max_filter_share: float = 1 / 16
    # The number of carrier frequencies, each of which gives two replicas of the noise.
    carriers: int = 16
    # They start so far above the fastest test function, but no higher than the limit. Both are shares of the Nyquist
    # frequency. A carrier that came nearer to the fields' own frequencies would not cancel them.
    carrier_gap: float = 0.4
    max_lowest_carrier: float = 0.8
    # About how many values of a field are integrated at a time, so that they stay in the processor's cache.
    slab_values: int = 40_000

    # The choice of terms.
    # The share of the rate that a term has to explain by itself. A simulation's own error would buy smaller terms.
    min_share: float = 0.005
    # Where an equation misses more than the noise, a term also has to explain this share of the misfit.
    misfit_share: float = 0.5
    # The most terms of an equation, beside the required ones.
    max_size: int = 10
    # The bits for the value of a coefficient, and about what a whole term costs.
    coefficient_bits: float = 6.0
    typical_term_bits: float = 12.0
    # How often the rows are weighted anew, and how many of the search's fits of each size are corrected for noise.
    max_rounds: int = 4
    finalists_per_size: int = 24
    # The search's table is corrected for noise from about so many values of each column's replicas, which bounds the
    # time. No direction in it is taken to have less than this share of signal.
    search_noise_values: int = 20_000
    min_signal_share: float = 0.1
    # The first round searches only so many of the cheapest candidates, and also starts from all of them together. That
    # finds terms that pay only as a group.
    first_round_candidates: int = 24
    # A misfit counts beyond so many standard deviations of the noise's loss, plus a share of that loss. The share
    # allows for the error of the noise's own estimate.
    misfit_deviations: float = 4.0
    misfit_allowance: float = 0.1
    # When the orders in time are compared, halving the misfit is worth so many terms.
    terms_per_halving: float = 3.0
    # Equations that miss more than the noise are searched again with these strides in time, in case the noise lingers.
    time_strides: tuple[int, ...] = (4, 8, 16)

    # The verdict.
    # A law may miss this share of the rate beyond the noise, as a coarse simulation does.
    max_law_misfit: float = 0.02
    # It is ambiguous if the noise could hide this share of the rate.
    max_hidden_share: float = 0.1
    # No error is stated as less than this share of the rate, since the grid's own error may not show in the residuals.
    min_error: float = 0.001
    # An equation of other terms is a rival if it is within so many bits.
    rival_bits: float = 5.0


FIELD_SETTINGS = FieldSettings()
