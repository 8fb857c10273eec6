"""The design matrix: the features of a node's parents that its mechanism is linear in.

A straight design has a slope for each number and a step for each level. A curved one adds linear
splines, and interactions between pairs of parents. Each feature touches a person through one
coefficient and one weight, so predictions are sums of look-ups. Unlike a matrix product, they
come out the same to the last bit in a batch of any size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import numpy as np

from butfor.arrays import Codes, Floats
from butfor.causal.variables import FEW_VALUES, MOST_LEVELS, CausalVariable

# This ridge penalty only keeps collinear features solvable.
UNPENALISED = 1e-6
# These three are judgements, which trade the interactions that can be fitted against time and
# variance. Fifteen pairs are all those of six parents.
MOST_PAIRS = 15
PAIR_KNOTS = 5
MOST_FINE_PAIR = 100
# A wider matrix is kept sparse, which saves memory but costs an import of SciPy.
MOST_DENSE_WIDTH = 48


@dataclass(frozen=True)
class Block:
    """A block is ``width`` features. Each term says which one a person has, and its weight."""

    width: int
    terms: list[tuple[Any, Any]]
    penalty: float = 1.0

    def __mul__(self, other: "Block") -> "Block":
        terms = [
            (index * other.width + other_index, weight * other_weight)
            for index, weight in self.terms
            for other_index, other_weight in other.terms
        ]
        return Block(self.width * other.width, terms)


def between_knots(values: Floats, knots: Floats) -> Block:
    """Build a linear spline's basis, which extrapolates in a line past the outer knots."""
    if len(knots) < 2:
        return Block(1, [(0, 1.0)])
    left = np.searchsorted(knots[1:-1], values, side="right")
    along = (values - knots[left]) / np.diff(knots)[left]
    return Block(len(knots), [(left, 1 - along), (left + 1, along)])


def knots_of(values: Floats, count: int) -> Floats:
    """Place knots at quantiles that crowd towards the tails, where even ones lie far apart."""
    even = np.linspace(0, 1, count)
    shares = 0.002 + 0.996 * (even + 3 * np.sin(even * np.pi / 2) ** 2) / 4
    return np.unique(np.quantile(values, shares, method="nearest"))


@dataclass(frozen=True)
class CategoricalParent:
    """This gives a category a feature for each level. Missing is a level of its own."""

    rank: Codes
    """Each level's place, from the commonest down."""
    bends = False

    @staticmethod
    def of(values: Floats, levels: int) -> "CategoricalParent":
        codes = np.fmin(values, levels).astype(np.intp)
        commonest_first = np.argsort(-np.bincount(codes, minlength=levels + 1), kind="stable")
        return CategoricalParent(np.argsort(commonest_first))

    def cells(self, values: Floats, most: int) -> tuple[Codes, int]:
        """Give each person's cell, and the number of cells. The rarest levels share the last."""
        codes = np.fmin(values, len(self.rank) - 1).astype(np.intp)  # NaN takes the last
        return np.minimum(self.rank, most - 1).take(codes), min(len(self.rank), most)

    def straight(self, values: Floats) -> Iterator[Block]:
        cells, width = self.cells(values, MOST_LEVELS)
        yield Block(width, [(cells, 1.0)], UNPENALISED if width <= 2 * FEW_VALUES else 1.0)

    def basis(self, values: Floats, *, coarse: bool) -> Block:
        cells, width = self.cells(values, FEW_VALUES if coarse else MOST_LEVELS)
        return Block(width, [(cells, 1.0)])


