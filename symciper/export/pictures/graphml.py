"""A whole lattice as GraphML, for Gephi, yEd, Cytoscape or networkx."""

import io
import itertools
import math
import re

import networkx as nx

from symciper.export import typeset
from symciper.export.pictures.trail import Trail


def document(trail: Trail) -> bytes:
    """Return every node and edge. GraphML has no null and readers differ on infinity, so both are left out."""
    graph, plain = trail.lattice.graph, nx.DiGraph()
    ids = {node: f"n{number}" for number, node in enumerate(graph)}
    steps = {node: step for step, node in enumerate(trail.steps)}
    for node, about in graph.nodes.items():
        attributes = {
            "label": typeset.structure(node),
            "size": len(about["degrees"]),
            "length": sum(about["degrees"]),
            "degrees": " ".join(map(str, about["degrees"])) or None,
            "parent": ids.get(about["parent"]),
            "state": about.get("state"),
            "bits": float(about["bits"]) if math.isfinite(about.get("bits", math.inf)) else None,
            "step": steps.get(node),
        }
        plain.add_node(ids[node], **{key: value for key, value in attributes.items() if value is not None})
    taken = set(map(frozenset, itertools.pairwise(trail.steps)))
    plain.add_edges_from((ids[a], ids[b], {"derivation": frozenset((a, b)) in taken}) for a, b in graph.edges)
    stream = io.BytesIO()
    nx.write_graphml_xml(plain, stream, named_key_ids=True)
    # networkx spells booleans as Python does, and GraphML as XML Schema does.
    return re.sub(rb'<data key="derivation">\w+', lambda data: data[0].lower(), stream.getvalue())
