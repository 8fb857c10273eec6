"""Branch and bound over boxes, where each of several sums of trees must reach a lower bound.

A *box* is one row of integers: the first elementary interval of each variable's numbers, then the
last of each, then words with a bit for each listed value. A leaf is a box with a value. Each linear
constraint is a sum of trees, and so is at most the total of each tree's best leaf that meets the
box. For every interval the search works out how much of that total is lost by going there. An
interval that loses more than the constraint's *slack* is ruled out, and the box is split where both
halves lose the most.

This is plain Python that numba can compile. A small search runs as it stands.
"""

from math import exp, log, log2
from typing import Any, NamedTuple

# A word is an int32, without its sign bit.
WORD_BITS = 31
# TIE is added to each loss, so that trees whose leaves tie still ask for a split. TIES is more than
# any number of them add up to, so that they never rule anything out.
TIE = 1e-100
TIES = 1e-50
# This is what a loss on one side only is worth, beside equal losses on both. It is a judgement that
# steers where a box is split, and so bears on speed alone.
LOPSIDED = 0.02


class Leaves(NamedTuple):
    """The leaves of all trees are sorted by tree, and then by falling value."""

    boxes: Any
    values: Any
    trees: Any
    constraint_of: Any
    """Each tree adds to the constraint with this number."""
    interval_start: Any
    """For each variable, where its intervals start in a table of losses."""
    word_start: Any
    """For each variable, where its words start in a box. One more entry ends the last."""


class Stack(NamedTuple):
    """Boxes wait here, each with what was worked out for its parent."""

    boxes: Any
    parents: Any
    lists: Any
    """Where the parent's leaves start and end in ``alive``, and how many trees they are from."""
    settled: Any
    """For each sum, the total from the trees that the parent decides."""
    bounds: Any
    alive: Any


class Losses(NamedTuple):
    """These scratch tables have a row for each constraint, and hold zeros between boxes."""

    below: Any
    above: Any
    listed: Any


def explore(
    leaves: Leaves,
    stack: Stack,
    losses: Losses,
    scratch: tuple[Any, Any, Any, Any, Any],
    lower_bounds: Any,
    rise: float,
    found: Any,
    most_work: int,
) -> tuple[int, int, int]:
    """Search the box at the foot of the stack. Returns the boxes left, cells found and work done.

    A cell is a box in which every tree has one leaf and every constraint is met. If ``rise`` is
    above 0, each cell lifts lower bound 0 to that far past its own sum, and replaces the last cell.
    """
    box, tight, changed, settled, slack = scratch
    waiting, cells, work = 1, 0, 0
    while waiting > 0 and work < most_work and waiting < len(stack.bounds):
        top = waiting - 1
        start, end, trees = stack.lists[top, 0], stack.lists[top, 1], stack.lists[top, 2]
        if 2 * end - start > len(stack.alive) or (rise == 0 and cells == len(found)):
            break
        waiting = top
        if stack.bounds[top] < lower_bounds[0]:
            continue
        _copy(stack.boxes[top], box)
        _copy(box, tight)
        _copy(stack.settled[top], settled)
        _copy(settled, slack)
        work += end - start
        count = _differences(leaves, box, stack.parents[top], changed)
        stop, reached = _keep_meeting(leaves, stack.alive, start, end, box, changed, count, slack)
        bound, possible = slack[0], reached == trees
        for constraint in range(len(lower_bounds)):
            slack[constraint] -= lower_bounds[constraint]
            possible = possible and slack[constraint] >= 0
        if not possible:
            continue
        work += trees * len(changed) + len(lower_bounds) * losses.below.shape[1]
        stop, trees = _weigh(leaves, stack.alive, end, stop, box, tight, settled, slack, losses)
        if trees == 0:
            if rise > 0:
                lower_bounds[0], cells = bound + rise, 0
            _copy(box, found[cells])
            cells += 1
            continue
        children = _branch(leaves, box, tight, slack, losses, stack.boxes, top)
        for child in range(top, top + children):
            _copy(box, stack.parents[child])
            _copy(settled, stack.settled[child])
            stack.lists[child, 0], stack.lists[child, 1], stack.lists[child, 2] = end, stop, trees
            stack.bounds[child] = bound
        waiting += children
    return waiting, cells, work