@dataclass(frozen=True)
class NumericParent:
    """This gives a number a slope and a spline. A missing one is the mean, with its own step."""

    mean: float
    spread: float
    gaps: bool
    knots: Floats
    bends = True

    @staticmethod
    def of(values: Floats, knots: int) -> "NumericParent":
        missing = np.isnan(values)
        known = values[~missing] if missing.any() else values
        known = known if len(known) else np.zeros(1)
        spots = knots_of(known, knots) if knots else np.empty(0)
        return NumericParent(known.mean(), known.std() or 1.0, bool(missing.any()), spots)

    def cells(self, values: Floats, most: int) -> tuple[Codes, int]:
        edges = self.knots[:-1]
        edges = edges[:: -(-len(edges) // (most - 2)) or 1]
        cells = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
        return cells, len(edges) + 2

    def straight(self, values: Floats) -> Iterator[Block]:
        standard = self._filled(values) - self.mean
        standard /= self.spread
        yield Block(1, [(0, standard)], UNPENALISED)
        if self.gaps:
            yield Block(1, [(0, np.isnan(values).astype(float))], UNPENALISED)

    def basis(self, values: Floats, *, coarse: bool) -> Block:
        few = np.unique(np.linspace(0, len(self.knots) - 1, PAIR_KNOTS).round().astype(np.intp))
        return between_knots(self._filled(values), self.knots[few] if coarse else self.knots)

    def _filled(self, values: Floats) -> Floats:
        known = np.isfinite(values)
        return values if known.all() else np.where(known, values, self.mean)


@dataclass(frozen=True)
class Design:
    axes: tuple[CategoricalParent | NumericParent, ...]
    curved: bool

    @staticmethod
    def of(variables: tuple[CausalVariable, ...], parents: Floats, *, curved: bool) -> "Design":
        knots = int(np.clip(parents.shape[1] ** (1 / 3) / 1.5, 4, 21)) if curved else 0
        axes = tuple(
            CategoricalParent.of(values, len(variable.levels))
            if variable.kind == "category" or 0 < len(variable.levels) <= FEW_VALUES
            else NumericParent.of(values, knots)
            for variable, values in zip(variables, parents, strict=True)
        )
        return Design(axes, curved)

    def blocks(self, parents: Floats) -> Iterator[Block]:
        yield Block(1, [(0, 1.0)], UNPENALISED)
        columns = list(zip(self.axes, parents, strict=True))
        for axis, values in columns:
            yield from axis.straight(values)
        if self.curved:
            fine = [axis.basis(values, coarse=False) for axis, values in columns]
            coarse = [axis.basis(values, coarse=True) for axis, values in columns]
            yield from (each for each, axis in zip(fine, self.axes, strict=True) if axis.bends)
            # Sensitive parents come first, so their products are never the ones left out.
            for first, second in islice(combinations(range(len(columns)), 2), MOST_PAIRS):
                narrow = fine[first].width * fine[second].width <= MOST_FINE_PAIR
                bases = fine if narrow else coarse
                yield bases[first] * bases[second]

    def matrix(self, parents: Floats) -> tuple[Any, Floats]:
        """Build the features, sparse if there are many, and the ridge penalty on each."""
        blocks, rows = list(self.blocks(parents)), parents.shape[1]
        widths = [block.width for block in blocks]
        penalties = np.repeat([block.penalty for block in blocks], widths)
        terms = [
            (start + index, weight)
            for start, block in zip(np.cumsum([0, *widths]), blocks, strict=False)
            for index, weight in block.terms
        ]
        if len(penalties) <= MOST_DENSE_WIDTH:
            dense, everyone = np.zeros((len(penalties), rows)), np.arange(rows)
            for index, weight in terms:
                dense[index, everyone if np.ndim(index) else slice(None)] = weight
            return dense.T, penalties
        from scipy.sparse import csr_array

        indices, weights = (
            np.stack([np.broadcast_to(part, rows) for part in parts], axis=1).ravel()
            for parts in zip(*terms, strict=True)
        )
        starts = np.arange(rows + 1, dtype=np.int32) * len(terms)
        shape = (rows, len(penalties))
        return csr_array((weights, indices.astype(np.int32), starts), shape=shape), penalties

    def times(self, parents: Floats, coefficients: Floats) -> Floats:
        """Multiply the features by the coefficients, which may have a column for each output."""
        total, start = np.zeros((parents.shape[1], *coefficients.shape[1:])), 0
        for block in self.blocks(parents):
            for index, weight in block.terms:
                by_row = weight if coefficients.ndim == 1 else np.reshape(weight, (-1, 1))
                total += coefficients[start:].take(index, axis=0) * by_row
            start += block.width
        return total


def ridge(features: Any, penalties: Floats, targets: Floats) -> Floats:
    """Solve ridge regression by the normal equations, which is quick for tall, narrow data."""
    gram = features.T @ features
    gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
    solved: Floats = np.linalg.solve(gram + np.diag(penalties), features.T @ targets)
    return solved
