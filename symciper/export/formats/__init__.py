"""The text formats. Each module here enters its formats in `FORMATS`, and ``symciper export`` offers them all."""

from symciper import importing

importing.import_submodules(__name__, __path__)