def _copy(source: Any, target: Any) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def _differences(leaves: Leaves, box: Any, parent: Any, changed: Any) -> int:
    """List the variables in which the box is narrower than its parent."""
    width, count = len(changed), 0
    for variable in range(width):
        same = (
            box[variable] == parent[variable] and box[width + variable] == parent[width + variable]
        )
        for word in range(leaves.word_start[variable], leaves.word_start[variable + 1]):
            same = same and box[word] == parent[word]
        if not same:
            changed[count] = variable
            count += 1
    return count


def _keep_meeting(
    leaves: Leaves, alive: Any, start: int, end: int, box: Any, changed: Any, count: int, sums: Any
) -> tuple[int, int]:
    """Copy the leaves that meet the box to just past ``end``, and add up each tree's best."""
    boxes, width = leaves.boxes, len(changed)
    stop = end + end - start
    if count == 0:
        for place in range(start, end):
            alive[place + end - start] = alive[place]
    for index in range(count):
        variable = changed[index]
        low, high = box[variable], box[width + variable]
        first_word, end_word = leaves.word_start[variable], leaves.word_start[variable + 1]
        first, last = (start, end) if index == 0 else (end, stop)
        stop = end
        for place in range(first, last):
            leaf = alive[place]
            meets = max(boxes[leaf, variable], low) <= min(boxes[leaf, width + variable], high)
            for word in range(first_word, end_word):
                meets |= (boxes[leaf, word] & box[word]) != 0
            alive[stop] = leaf
            stop += int(meets)
    trees, tree = 0, -1
    for place in range(end, stop):
        leaf = alive[place]
        if leaves.trees[leaf] != tree:
            tree = leaves.trees[leaf]
            trees += 1
            sums[leaves.constraint_of[tree]] += leaves.values[leaf]
    return stop, trees


def _weigh(
    leaves: Leaves,
    alive: Any,
    start: int,
    end: int,
    box: Any,
    tight: Any,
    settled: Any,
    slack: Any,
    losses: Losses,
) -> tuple[int, int]:
    """Fill in the losses. Drop hopeless leaves, and move trees that are decided to ``settled``.

    ``below`` and ``above`` get steps: a step is lost at its interval and at every one beyond it.
    Intervals that no leaf reaches are taken out of ``tight``.
    """
    boxes, values, word_start = leaves.boxes, leaves.values, leaves.word_start
    below, above, listed = losses
    width = len(leaves.interval_start)
    place, stop, trees = start, start, 0
    while place < end:
        best, first = alive[place], stop
        tree = leaves.trees[best]
        constraint = leaves.constraint_of[tree]
        least = values[best] - slack[constraint]
        while place < end and leaves.trees[alive[place]] == tree:
            alive[stop] = alive[place]
            stop += int(values[alive[place]] >= least)
            place += 1
        decided = True
        for variable in range(width):
            low, high = box[variable], box[width + variable]
            if (
                boxes[best, variable] <= low and high <= boxes[best, width + variable]
            ) or low > high:
                continue
            decided = False
            at = leaves.interval_start[variable]
            lowest, highest, lost_below, lost_above = high + 1, low - 1, 0.0, 0.0
            for other in range(first, stop):
                leaf = alive[other]
                left, right = (
                    max(boxes[leaf, variable], low),
                    min(boxes[leaf, width + variable], high),
                )
                if left > right:
                    continue
                loss = values[best] - values[leaf]
                if lowest > high:
                    below[constraint, at + high] += loss + TIE * int(other > first)
                    lowest, highest, lost_below, lost_above = left, right, loss, loss
                if left < lowest:
                    below[constraint, at + lowest - 1] += loss - lost_below + TIE
                    lowest, lost_below = left, loss
                if right > highest:
                    above[constraint, at + highest + 1] += loss - lost_above + TIE
                    highest, lost_above = right, loss
                if lowest == low and highest == high:
                    break
            tight[variable] = max(tight[variable], lowest)
            tight[width + variable] = min(tight[width + variable], highest)
        for word in range(word_start[0], word_start[width]):
            unreached = box[word] & ~boxes[best, word]
            if unreached == 0:
                continue
            decided = False
            for other in range(first + 1, stop):
                leaf = alive[other]
                bits, bit = unreached & boxes[leaf, word], (word - word_start[0]) * WORD_BITS
                unreached ^= bits
                loss = values[best] - values[leaf] + TIE
                while bits != 0:
                    listed[constraint, bit] += (bits & 1) * loss
                    bits, bit = bits >> 1, bit + 1
                if unreached == 0:
                    break
            tight[word] &= ~unreached
        if decided:
            settled[constraint] += values[best]
            stop = first
        else:
            trees += 1
    return stop, trees


