"""The text formats. Each file here registers those that it writes, and the command offers them all."""

from symciper import parts

parts.load_all(__name__, __path__)
