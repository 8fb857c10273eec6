"""Put one question about a forest to Veritas, CP-SAT or HiGHS, on one thread.

Run by bench_proofs.py in the solvers' own environment: `python proof_peers.py PEER QUESTION.json`.
It prints "ready", and then a line of JSON with the answer and the seconds that it took.

A question holds the forest and a box of inputs. For each direction, a sensitive value behind and
one ahead, it asks for the widest gap, or whether the gap can pass `floor` and the scores straddle
`cut`. Each solver gets its best form. The two people share every node above a sensitive split, and
without a cut nothing is encoded but the subtrees under such splits and the paths to them.
"""

import json
import sys
import time
from collections import defaultdict
from functools import cache
from importlib import import_module
from itertools import pairwise

BEHIND, AHEAD, BOTH = "behind", "ahead", "both"
SCALE = 10**7
STRICT = 1e-6


class Trees:
    def __init__(self, question, direction):
        vars(self).update(question)
        self.setting = dict(zip((BEHIND, AHEAD), direction, strict=True))
        self.may_part = cache(self._may_part)

    def _may_part(self, node):
        axis = self.axis[node]
        children = (self.left[node], self.right[node])
        return axis >= 0 and (axis == self.sensitive or any(map(self.may_part, children)))

    def next_open(self, node, who):
        """Pass every split that the box, or one person's sensitive value, decides."""
        while (axis := self.axis[node]) >= 0:
            low, high = self.box[axis]
            if axis == self.sensitive and who != BOTH:
                low = high = self.setting[who]
            if low <= self.threshold[node] < high:
                break
            node = self.left[node] if high <= self.threshold[node] else self.right[node]
        return node

    def flows(self, new_split):
        """The terms of the two scores, as (variable, value). None is the constant 1."""
        terms = {BEHIND: [], AHEAD: [], BOTH: []}

        def visit(node, reached, who):
            node = self.next_open(node, who)
            if who == BOTH and self.cut is None and not self.may_part(node):
                return
            if self.axis[node] < 0:
                terms[who].append((reached, self.value[node]))
            elif self.axis[node] == self.sensitive:
                visit(node, reached, BEHIND)
                visit(node, reached, AHEAD)
            else:
                left, right = new_split(reached, (self.axis[node], self.threshold[node]))
                visit(self.left[node], left, who)
                visit(self.right[node], right, who)

        for root in self.roots:
            visit(root, None, BOTH)
        gap = terms[AHEAD] + [(reached, -value) for reached, value in terms[BEHIND]]
        return gap, terms[BOTH] + terms[BEHIND], terms[BOTH] + terms[AHEAD]


def in_order(tests):
    """Each test x <= t implies the next one on its axis."""
    return [(tests[a], tests[b]) for a, b in pairwise(sorted(tests)) if a[0] == b[0]]


def cp_sat(trees):
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    tests = defaultdict(lambda: model.new_bool_var(""))

    def new_split(reached, test):
        if reached is None:
            return tests[test], ~tests[test]
        left, right = model.new_bool_var(""), model.new_bool_var("")
        model.add_exactly_one(left, right, ~reached)
        model.add_implication(left, tests[test])
        model.add_implication(right, ~tests[test])
        return left, right

    def total(terms):
        variables = [1 if reached is None else reached for reached, _ in terms]
        return cp_model.LinearExpr.weighted_sum(variables, [round(v * SCALE) for _, v in terms])

    gap, behind, ahead = trees.flows(new_split)
    for tighter, looser in in_order(tests):
        model.add_implication(tighter, looser)
    if trees.floor is None:
        model.maximize(total(gap))
    else:
        model.add(total(gap) >= round((trees.floor + STRICT) * SCALE))
    if trees.cut is not None:
        model.add(total(behind) <= round(trees.cut * SCALE))
        model.add(total(ahead) >= round(trees.cut * SCALE))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    yield
    status = solver.solve(model)
    assert status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    yield solver.objective_value / SCALE if trees.floor is None else status == cp_model.OPTIMAL


def highs(trees):
    import highspy
    import numpy as np

    # Column 0 is the constant 1. Only the tests need to be whole.
    columns, rows = [0], []

    def new_column():
        columns.append(len(columns))
        return columns[-1]

    tests = defaultdict(new_column)

    def new_split(reached, test):
        left, right, below = new_column(), new_column(), tests[test]
        rows.append(({left: 1, right: 1, reached or 0: -1}, 0, 0))
        rows.append(({left: 1, below: -1}, -np.inf, 0))
        rows.append(({right: 1, below: 1}, -np.inf, 1))
        return left, right

    def total(terms):
        summed = defaultdict(float)
        for reached, value in terms:
            summed[reached or 0] += value
        return summed

    gap, behind, ahead = map(total, trees.flows(new_split))
    rows += [({tighter: 1, looser: -1}, -np.inf, 0) for tighter, looser in in_order(tests)]
    if trees.floor is not None:
        rows.append((gap, trees.floor + 10 * STRICT, np.inf))
    if trees.cut is not None:
        rows += [(behind, -np.inf, trees.cut), (ahead, trees.cut, np.inf)]
    solver = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1}.items():
        solver.setOptionValue(option, value)
    solver.addVars(len(columns), np.equal(columns, 0) * 1.0, np.ones(len(columns)))
    solver.changeColsIntegrality(len(tests), list(tests.values()), np.ones(len(tests), np.uint8))
    if trees.floor is None:
        solver.changeColsCost(len(gap), list(gap), [-value for value in gap.values()])
    entries, lows, highs = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, entries)])
    indices, values = [c for row in entries for c in row], [v for r in entries for v in r.values()]
    solver.addRows(len(rows), lows, highs, starts[-1], starts[:-1], indices, values)
    yield
    solver.run()
    status, known = solver.getModelStatus(), highspy.HighsModelStatus
    assert status in (known.kOptimal, known.kInfeasible)
    yield -solver.getObjectiveValue() if trees.floor is None else status == known.kOptimal


