"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PiecewiseSettings:
    """Each setting stands with its unit and its reason."""

    # terms, unless max_size says otherwise: each has more to read than a polynomial's
    max_size: int = 40
    # unless max_degree says otherwise: higher products run wild in corners that have no rows
    max_degree: int = 4
    # bins of a column that breaks are screened between: they are then moved between the rows
    cuts: int = 32
    # that may break, as the screen grows with their square
    break_columns: int = 64
    # of each size, from one parent: the rest are the same break in other spellings
    breaks_taken: int = 3
    # passes over a large table for new breaks: its sample has shown the strong ones
    whole_screens: int = 8
    # terms: in a longer equation a break's neighbours make up for where it stands
    shifted_size: int = 5
    # terms, up to which opposite kinks are tried at one place: in more, they only bend a curve
    vee_size: int = 12
    # times that the breaks of a longer one are moved all the same, as each takes many fits
    long_shifts: int = 2
    # on each side of a break, or a tenth of a small table: fewer are outliers, and no regime
    piece_rows: int = 10
    # in a term: more mark off a corner that has hardly any rows
    break_factors: int = 3
    # that a break is tried with at one step, whose screen then takes about as long as its fits
    stems: int = 24
    # terms, unless max_size says otherwise, and splits above a leaf
    tree_size: int = 400
    # terms, unless max_size says otherwise, and splits above a leaf
    tree_depth: int = 12
    # that a leaf chooses from, and that it takes: with more it should be split
    leaf_terms: int = 160
    # that a leaf chooses from, and that it takes: with more it should be split
    leaf_size: int = 12
    # a split does more than a cube, and does not run wild
    leaf_degree: int = 2
    # columns whose best split for planes gets real leaves
    splits: int = 2
    # in a branch whose splits are tried in another order: each try fits them all again
    turned_leaves: int = 6
    # times the code of a tree, for those of the front
    tree_prunings: tuple[float, ...] = (1000, 300, 100, 30, 10, 5, 3, 2, 1.4, 1)
    # Terms, up to which a search without products is made too, as a start. Longer equations are not two lines.
    additive_size: int = 8


PIECEWISE_SETTINGS = PiecewiseSettings()
