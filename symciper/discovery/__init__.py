"""The steps of `symciper.discover`: deciding which searches to run, and turning the winner into a result.

`pipeline.py` is the entry point. `rules.py` lists the scheduler's rules, and `conclusion.py` builds the outcome.
"""
