"""The proposers that belong to no feature. A proposer takes the parents of a step, and yields new structures.

Every module here is imported, so that an adviser in a new file registers itself.
"""

from symciper import importing

importing.import_submodules(__name__, __path__)