def _branch(
    leaves: Leaves, box: Any, tight: Any, slack: Any, losses: Losses, children: Any, top: int
) -> int:
    """Write what is left of the box at ``top``, as up to two boxes with the likelier one last."""
    width = len(leaves.interval_start)
    merit, chosen, cut, lower_first, mean = 0.0, -1, -1, True, 0.0
    empty = False
    for variable in range(width):
        run = _best_cut(leaves, variable, box, tight, slack, losses)
        values, spread, average = _listed_merit(leaves, variable, tight, slack, losses)
        has_run = tight[variable] <= tight[width + variable]
        empty = empty or (values == 0 and not has_run)
        if has_run and values > 0:
            # The numbers part from the listed values before either is split.
            both = max(run[0], _merit(run[3], average))
            if both > merit:
                merit, chosen, cut, lower_first = both, variable, -2, run[3] <= average
        elif run[0] > merit:
            merit, chosen, cut, lower_first = run[0], variable, run[1], run[2]
        elif spread > merit:
            merit, chosen, cut, lower_first, mean = spread, variable, -1, True, average

    _copy(tight, children[top])
    if chosen >= 0 and not empty:
        _copy(tight, children[top + 1])
        lower, upper = children[top + int(lower_first)], children[top + 1 - int(lower_first)]
        if cut >= 0:
            lower[width + chosen], upper[chosen] = cut, cut + 1
        elif cut == -2:
            upper[chosen], upper[width + chosen] = 0, -1
            for word in range(leaves.word_start[chosen], leaves.word_start[chosen + 1]):
                lower[word] = 0
        else:
            _part_listed(leaves, chosen, mean, slack, losses, lower, upper)
    for constraint in range(len(slack)):
        for bit in range(losses.listed.shape[1]):
            losses.listed[constraint, bit] = 0.0
    return 0 if empty else 1 if chosen < 0 else 2


def _merit(one: float, other: float) -> float:
    return one * other + LOPSIDED * (one + other) ** 2


def _share(loss: float, slack: float) -> float:
    """Give a loss as a share of its constraint's slack, so that constraints can be compared."""
    return loss / min(max(slack, 1e-30), 1e30)


