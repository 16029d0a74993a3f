"""A whole lattice as GraphML, for Gephi, yEd, Cytoscape or networkx."""

import io
import itertools
import math
import re

import networkx as nx

from symciper.export import typeset
from symciper.export.pictures.search_trace import SearchTrace


def build_document(trace: SearchTrace) -> bytes:
    """Write every node and edge. GraphML has no null and readers differ on infinity, so such values are left out."""
    graph = trace.lattice.graph
    ids = {node: f"n{index}" for index, node in enumerate(graph)}
    step_of = {node: step for step, node in enumerate(trace.steps)}

    exported = nx.DiGraph()
    for node, attributes in graph.nodes.items():
        degrees = attributes["degrees"]
        bits = attributes.get("bits", math.inf)
        values = {
            "label": typeset.format_structure(node),
            "size": len(degrees),
            "length": sum(degrees),
            "degrees": " ".join(map(str, degrees)) or None,
            "parent": ids.get(attributes["parent"]),
            "state": attributes.get("state"),
            "bits": float(bits) if math.isfinite(bits) else None,
            "step": step_of.get(node),
        }
        exported.add_node(ids[node], **{key: value for key, value in values.items() if value is not None})

    # A derivation may follow an edge in either direction.
    derivation_edges = {frozenset(pair) for pair in itertools.pairwise(trace.steps)}
    for parent, child in graph.edges:
        exported.add_edge(ids[parent], ids[child], derivation=frozenset((parent, child)) in derivation_edges)

    stream = io.BytesIO()
    nx.write_graphml_xml(exported, stream, named_key_ids=True)
    # networkx writes booleans as Python does, but GraphML wants them in lower case.
    return re.sub(rb'<data key="derivation">\w+', lambda match: match[0].lower(), stream.getvalue())
