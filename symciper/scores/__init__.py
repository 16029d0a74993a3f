"""Criteria that judge a fit, in bits. Fewer is better."""

from symciper import parts
from symciper.scores.base import SCORES as SCORES
from symciper.scores.base import Candidates
from symciper.scores.codes import exception_bits
from symciper.scores.penalized import Penalized
from symciper.scores.proper import Proper

__all__ = ["Candidates", "Penalized", "Proper", "exception_bits"]

parts.load_all(__name__, __path__)
