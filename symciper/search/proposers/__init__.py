"""Proposers: parents in, structures out. These are the ones that belong to no feature."""

from symciper import parts

parts.load_all(__name__, __path__)
