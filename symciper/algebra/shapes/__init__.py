"""The functions that atoms are made with. Each file here registers some, and says all that is particular to them."""

from symciper import parts

parts.load_all(__name__, __path__)
