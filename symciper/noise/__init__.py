"""Kinds of error. Each file here registers one."""

from symciper import parts

parts.load_all(__name__, __path__)
