"""Draw every structure in two variables up to length 4, and count each same-degree group in two ways.

Usage: python draw_complete_lattice.py [FOLDER]
"""

import sys
from pathlib import Path

import symciper

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

lattice = symciper.Lattice.complete(["x", "y"], max_length=4)
print("degrees     nodes  formula")
for degrees, count in lattice.groups().items():
    print(f"{degrees!s:10} {count:6} {lattice.group_size(degrees):8}")
for suffix in ("png", "svg", "pdf", "graphml"):
    path = folder / f"complete_lattice.{suffix}"
    symciper.draw_lattice(lattice, path)
    print("Wrote", path)
