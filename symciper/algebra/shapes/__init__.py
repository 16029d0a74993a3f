"""Shapes: the functions that atoms apply, such as ``exp(k0*u0)``.

`shape` defines the class. Each other module registers some shapes and holds all that is particular to them. Every
module here is imported automatically, so a new shape needs only a new file.
"""

from symciper import importing

importing.import_submodules(__name__, __path__)
