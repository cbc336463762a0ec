"""Cutting an ATen graph into as few alternations of Ridgeline and PyTorch as its edges allow."""

import operator
from collections import defaultdict
from collections.abc import Collection

import torch
from torch.fx import GraphModule, Node

from ridgeline._aten.graph import UnsupportedError
from ridgeline._compile.options import Options
from ridgeline._compile.segment import Segment
from ridgeline._compile.translation import Symbols, Translation, example, find_symbols


def is_number(node: Node) -> bool:
    return isinstance(example(node), torch.SymInt | torch.SymFloat | torch.SymBool | int)


def is_part(node: Node) -> bool:
    return node.target is operator.getitem


def choose_ours(
    module: GraphModule, symbols: Symbols, options: Options
) -> tuple[set[Node], set[Node]]:
    """The nodes that Ridgeline takes, and the arithmetic on sizes that only they needed."""
    ours: set[Node] = set()
    unused: set[Node] = set()
    for node in reversed(module.graph.nodes):
        if node.op != "call_function" or is_part(node):
            continue
        if is_number(node):
            if node.users and all(user in ours or user in unused for user in node.users):
                unused.add(node)
            continue
        parts = [user for user in node.users if is_part(user)]
        readers = [user for part in parts or [node] for user in part.users]
        # A view that PyTorch reads must share memory as it would there.
        if getattr(node.target, "is_view", False) and not all(
            user in ours or user in unused for user in readers
        ):
            continue
        try:
            Translation(symbols).add(node)
            ours.update([node, *parts])
        except UnsupportedError:
            options.leave(str(node.target))
    return ours, unused


def partition(module: GraphModule, static: Collection[Node], options: Options) -> GraphModule:
    symbols = find_symbols(module.graph)
    ours, unused = choose_ours(module, symbols, options)
    levels: dict[Node, int] = {}  # Ours are the odd ones.
    groups: dict[int, list[Node]] = defaultdict(list)
    latest = 0  # PyTorch's operators keep their order, for the sake of random numbers.
    for node in module.graph.nodes:
        if node in unused:
            continue
        needs = [x for x in node.all_input_nodes if not (node in ours and is_number(x))]
        level = max((levels[x] for x in needs), default=0)
        if node in ours:
            level |= 1
        elif node.op == "output" or node.is_impure():
            level = latest = max(level + level % 2, latest, *groups if node.op == "output" else [0])
        levels[node] = level + (level % 2 != (node in ours))
        groups[levels[node]].append(node)

    graph, copies = torch.fx.Graph(), dict[Node, Node]()
    for level, nodes in sorted(groups.items()):
        if level % 2 == 0:
            for node in nodes:
                copies[node] = graph.node_copy(node, copies.__getitem__)
            continue
        outputs = [x for x in nodes if any(levels.get(user, level) != level for user in x.users)]
        if outputs:
            segment = Segment(nodes, outputs, symbols, static, options)
            call = graph.call_function(segment, tuple(copies[x] for x in segment.inputs))
            for index, node in enumerate(outputs):
                copies[node] = graph.call_function(operator.getitem, (call, index))
    return GraphModule(module, graph)
