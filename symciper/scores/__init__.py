"""The criteria that score a fit, in bits. Fewer bits are better.

A score is any callable from `Candidates` to an array of bits. Each module here enters its scores in ``SCORES``, under
the names that the ``score`` option takes.
"""

from symciper import importing
from symciper.scores.base import SCORES as SCORES
from symciper.scores.base import Candidates
from symciper.scores.codes import exception_bits
from symciper.scores.penalized import Penalized
from symciper.scores.proper import Proper

__all__ = ["Candidates", "Penalized", "Proper", "exception_bits"]

importing.import_submodules(__name__, __path__)
