"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DynamicsSettings:
    """Each setting stands with its unit and its reason."""

    # of weighing and searching: the terms have settled by then, or alternate
    rounds: int = 5
    # a start with all terms of such a degree, if they are no more than this
    dense_degrees: tuple[int, ...] = (3, 2)
    # a start with all terms of such a degree, if they are no more than this
    dense_size: int = 40
    # more would only cost time, so they are set further apart
    many_windows: int = 250
    # that are weighed together, at the cube of their number
    window_batch: int = 300
    # the same for the equations that the first path is fitted with, and for laws
    pilot_rounds: int = 2
    # the same for the equations that the first path is fitted with, and for laws
    law_rounds: int = 2
    # terms of a polynomial that is only the way to a law
    pilot_size: int = 14
    # that a path is fitted to: each step takes the cube of the states
    path_samples: int = 6000
    # that a path is fitted to: each step takes the cube of the states
    path_states: int = 8
    # that are used under a time limit, as smoothing and weighing cannot stop half way
    samples_a_second: int = 2000
    # of Gauss and Newton: a fit that needs more is of the wrong equations
    path_steps: int = 15
    # added in all, and between two samples: only a wild trial asks for more
    mesh_steps: int = 1500
    # added in all, and between two samples: only a wild trial asks for more
    interval_steps: int = 128
    # at the user's own equations, and how many must reach the best before the rest are spared
    attempts: int = 24
    # at the user's own equations, and how many must reach the best before the rest are spared
    agreeing: int = 3
    # in an attempt, and at one level of drift
    cooling_steps: int = 60
    # in an attempt, and at one level of drift
    cooling_wait: int = 4
    # as `LAW_WORK`, in the first round and in later ones: a system has many
    first_law_work: int = 4
    # as `LAW_WORK`, in the first round and in later ones: a system has many
    path_law_work: int = 14
    # along a path, that laws are proposed from
    stand_in_points: int = 1000
    # finalists of a search that are fitted to the samples, if those before them lose
    integrated: int = 3


DYNAMICS_SETTINGS = DynamicsSettings()
