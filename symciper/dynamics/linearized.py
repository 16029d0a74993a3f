"""The collocation equations, linearized about a trajectory and condensed to the sample times.

Near a trajectory, the ODE is a linear state-space model that leads from each sample to the next. As in multiple
shooting, the *mismatch* of an interval is the distance from its last sample to where the ODE carries its first sample.
To first order, for the interval from sample k to sample k + 1,

    mismatch = noise[k + 1] - transition @ noise[k] + jacobian @ parameter_change + (effect of the forcing),

where ``noise`` is measurement noise, and a *forcing* is anything that is added to the rates, such as process noise.
No solver ever runs ahead of the trajectory, so a bad candidate equation cannot blow up.

Time is divided at four levels. A *run* is one experiment, and a *sample* is its measurement at one time. An *interval*
lies between two consecutive samples, and the mesh divides it into *steps*. A step has four *points*: its start and its
three *nodes*, the last of which is its end. An axis of length ``3 * states`` runs over nodes and, within each, states.
"""

import functools

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.collocation import EXTRAPOLATE_TO_START, RADAU_MATRIX, RADAU_NODES, RADAU_WEIGHTS, Trajectory
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.vector_field import Jumps, VectorField

RELATIVE_DIFFERENCE_STEP = 1e-7
MAX_RATE = 1e100
# The weight of the step's start in the embedded error estimate, as in Hairer and Wanner's RADAU5.
ERROR_ESTIMATE_GAMMA = 0.27

# Among a step's four points: the three nodes, and the point before each node.
_NODES = slice(1, None)
_BEFORE_NODES = slice(None, -1)

# Each node stands for a slice of its step that is as long as its quadrature weight. In units of that weight, these are
# the times from the previous point (a node, or the step's start) to the node, and to the beginning of its slice.
_TIME_TO_NODE = np.diff(RADAU_NODES, prepend=0) / RADAU_WEIGHTS
_TIME_TO_SLICE = (np.cumsum(RADAU_WEIGHTS) - RADAU_WEIGHTS - np.append(0, RADAU_NODES[:-1])) / RADAU_WEIGHTS


