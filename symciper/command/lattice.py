"""Count and draw every polynomial structure up to a length.

examples:
  symciper lattice --variables x,y --max-length 3
  symciper lattice --variables x,y --max-length 3 --output lattice.svg

to draw the lattice of a search instead:
  symciper discover trees.csv --target Volume --lattice search.svg
"""

import argparse
from pathlib import Path

import symciper
from symciper.command.destinations import LATTICE, check_destinations
from symciper.command.terminal import format_json, print_result, write_data
from symciper.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --variables A,B --max-length N [options]"
    parser.add_argument("--variables", metavar="A,B", required=True, help="the variables' names")
    parser.add_argument("--max-length", metavar="N", type=int, required=True, help="the largest sum of exponents")
    parser.add_argument("--output", metavar="PATH", type=Path, help="draw it as .svg, .png, .pdf or .graphml")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments, inputs=[], output=LATTICE)
    names = [name.strip() for name in arguments.variables.split(",")]
    if not all(names):
        raise InputError(f"--variables takes names with commas between them, not {arguments.variables!r}.")
    lattice = symciper.Lattice.complete(names, arguments.max_length)
    if arguments.output:
        symciper.draw_lattice(lattice, arguments.output)

    counts = lattice.groups()
    by_length = sorted(counts, key=lambda degrees: (sum(degrees), degrees))
    structures = len(lattice.graph)
    refinements = lattice.graph.number_of_edges()
    if arguments.json:
        groups = [{"degrees": degrees, "structures": counts[degrees]} for degrees in by_length]
        write_data(format_json({"structures": structures, "refinements": refinements, "groups": groups}))
        return
    print_result(f"{structures:,} structures and {refinements:,} refinements\n")
    print_result("length  structures  degrees of the terms")
    for degrees in by_length:
        description = ", ".join(map(str, degrees)) or "the constant alone"
        print_result(f"{sum(degrees):6} {counts[degrees]:11,}  {description}")
