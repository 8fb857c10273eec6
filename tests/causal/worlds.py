"""Causal models with known equations, whose true twins come from running them again."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

from butfor import Spec


@dataclass(frozen=True)
class World:
    """Each node is (parents, function of the columns so far and of a uniform noise)."""

    nodes: dict
    decide: object
    allowed: tuple = ()
    domains: dict = field(default_factory=dict)

    def spec(self, **keys):
        edges = [(parent, node) for node, (parents, _) in self.nodes.items() for parent in parents]
        keys = {"graph": edges, "allowed": self.allowed, "domains": self.domains} | keys
        return Spec(sensitive="s", **keys)

    def run(self, rows, seed, fixed=None):
        generator, frame = np.random.default_rng(seed), pd.DataFrame()
        for node, (_, equation) in {"s": ((), lambda _, u: (u < 0.4) * 1), **self.nodes}.items():
            noise = generator.random(rows)
            frame[node] = (fixed or {}).get(node, equation(frame, noise))
        return frame

    def twins(self, rows, seed):
        people = self.run(rows, seed)
        fixed = {"s": 1 - people["s"], **{name: people[name] for name in self.allowed}}
        return self.run(rows, seed, fixed)

    def flip_rate(self, rows, seed):
        return np.mean(self.decide(self.run(rows, seed)) != self.decide(self.twins(rows, seed)))


normal = special.ndtri
CONTEXT = {"c": ((), lambda _, u: normal(u))}
CHAIN = CONTEXT | {
    "a": (("s", "c"), lambda v, u: v.s + 0.5 * v.c + normal(u)),
    "x": (("s", "a"), lambda v, u: 0.6 * v.s + 0.8 * v.a + normal(u)),
}


def one_mediator(equation, decide, **keys):
    return World(CONTEXT | {"x": (("s", "c"), equation)}, decide, **keys)


def pick(logits, uniform):
    """The class in which each uniform number falls."""
    return (special.softmax(logits, axis=1).cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1)


def _occupation(v, u):
    base, lean = np.random.default_rng(1).normal(size=(2, 200))
    return 10 * pick(base + np.outer(v.s, lean), u)


# The noise keeps its rank, so the data identifies the flip rate.
IDENTIFIED = {
    "linear": World(CHAIN, lambda v: v.x + v.a > 1),
    "allowed and forbidden": World(CHAIN, lambda v: v.x + v.a > 1, allowed=("a",)),
    "curved": one_mediator(
        lambda v, u: np.sin(2 * v.c) * (1 + v.s) + v.s * v.c**2 / 2 + normal(u) / 2,
        lambda v: v.x > 0.5,
    ),
    "multiplicative": one_mediator(
        lambda v, u: np.exp(0.5 * v.s + 0.4 * v.c + 0.6 * normal(u)), lambda v: v.x > 2
    ),
    "only the spread": one_mediator(lambda v, u: v.c + (1 + v.s) * normal(u), lambda v: v.x > 1.5),
    "whole numbers": one_mediator(
        lambda v, u: np.rint(40 + 0.4 * v.s + 2 * v.c + 5 * normal(u)).astype(int),
        lambda v: v.x > 40,
        domains={"x": {"kind": "integer"}},
    ),
    "counts": one_mediator(
        lambda v, u: stats.poisson.ppf(u, np.exp(0.5 + 0.5 * v.s + 0.3 * v.c)).astype(int),
        lambda v: v.x >= 3,
        domains={"x": {"min": 0}},
    ),
    "mostly zero": one_mediator(
        lambda v, u: np.maximum(0, 0.7 * v.s + 0.5 * v.c + normal(u) - 0.8), lambda v: v.x > 0.5
    ),
    "yes or no": one_mediator(
        lambda v, u: u < special.expit(v.s * (1 + v.c) - v.c), lambda v: v.x & (v.c > -1)
    ),
    "ordered": one_mediator(
        lambda v, u: pd.cut(v.s + v.c + normal(u), [-99, -1, 0, 1, 99], labels=list("dcba")),
        lambda v: v.x.isin(["a", "b"]),
    ),
    "missing values": one_mediator(
        lambda v, u: (v.s + v.c + normal(u * 64 % 1)).where(u > (1 + v.s) / 8),
        lambda v: v.x > 0,
    ),
}

UNIDENTIFIED = {
    "xor": World({"x": (("s",), lambda v, u: v.s ^ (u < 0.5))}, lambda v: v.x == 1),
    "unordered": one_mediator(
        lambda v, u: np.array(list("pqrs"))[
            pick(np.outer(v.s, [1, 0, -1, 0]) + np.outer(v.c, [0, 1, 0, -1]), u)
        ],
        lambda v: v.x.isin(["p", "r"]),
    ),
    "hundreds of codes": World({"x": (("s",), _occupation)}, lambda v: v.x % 30 == 0),
    "two in a row": World(
        {
            "m": (("s",), lambda v, u: np.where(v.s, u < 0.3, u > 0.9)),
            "x": (("m",), lambda v, u: np.where(v.m, u < 0.5, u > 0.9)),
        },
        lambda v: v.x & v.m,
    ),
    "an allowed copy": World(
        {
            "m": (("s",), lambda v, u: v.s ^ (u < 0.5)),
            "a": (("m",), lambda v, u: v.m ^ (u < 0.02)),
        },
        lambda v: v.m == v.a,
        allowed=("a",),
    ),
}