class LinearizedODE:
    """A vector field with given parameters, linearized about a trajectory.

    Parameters
    ----------
    scales
        The typical size of each state, which sets the steps of the finite differences.

    Attributes
    ----------
    inputs : ndarray of shape (inputs, 3 * steps)
        The states and the controls at the nodes.
    rates : ndarray of shape (steps, 3, states)
        The vector field at the nodes.
    defects : ndarray of shape (steps, 3, states)
        The trajectory's slope minus the rates. This is the forcing under which the trajectory would be a solution.
    sample_residuals : ndarray of shape (samples, states)
        The measurements minus the trajectory, or 0 where there is no measurement.
    mismatches : ndarray of shape (intervals, states)
        The mismatch of each interval.
    transitions : ndarray of shape (intervals, states, states)
        The derivative of an interval's end state by its start state.
    jacobian : ndarray of shape (intervals, states, parameters)
        The derivative of an interval's end state by the parameters.
    forcing_responses : ndarray of shape (steps, states, 3 * states)
        The derivative of an interval's end state by the forcing at the nodes of one of its steps.

    Raises
    ------
    ArithmeticError
        If the vector field is undefined on the trajectory, or the collocation equations are singular.
    """

    def __init__(self, field: VectorField, parameters: Floats, trajectory: Trajectory, scales: Floats) -> None:
        self.field = field
        self.parameters = parameters
        self.trajectory = trajectory
        self.mesh = mesh = trajectory.mesh
        self.samples = samples = mesh.samples
        self.step_count: int = trajectory.at_nodes.shape[0]
        self.state_count: int = trajectory.at_nodes.shape[2]
        self.inputs = trajectory.inputs[..., _NODES].reshape(len(trajectory.inputs), -1)

        self.rates, self._rates_by_states = self._differentiate_rates(scales)
        rates_by_parameters = field.jacobian(self.inputs, parameters)
        if field.jumps:
            previous_inputs = trajectory.inputs[..., _BEFORE_NODES].reshape(len(self.inputs), -1)
            jumps = field.jumps(previous_inputs, self.inputs, parameters)
            self.rates, rates_by_parameters = _correct_for_jumps(self.rates, rates_by_parameters, jumps)
        # The axes become (step, node and rate, parameter).
        self._rates_by_parameters = zero_non_finite(rates_by_parameters).T.reshape(
            self.step_count, 3 * self.state_count, -1
        )

        rises = trajectory.at_nodes - trajectory.points[:, :1]  # from each step's start to its nodes
        self.defects = np.linalg.inv(RADAU_MATRIX) @ rises / mesh.length[:, None, None] - self.rates

        self._nodes_by_start, self._nodes_by_forcing = self._solve_steps()
        self.transitions, self.forcing_responses = self._chain_steps()
        self.jacobian = mesh.sum_by_interval(self.forcing_responses @ self._rates_by_parameters)

        self.sample_residuals = np.nan_to_num(samples.values - trajectory.at_samples)
        self._initial_states_by_parameters = None
        if field.initial_states:
            # An initial condition takes the place of a measurement, and depends on the parameters.
            initial_states, self._initial_states_by_parameters = field.initial_states(parameters)
            self.sample_residuals[samples.run_starts] = initial_states - trajectory.at_samples[samples.run_starts]
            opens_run = np.isin(samples.interval_starts, samples.run_starts)
            self.jacobian[opens_run] += self.transitions[opens_run] @ self._initial_states_by_parameters

        carried_residuals = _multiply_each(self.transitions, self.sample_residuals[samples.interval_starts])
        self.mismatches = self.sample_residuals[samples.interval_starts + 1] - carried_residuals
        self.mismatches += self.propagate_forcing(self.defects)

    def _differentiate_rates(self, scales: Floats) -> tuple[Floats, Floats]:
        """Return the rates at the nodes, and their derivatives by the states from forward differences.

        The derivatives have the axes (step, rate, node, state). One call of the vector field computes everything.
        """
        states, steps = self.state_count, self.step_count
        increments = RELATIVE_DIFFERENCE_STEP * (np.abs(self.inputs[:states]) + 1e-3 * scales[:, None])
        # Copy 0 of the inputs stays as it is, and copy i + 1 has state i incremented.
        copies = np.repeat(self.inputs[:, None], states + 1, axis=1)
        copies[range(states), range(1, states + 1)] += increments
        rates = self.field.rates(copies.reshape(len(self.inputs), -1), self.parameters)
        rates = rates.reshape(states, states + 1, steps, 3)
        if not np.abs(rates[:, 0]).max() < MAX_RATE:  # NaN fails this test too
            raise ArithmeticError
        derivatives = zero_non_finite((rates[:, 1:] - rates[:, :1]) / increments.reshape(states, steps, 3))
        return np.moveaxis(rates[:, 0], 0, 2), derivatives.transpose(2, 0, 3, 1)

    def _solve_steps(self) -> tuple[Floats, Floats]:
        """Return the derivatives of each step's node states by its start state, and by the forcing at its nodes.

        With the step length h, the Butcher matrix A and J = df/dx, the linearized collocation equations are
        ``(I - h A J) nodes = start + h A forcing``.

        The results have the shapes (steps, 3 * states, states) and (steps, 3 * states, 3 * states).
        """
        states, steps = self.state_count, self.step_count
        h = self.mesh.length[:, None, None]
        # h A J, whose axes before the reshaping are (step, node, rate, other node, state).
        coupling = h * (RADAU_MATRIX[:, None, :, None] * self._rates_by_states[:, None]).reshape(steps, 3 * states, -1)
        try:
            inverse = np.linalg.inv(np.eye(3 * states) - coupling)
        except np.linalg.LinAlgError:
            raise ArithmeticError from None
        by_start = inverse.reshape(steps, -1, 3, states).sum(axis=2)
        by_forcing = h * (inverse @ np.kron(RADAU_MATRIX, np.eye(states)))
        return by_start, by_forcing

    def _chain_steps(self) -> tuple[Floats, Floats]:
        """Return the transitions and the forcing responses, by the chain rule over the steps of each interval."""
        states, mesh = self.state_count, self.mesh
        last_node = slice(-states, None)
        # The derivative of an interval's end by the end of each of its steps.
        to_end = np.tile(np.eye(states), (self.step_count, 1, 1))
        # `later_steps` lists the second steps of all intervals, then the third, and so on. So this loop goes backwards
        # through all intervals at once, and `steps - 1` are the steps just before.
        for steps in reversed(mesh.later_steps):
            to_end[steps - 1] = to_end[steps] @ self._nodes_by_start[steps, last_node]
        transitions = to_end[mesh.first_steps] @ self._nodes_by_start[mesh.first_steps, last_node]
        return transitions, to_end @ self._nodes_by_forcing[:, last_node]

    def propagate_forcing(self, forcing: Floats) -> Floats:
        """Return how far a forcing at the nodes moves the end of each interval."""
        return self.mesh.sum_by_interval(_multiply_each(self.forcing_responses, forcing.reshape(len(forcing), -1)))

    @functools.cached_property
    def process_covariances(self) -> Floats:
        """The covariance of each mismatch under white noise of unit intensity in one rate.

        The axes are (noisy rate, interval, state, state).
        """
        responses = self.forcing_responses.reshape(-1, self.state_count, 3, self.state_count)
        # From (step, state, node, noisy rate) to (step, noisy rate, state, node). The mean of white noise over a time w
        # has the variance 1/w.
        roots = (responses / np.sqrt(self.mesh.weights)[:, None, :, None]).transpose(0, 3, 1, 2)
        return np.moveaxis(self.mesh.sum_by_interval(roots @ roots.swapaxes(2, 3)), 1, 0)

    def backpropagate_to_samples(self, multipliers: Floats) -> Floats:
        """Apply the transpose of the map from measurement noise to mismatches.

        That map is ``noise[k + 1] - transition @ noise[k]``. Applied to the Lagrange multipliers of the mismatches, its
        transpose gives the most likely measurement noise, divided by the variance of that noise.

        The argument has the shape (intervals, states, columns), and the result (samples, states, columns).
        """
        starts = self.samples.interval_starts
        at_samples = np.zeros((len(self.samples.t), *multipliers.shape[1:]))
        at_samples[starts + 1] += multipliers
        at_samples[starts] -= self.transitions.swapaxes(1, 2) @ multipliers
        return at_samples

    def estimate_forcing(self, multipliers: Floats, intensities: Floats) -> Floats:
        """Return the most likely process noise at each node.

        Parameters
        ----------
        multipliers
            The Lagrange multipliers of the mismatches: their inverse covariance times their values.
        intensities
            The intensity of the white noise in each rate.
        """
        at_nodes = _multiply_each(self.forcing_responses.swapaxes(1, 2), multipliers[self.mesh.interval])
        return np.asarray(at_nodes.reshape(self.rates.shape) * intensities / self.mesh.weights[..., None])

    def compute_trajectory_change(
        self, parameter_change: Floats, measurement_noise: Floats, forcing: Floats
    ) -> tuple[Floats, Floats]:
        """Return how the trajectory moves, at the samples and at the nodes, in one Gauss-Newton step.

        To first order, the moved trajectory lies ``measurement_noise`` below the measurements, and solves the ODE with
        ``parameter_change`` added to its parameters and ``forcing`` added to its rates.
        """
        mesh, starts = self.mesh, self.samples.interval_starts
        last_node = slice(-self.state_count, None)

        at_samples = self.sample_residuals - measurement_noise
        if self._initial_states_by_parameters is not None:
            at_samples[self.samples.run_starts] += self._initial_states_by_parameters @ parameter_change

        added_rates = (forcing - self.defects).reshape(len(forcing), -1) + self._rates_by_parameters @ parameter_change
        at_nodes = _multiply_each(self._nodes_by_forcing, added_rates)
        at_nodes[mesh.first_steps] += _multiply_each(self._nodes_by_start[mesh.first_steps], at_samples[starts])
        for steps in mesh.later_steps:  # each starts where the step before it has ended
            at_nodes[steps] += _multiply_each(self._nodes_by_start[steps], at_nodes[steps - 1, last_node])

        # The last node of an interval is its last sample.
        last_steps = np.append(mesh.first_steps[1:], len(at_nodes)) - 1
        at_nodes[last_steps, last_node] = at_samples[starts + 1]
        return at_samples, at_nodes.reshape(forcing.shape)

    def count_subdivisions(self, tolerances: Floats) -> Array:
        """Return into how many parts to divide each step so that its error meets each state's tolerance.

        The error estimate compares the rate at a step's start with its extrapolation from the nodes, and is of fourth
        order in the step length. It is filtered by (I - γ h J)⁻¹, so that stiff decay does not force short steps.
        """
        h = self.mesh.length[:, None]
        start_rates = self.field.rates(self.trajectory.inputs[..., 0], self.parameters).T
        raw_errors = ERROR_ESTIMATE_GAMMA * h * (start_rates - EXTRAPOLATE_TO_START @ self.rates)
        stiffness = ERROR_ESTIMATE_GAMMA * h[..., None] * self._rates_by_states[:, :, 0]  # J at the first node
        stiff_filter = np.linalg.pinv(np.eye(len(tolerances)) - stiffness)
        errors = _multiply_each(stiff_filter, np.nan_to_num(raw_errors))
        error_ratios = (np.abs(errors) / tolerances).max(axis=1)
        # Dividing a step into n parts divides the estimate by n⁴.
        max_ratio = DYNAMICS_SETTINGS.max_step_parts**4
        return np.asarray(np.ceil(np.nan_to_num(error_ratios).clip(1e-9, max_ratio) ** 0.25).astype(int))