def _best_cut(
    leaves: Leaves, variable: int, box: Any, tight: Any, slack: Any, losses: Losses
) -> tuple[float, int, bool, float]:
    """Trim the variable's run in ``tight``, and clear its losses.

    Returns the merit of the best cut, the last interval under it, whether the lower half loses
    less, and the share that the whole run loses.
    """
    below, above, width = losses.below, losses.above, len(leaves.interval_start)
    at = leaves.interval_start[variable]
    first, last = at + box[variable], at + box[width + variable]
    low, high = at + tight[variable], at + tight[width + variable]
    for constraint in range(len(slack)):
        for step in range(last - first):
            below[constraint, last - step - 1] += below[constraint, last - step]
            above[constraint, first + step + 1] += above[constraint, first + step]
        while (
            low <= high
            and below[constraint, low] + above[constraint, low] > slack[constraint] + TIES
        ):
            low += 1
        while (
            low <= high
            and below[constraint, high] + above[constraint, high] > slack[constraint] + TIES
        ):
            high -= 1
    tight[variable], tight[width + variable] = low - at, high - at
    merit, cut, lower_first, whole = 0.0, -1, True, 0.0
    if low <= high:
        for constraint in range(len(slack)):
            whole = max(
                whole, _share(below[constraint, high] + above[constraint, low], slack[constraint])
            )
    for interval in range(low, high):
        lower, upper = 0.0, 0.0
        for constraint in range(len(slack)):
            lower = max(
                lower,
                _share(below[constraint, interval] - below[constraint, high], slack[constraint]),
            )
            upper = max(
                upper,
                _share(above[constraint, interval + 1] - above[constraint, low], slack[constraint]),
            )
        if _merit(lower, upper) > merit:
            merit, cut, lower_first = _merit(lower, upper), interval - at, lower <= upper
    for constraint in range(len(slack)):
        for interval in range(first, last + 1):
            below[constraint, interval], above[constraint, interval] = 0.0, 0.0
    return merit, cut, lower_first, whole


def _listed_share(leaves: Leaves, word: int, bit: int, slack: Any, losses: Losses) -> float:
    """Give the share that a listed value loses, which is above 1 exactly if it is ruled out."""
    place, share = (word - leaves.word_start[0]) * WORD_BITS + bit, 0.0
    for constraint in range(len(slack)):
        if losses.listed[constraint, place] > slack[constraint] + TIES:
            return 2.0
        share = max(share, min(1.0, _share(losses.listed[constraint, place], slack[constraint])))
    return share


def _listed_merit(
    leaves: Leaves, variable: int, tight: Any, slack: Any, losses: Losses
) -> tuple[int, float, float]:
    """Trim the listed values. Returns how many are left, the merit of parting them, their mean."""
    words = range(leaves.word_start[variable], leaves.word_start[variable + 1])
    count, total = 0, 0.0
    for word in words:
        for bit in range(WORD_BITS):
            if tight[word] >> bit & 1:
                share = _listed_share(leaves, word, bit, slack, losses)
                if share > 1:
                    tight[word] ^= 1 << bit
                else:
                    count, total = count + 1, total + share
    mean = total / max(count, 1)
    if count < 2 or mean == 0:
        return count, 0.0, mean
    logs = 0.0
    for word in words:
        for bit in range(WORD_BITS):
            if tight[word] >> bit & 1:
                logs += log(_listed_share(leaves, word, bit, slack, losses) + 2 * LOPSIDED * mean)
    # Parting n values takes log2(n) splits, to gain the typical loss.
    return count, (exp(logs / count) / log2(count)) ** 2, mean


def _part_listed(
    leaves: Leaves, variable: int, mean: float, slack: Any, losses: Losses, lower: Any, upper: Any
) -> None:
    """Leave ``lower`` the values that lose less than the mean, or failing that just one."""
    words = range(leaves.word_start[variable], leaves.word_start[variable + 1])
    parted, last_word, last_bit = False, 0, 0
    for word in words:
        for bit in range(WORD_BITS):
            if upper[word] >> bit & 1:
                last_word, last_bit = word, bit
                if _listed_share(leaves, word, bit, slack, losses) < mean * (1 - 1e-9):
                    upper[word] ^= 1 << bit
                    parted = True
    if not parted:
        upper[last_word] ^= 1 << last_bit
    for word in words:
        lower[word] &= ~upper[word]


HELPERS = (
    _copy,
    _differences,
    _keep_meeting,
    _weigh,
    _branch,
    _merit,
    _share,
    _best_cut,
    _listed_share,
    _listed_merit,
    _part_listed,
)
