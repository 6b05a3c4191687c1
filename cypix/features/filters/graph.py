"""Graphs of small filters in float32, which a kernel runs a row at a time.

A graph's intermediate images are called layers, and are known by their numbers. Only the recent
rows of each are kept, so they stay in the cache, and memory does not grow with the image. Each
layer is mirrored at the image's edge, and an invalid neighbour takes the centre's value.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cypix_ext.filters import graph as kernels

Operation = kernels.Operation

_LAYERS_MADE = {
    **dict.fromkeys((Operation.DIRECTED, Operation.ROOTS, Operation.LINES), 2),
    **dict.fromkeys((Operation.SHAPES, Operation.PLACE), 3),
}


class Tap(NamedTuple):
    """A layer, read at an offset from each pixel. Only a sum has a use for `weight`."""

    layer: int
    down: int = 0
    across: int = 0
    weight: float = 1


class Step(NamedTuple):
    """An operation on some taps, of which the first has no offset."""

    operation: "kernels.Operation"
    taps: tuple[Tap, ...]
    planes_away: int = 0
    copy: int | None = None  # tells apart steps that would be equal


class Graph:
    """Steps in an order in which they can run, each with the layers that it makes.

    A step that is asked for twice is made once.
    """

    def __init__(self) -> None:
        self.steps: dict[Step, range] = {}
        self.layers = 0

    def pixels(self, planes_away: int = 0) -> int:
        """The layer of the image's own values, or of those in another plane of a volume."""
        return self._made_by(Step(Operation.PIXELS, (), planes_away))[0]

    def apply(self, operation: "kernels.Operation", *taps: Tap) -> range:
        """The layers that an operation makes. `cypix_ext/filters/operations.pxd` describes each."""
        return self._made_by(Step(operation, taps))

    def sum(self, weights: Mapping[int, float]) -> int:
        """The weighted sum of some layers."""
        taps = (Tap(layer, weight=weight) for layer, weight in weights.items())
        return self.apply(Operation.SUM, *taps)[0]

    def copy(self, layer: int, number: int) -> int:
        """A copy of a layer, which is distinct from every other layer for each `number`."""
        return self._made_by(Step(Operation.SUM, (Tap(layer),), copy=number))[0]

    def _made_by(self, step: Step) -> range:
        if len(step.taps) > kernels.MOST_TAPS:
            raise ValueError(f"a step has at most {kernels.MOST_TAPS} taps, not {len(step.taps)}")
        if step not in self.steps:
            self.steps[step] = range(self.layers, self.layers + _LAYERS_MADE.get(step.operation, 1))
            self.layers = self.steps[step].stop
        return self.steps[step]


class Program:
    """The tables from which the kernel computes some layers of a graph.

    Attributes:
        tables: The steps, their taps, the taps' weights, and the layers, as the kernel takes them.
        ring_rows: How many rows the layers keep in all.
        halo: How far the results look along (planes, rows, columns).
    """

    def __init__(self, graph: Graph, results: Sequence[int]):
        written = {layer: number for number, layer in enumerate(_unshared(graph, results))}
        margins, lengths, mirrored = _reaches(graph)
        starts = _ring_starts(graph, lengths)
        self.ring_rows = max(map(sum, zip(starts, lengths, strict=True)))
        layers = [
            (starts[k], lengths[k], mirrored[k], written.get(k, -1)) for k in range(graph.layers)
        ]
        steps, taps = [], list[Tap]()
        for step, made in graph.steps.items():
            spans = len(taps), len(step.taps), made.start, len(made)
            steps.append((step.operation, step.planes_away, *spans, *margins[made.start]))
            taps += step.taps
        self.tables = (
            np.array(steps, np.intp),
            np.array([tap[:3] for tap in taps], np.intp),
            np.array([tap.weight for tap in taps], np.float32),
            np.array(layers, np.intp),
        )
        reach = max(map(max, margins))
        self.halo = max(abs(step.planes_away) for step in graph.steps), reach, reach


def _unshared(graph: Graph, results: Sequence[int]) -> list[int]:
    """A layer for each result that no step reads, so that it needs no ring: itself, or a copy."""
    read = {tap.layer for step in graph.steps for tap in step.taps}
    read |= {layer for layer in results if results.count(layer) > 1}
    shared = {k for made in graph.steps.values() if read.intersection(made) for k in made}
    return [graph.copy(layer, i) if layer in shared else layer for i, layer in enumerate(results)]


def _reaches(graph: Graph) -> tuple[list[tuple[int, int]], list[int], list[int]]:
    """What later steps ask of each layer.

    That is how far beyond the results it is needed, down and across; how many rows its ring holds;
    and how far across its own taps look.
    """
    margins, oldest, mirrored = [(0, 0)] * graph.layers, dict[int, int](), [0] * graph.layers
    for step, made in reversed(graph.steps.items()):
        down, across = map(max, zip(*(margins[k] for k in made), strict=True))
        margins[made.start : made.stop] = [(down, across)] * len(made)
        for tap in step.taps:
            k, rows, columns = tap.layer, abs(tap.down), abs(tap.across)
            margins[k] = max(margins[k][0], down + rows), max(margins[k][1], across + columns)
            oldest[k] = min(oldest.get(k, down), down - rows)
            mirrored[k] = max(mirrored[k], columns)
    lengths = [down - oldest.get(k, down) + 1 for k, (down, _) in enumerate(margins)]
    return margins, lengths, mirrored


def _ring_starts(graph: Graph, lengths: Sequence[int]) -> list[int]:
    """The first row of each ring. Those of one row are reused, and so stay in the first cache."""
    last_reader = {tap.layer: step for step in graph.steps for tap in step.taps}
    starts, free, end = [], list[int](), kernels.MOST_TAPS
    for step, made in graph.steps.items():
        for k in made:
            if free and lengths[k] == 1:
                starts.append(free.pop())
            else:
                starts.append(end)
                end += lengths[k]
        for k in {*made, *(tap.layer for tap in step.taps)}:
            if lengths[k] == 1 and last_reader.get(k, step) is step:
                free.append(starts[k])
    return starts
