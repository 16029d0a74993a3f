"""Criteria that judge a fit, in bits."""
