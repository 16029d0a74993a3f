"""Proposers: parents in, structures out. Each file here registers some."""

from symciper import parts

parts.load_all(__name__, __path__)
