"""Fitted models in the user's units, and all that can be computed from a model without its training rows."""
