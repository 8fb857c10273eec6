"""How often the gap between like people gets the right verdict, on causal models with known gaps.

Run it with the number of runs for each row, such as 100, and OMP_NUM_THREADS=1.
Rows with 40 allowed variables get half as many. It prints the table in docs/disparity.md.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

import butfor

PEOPLE, SHARE = 30_000, 0.4
BEYOND = 0.033
FIRST_SEED = 1_000  # lower ones were used to tune the method
BRANCHES, POSTCODES = 200, 500
# For whom the group's proxy is shifted down (1) and up (-1).
SHAPES = {
    "one sign": lambda a, branch: np.ones(len(a)),
    "cancels at a cut": lambda a, branch: np.sign(a[:, 0]),
    "cancels along a wave": lambda a, branch: np.sin(2.5 * a[:, 0]),
    "cancels by xor": lambda a, branch: np.sign(a[:, 0] * a[:, 1]),
    "cancels by branch": lambda a, branch: np.ones(len(a)),  # the model reverses it; see `use`
}


@dataclass(frozen=True)
class World:
    """The group shifts the allowed variables and the branch, which drive the decision in curves.

    The model also reads a proxy, which follows the allowed variables, and a postcode.
    """

    allowed: int
    shape: str = "one sign"
    shift: float = 0.0

    @property
    def tables(self):
        rng = np.random.default_rng(self.allowed)
        return rng.normal(0, 0.4, BRANCHES), rng.normal(0, 0.3, POSTCODES), rng.random(BRANCHES)

    def draw_allowed(self, rng, member):
        a = rng.normal(size=(len(member), self.allowed))
        a -= np.outer(member, np.full(self.allowed, 0.7 / self.allowed**0.5))
        a[:, 1] *= np.where(member, 0.85, 1)
        chances = np.exp(-self.tables[0])
        branch = np.where(
            member,
            rng.choice(BRANCHES, len(member), p=chances / chances.sum()),
            rng.integers(BRANCHES, size=len(member)),
        )
        return a, branch

    def merit(self, a, branch):
        curved = np.sin(2 * a[:, 0]) / 2 + np.abs(a[:, 1]) / 2 + a[:, 0] * a[:, 1] / 4
        return 1.5 * a.sum(axis=1) / self.allowed**0.5 + curved + self.tables[0][branch]

    def use(self, branch):
        return np.where((self.shape == "cancels by branch") & (self.tables[2][branch] < 0.5), -1, 1)

    def proxy_mean(self, a, branch, member):
        return np.tanh(a[:, 0]) / 2 - self.shift * member * SHAPES[self.shape](a, branch)

    def decide(self, rows):
        a, branch = rows[self.names].to_numpy(), rows["branch"].to_numpy()
        others = self.use(branch) * rows["proxy"] * 0.8 + self.tables[1][rows["postcode"]]
        return self.merit(a, branch) + others > 0

    @property
    def names(self):
        return [f"a{place}" for place in range(self.allowed)]

    def people(self, seed):
        rng = np.random.default_rng(seed)
        member = rng.random(PEOPLE) < SHARE
        a, branch = self.draw_allowed(rng, member)
        people = pd.DataFrame(a, columns=self.names).assign(
            group=np.where(member, "g", "r"),
            branch=branch,
            proxy=self.proxy_mean(a, branch, member) + rng.normal(size=PEOPLE),
            postcode=rng.integers(POSTCODES, size=PEOPLE),
        )
        return people.assign(decided=self.decide(people))

    def truth(self):
        """The means of d and of |d| over the group, with the proxy integrated out exactly."""
        rng = np.random.default_rng(0)
        a, branch = self.draw_allowed(rng, np.ones(400_000, dtype=bool))
        rest = self.merit(a, branch)[:, None] + np.quantile(
            self.tables[1], np.arange(1, 16, 2) / 16
        )
        inside, outside = (
            ndtr(rest / 0.8 + (self.use(branch) * self.proxy_mean(a, branch, member))[:, None])
            for member in (1, 0)
        )
        d = (inside - outside).mean(axis=1)
        return d.mean(), np.abs(d).mean()

    def with_gap(self, gap):
        shift = brentq(lambda it: replace(self, shift=it).truth()[1] - gap, 0, 2, xtol=1e-3)
        return replace(self, shift=shift)


def run(world, recorded, seed):
    allowed = [*world.names, "branch"]
    spec = butfor.Spec(sensitive=["group"], allowed=allowed, decision="decided")
    if not recorded:
        spec = spec.replace(decision=None, inputs=[*allowed, "proxy", "postcode"])
    model = None if recorded else world.decide
    found = butfor.certify(model, world.people(seed), spec, seed=seed)
    return found.verdict.name, found.disparity.table.iloc[0]


def report(world, recorded, runs):
    net, absolute = world.truth()
    runs //= 2 if world.allowed > 10 else 1
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(partial(run, world, recorded), range(FIRST_SEED, FIRST_SEED + runs)))
    verdicts, table = pd.Series([it[0] for it in found]), pd.DataFrame([it[1] for it in found])
    truths = {"adjusted": net, "harmed": (absolute - net) / 2, "helped": (absolute + net) / 2}
    covered = [
        (table[f"{name}_low"].le(truth + 1e-9) & table[f"{name}_high"].ge(truth - 1e-9)).mean()
        for name, truth in (truths | {"absolute": absolute}).items()
    ]
    shares = [verdicts.eq("PASSED").mean(), verdicts.eq("FAILED").mean(), *covered]
    about = [
        "recorded" if recorded else "model",
        world.allowed,
        world.shape if absolute else "none",
    ]
    cells = [*about, f"{100 * absolute:.1f}", *(f"{it:.0%}" for it in shares)]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(runs):
    print(
        "| decisions | allowed | gap | points | PASSED | FAILED | covers adjusted | harmed "
        "| helped | their sum |"
    )
    print("| --- " * 10 + "|")
    for recorded in (False, True):
        for allowed in (2, 10, 40):
            report(World(allowed), recorded, runs)
            for shape in list(SHAPES)[: 2 if allowed != 10 else None]:
                report(World(allowed, shape).with_gap(BEYOND), recorded, runs)
        report(World(10, "cancels along a wave").with_gap(0.08), recorded, runs)


if __name__ == "__main__":
    main(int(sys.argv[1]))