def zero_non_finite(values: Floats) -> Floats:
    """Return a copy with 0 in place of NaN and infinities."""
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def _correct_for_jumps(rates: Floats, jacobian: Floats, jumps: Jumps) -> tuple[Floats, Floats]:
    """Return the rates at the nodes and their Jacobian, corrected for discontinuities between the nodes.

    The quadrature acts as if a rate jumped where one node's slice of time ends. The node after the jump makes up the
    difference to the true time of the jump.

    ``rates`` has the axes (step, node, rate), and ``jacobian`` (parameter, rate, span). A *span* leads from the point
    before a node to that node, so there are three for each step. The sizes and delays of ``jumps`` are by (rate, span).
    A correction is the size of the jump times (the time that the quadrature assumes - the true time), divided by the
    node's quadrature weight.
    """
    time_to_node = np.tile(_TIME_TO_NODE, len(rates))
    time_to_slice = np.tile(_TIME_TO_SLICE, len(rates))
    corrections = jumps.sizes * time_to_slice - jumps.delays * time_to_node
    return rates + zero_non_finite(corrections).T.reshape(rates.shape), jacobian + jumps.jacobian * time_to_node


def _multiply_each(matrices: Floats, vectors: Floats) -> Floats:
    """Return ``matrices[i] @ vectors[i]`` for each i."""
    return np.asarray(np.einsum("sij,sj->si", matrices, vectors))