def veritas(trees):
    """For a flip it maximises the least of three margins, as a class 0 against three others."""
    import veritas

    outputs = 1 if trees.cut is None else 4
    ensemble = veritas.AddTree(outputs, veritas.AddTreeType.REGR)
    thresholds = {t for t, axis in zip(trees.threshold, trees.axis, strict=True) if axis >= 0}
    rank = {threshold: place for place, threshold in enumerate(sorted(thresholds))}

    def copy(tree, target, node, who, box, at_leaf):
        """Copy what the box can reach. For BOTH, a sensitive split is a leaf too."""
        while (axis := trees.axis[node := trees.next_open(node, who)]) not in (-1, trees.sensitive):
            low, high = box.get(axis, (0, len(rank)))
            place = rank[trees.threshold[node]]
            if low <= place < high and (who != BOTH or trees.may_part(node)):
                tree.split(target, axis, place + 0.5)
                below, above = box | {axis: (low, place)}, box | {axis: (place + 1, high)}
                copy(tree, tree.left(target), trees.left[node], who, below, at_leaf)
                copy(tree, tree.right(target), trees.right[node], who, above, at_leaf)
                return
            node = trees.left[node] if high <= place else trees.right[node]
        at_leaf(tree, target, node, box)

    def score(weights, less=0.0):
        def at_leaf(tree, target, leaf, _):
            for output, weight in weights.items():
                tree.set_leaf_value(target, output, weight * (trees.value[leaf] - less))

        return at_leaf

    def difference(tree, target, split, box):
        # The subtree ahead goes under each leaf behind, which Veritas solves fastest.
        def then_ahead(tree, target, leaf, box):
            weights = {0: 1} if trees.cut is None else {1: -0.5}
            copy(tree, target, split, AHEAD, box, score(weights, less=trees.value[leaf]))

        if trees.axis[split] >= 0:
            copy(tree, target, split, BEHIND, box, then_ahead)

    for root in filter(trees.may_part, trees.roots):
        copy(ensemble.add_tree(), 0, root, BOTH, {}, difference)
    kind = veritas.HeuristicType.MAX_OUTPUT
    if trees.cut is not None:
        kind = veritas.HeuristicType.MULTI_MAX_MAX_OUTPUT_DIFF
        ensemble.set_base_score(2, -trees.cut)
        ensemble.set_base_score(3, trees.cut)
        for root in trees.roots:
            if trees.may_part(root):
                copy(ensemble.add_tree(), 0, root, BEHIND, {}, score({2: 1}))
                copy(ensemble.add_tree(), 0, root, AHEAD, {}, score({3: -1}))
            else:
                copy(ensemble.add_tree(), 0, root, BEHIND, {}, score({2: 1, 3: -1}))
    config = veritas.Config(kind)
    config.max_memory = 2**31
    if trees.cut is None:
        config.max_focal_size = 1
    if trees.floor is not None:
        config.ignore_state_when_worse_than = trees.floor + STRICT
        config.stop_when_num_solutions_exceeds = 1
    search = config.get_search(ensemble)
    yield
    while (stop := search.steps(100)) == veritas.StopReason.NONE:
        pass
    assert stop != veritas.StopReason.OUT_OF_MEMORY
    yield search.get_solution(0).output if trees.floor is None else search.num_solutions() > 0


PEERS = {
    "Veritas": (veritas, "veritas"),
    "CP-SAT": (cp_sat, "ortools.sat.python.cp_model"),
    "HiGHS": (highs, "highspy"),
}


def main():
    solve, module = PEERS[sys.argv[1]]
    import_module(module)
    with open(sys.argv[2]) as file:
        question = json.load(file)
    print("ready", flush=True)
    start, solving, answers = time.perf_counter(), 0.0, []
    for direction in question["directions"]:
        steps = solve(Trees(question, direction))
        next(steps)
        encoded = time.perf_counter()
        answers.append(next(steps))
        solving += time.perf_counter() - encoded
        if answers[-1] is True:
            break
    seconds = time.perf_counter() - start
    print(json.dumps({"answer": max(answers), "seconds": seconds, "solving": solving}), flush=True)


if __name__ == "__main__":
    main()
