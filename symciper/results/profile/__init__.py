"""Confidence intervals from the profile of the likelihood (Bates and Watts, "Nonlinear regression analysis", ch. 6).

The *profile* of a quantity is the least loss that the other parameters can reach while that quantity is held at a
value. Its interval has the values at which the *profile t*, √(rise of the loss / variance), is below Student's critical
value. For a model that is linear in its parameters, that is the usual symmetric interval.

- `refitting.py` refits with one parameter or one function held. It is the only part that knows a solver.
- `tracing.py` walks along a profile to an end of the interval.
- `intervals.py` decides which models are profiled, and keeps the results.
"""
