"""Take a block of people down each tree once, with all their twins. Importing this loads numba.

A split on a sensitive column sends a person both ways, so they may reach several leaves, each with
its own party of settings. A leaf adds its value where its party starts and takes it off where it
stops; a running total of these ``steps`` over the settings is every twin's score.

``points`` has shape (axes, people), and ``steps`` (settings, outputs, people).
"""

from typing import Any

import numba
import numpy as np

from butfor.whitebox.routes import FORK, LEAF, Lanes, Routes

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@numba.njit(cache=True, nogil=True)
def sweep(
    routes: Routes, lanes: Lanes, points: Any, steps: Any, at: Any, turns: Any, held: Any, got: Any
) -> None:
    """For small trees: put every split to everybody, which the processor does 32 people at a time.

    ``at`` holds, for each lane and person, a node counted from its tree's root. ``turns`` keeps
    the answers to the commonest tests, and ``held`` says which; the last row is for all the others.
    """
    people = points.shape[1]
    for tree in range(len(routes.starts) - 1):
        root, end = routes.starts[tree], routes.starts[tree + 1]
        first_lane, lane_count = lanes.starts[tree], lanes.starts[tree + 1] - lanes.starts[tree]
        for lane in range(lane_count):
            here = at[lane]
            for person in range(people):
                here[person] = 0  # the root in lane 0; in other lanes, nowhere

        for node in range(root, end):
            axis = routes.axis[node]
            if axis == LEAF or routes.party[node] < 0:
                continue
            here, this = at[lanes.lane[node]], np.uint8(node - root)
            if axis == FORK:
                for child in range(routes.left[node], routes.left[node] + 2):
                    if routes.party[child] >= 0:
                        there, that = at[lanes.lane[child]], np.uint8(child - root)
                        if lanes.lane[child] == lanes.lane[node]:  # its own loop, to be vectorised
                            for person in range(people):
                                here[person] = that if here[person] == this else here[person]
                        else:
                            for person in range(people):
                                there[person] |= np.uint8(that * (here[person] == this))
                continue

            row = min(lanes.test[node], len(held) - 1)
            right = turns[row]
            if held[row] != lanes.test[node]:
                held[row] = lanes.test[node]
                column, limit = points[axis], routes.threshold[node]
                start, missing = routes.category_start[node], routes.missing_left[node]
                if start >= 0:
                    listed = routes.category_left[start:]
                    for person in range(people):
                        x = column[person]
                        right[person] = not (missing if x != x else listed[np.uint32(x)])
                elif missing:
                    for person in range(people):
                        right[person] = column[person] > limit
                else:
                    for person in range(people):
                        right[person] = not column[person] <= limit
            down = np.uint8(routes.left[node] - root)
            for person in range(people):
                now, then = here[person], np.uint8(down + right[person])
                here[person] = then if now == this else now

        for output in range(steps.shape[1]):
            units = routes.units[output, root:end]
            if steps.shape[1] > 1 and not units.any():
                continue
            for lane in range(lane_count):
                party = lanes.party[first_lane + lane]
                if party < 0:
                    continue
                here = at[lane]
                for person in range(people):
                    got[person] = units[here[person]]
                for edge in range(routes.edge_start[party], routes.edge_start[party + 1]):
                    step = steps[routes.edges[edge], output]
                    if (edge - routes.edge_start[party]) % 2:
                        for person in range(people):
                            step[person] -= got[person]
                    else:
                        for person in range(people):
                            step[person] += got[person]


@numba.njit(cache=True, nogil=True)
def divide(routes: Routes, points: Any, steps: Any, lists: Any, stack: Any) -> None:
    """For large trees: hand each node the list of people who reach it, and divide that in two.

    ``lists`` has room for everybody at each level, and starts with everybody.
    """
    people = points.shape[1]
    one = np.uint64(1)  # unsigned indices spare the check for negative ones
    for root in routes.starts[:-1]:
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = root, 0, people, people
        waiting = 1
        while waiting:
            waiting -= 1
            top = stack[waiting]
            node, first, size, free = top[0], top[1], top[2], top[3]
            here, axis = lists[first : first + size], routes.axis[node]
            if axis == LEAF:
                party = routes.party[node]
                for output in range(steps.shape[1]):
                    value = routes.units[output, node]
                    if value != 0:
                        for edge in range(routes.edge_start[party], routes.edge_start[party + 1]):
                            step = steps[routes.edges[edge], output]
                            for place in range(size):
                                step[here[place]] += value
                            value = -value
                continue

            other_first, other_size = first, size
            if axis != FORK:
                # Each person is written at both ends of the new list and kept at one: no branches.
                column, split = points[axis], lists[free : free + size]
                limit, start = routes.threshold[node], routes.category_start[node]
                missing = routes.missing_left[node]
                front, back = np.uint64(0), np.uint64(size - 1)
                if start >= 0:
                    listed = routes.category_left[start:]
                    for place in range(size):
                        person = split[front] = split[back] = here[place]
                        x = column[person]
                        kept = np.uint64(missing if x != x else listed[np.uint32(x)])
                        front, back = front + kept, back + kept - one
                elif missing:
                    for place in range(size):
                        person = split[front] = split[back] = here[place]
                        kept = np.uint64(column[person] > limit)
                        front, back = front + one - kept, back - kept
                else:
                    for place in range(size):
                        person = split[front] = split[back] = here[place]
                        kept = np.uint64(column[person] <= limit)
                        front, back = front + kept, back + kept - one
                first, size, free = free, np.int64(front), free + size
                other_first, other_size = first + size, other_size - size

            left = np.int64(routes.left[node])
            for child, begin, count in ((left + 1, other_first, other_size), (left, first, size)):
                if count and routes.party[child] >= 0:
                    top = stack[waiting]
                    top[0], top[1], top[2], top[3] = child, begin, count, free
                    waiting += 1
