"""The text formats. Each module here enters its formats in `FORMATS`, and ``symciper export`` offers them all."""

from symciper import parts

parts.load_all(__name__, __path__)
