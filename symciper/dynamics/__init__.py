"""Ordinary differential equations (ODEs) from time series: discovering them, fitting them and simulating them.

Differentiating noisy samples amplifies their noise. This package integrates the equations instead. Integration is
linear in the terms of an equation, so each equation becomes a regression that the ordinary search can work on.

Terms
-----
state, control
    A state has an equation. A control is a measured input that has none.
rate
    The time derivative of a state, which is the right-hand side of its equation.
run, segment, interval
    A run is one experiment, and a segment is a part of a run without gaps. An interval is the time between two
    consecutive samples.
measurement noise
    Independent errors in the samples.
process noise
    White noise that is added to a rate. It stands for whatever the equation leaves out, so a correct equation needs
    none.
pilot
    A preliminary equation, from which the weights of a regression or the first trajectory are computed.

Discovery
---------
`discovery` holds `discover_dynamics`, which runs these stages.

1. Read the input. `time_series` checks the runs, `state_options` checks the options, and `segments` cuts the runs at
   their gaps and shortens long records.
2. Find pilot equations from the weak form. `splines` smooths the samples, and `weak_form` averages both sides of an
   equation over overlapping windows of time. `weak_form_gls` weights the windows by generalized least squares. The
   result is a `regression.Regression` for each state, and `search_starts` gives its search further starting points.
3. Fit the pilots to the samples themselves. `collocation` represents a trajectory by piecewise cubics, and
   `vector_field` is the interface to the right-hand sides. `linearized` linearizes the ODE about a trajectory.
   `variances` holds the likelihood under measurement and process noise, and estimates the size of both.
   `gauss_newton` improves the parameters and the trajectory together, starting from `equation_fit`.
4. Search again near the fitted trajectory. `trajectory_regression` turns the linearized fit into a regression for one
   state. `system_search` searches that regression, refits the best candidates as in stage 3, and keeps a candidate if
   it shortens the description of the samples.
5. `verdict` says whether the equations are a law.

Fitting given equations
-----------------------
`parameter_estimation` holds `fit_dynamics`. `user_system` parses the user's equations, and `multistart` runs the fit of
stage 3 from many random starting values. `forms` fills the holes of partly known equations, and fits them in this way.

Results
-------
Both functions return a `system.System`, the public wrapper of a `fitted_system.FittedSystem`. `simulation` integrates
it, `formatting` writes it as text and source code, `saving` stores it as JSON, and `run_picture` plots it.

The tuning numbers of all stages are in `settings`.
"""
