"""Noise models. Each module here defines one or more, which register themselves when they are imported."""

from symciper import importing

importing.import_submodules(__name__, __path__)
