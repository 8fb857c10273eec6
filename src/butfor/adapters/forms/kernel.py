"""Take a block of people down each tree once, with all their twins. Importing this loads numba.

A node is handed a list of people and the runs of settings that are still together. A split on an
ordinary column divides the people, with no branch to mispredict. A split on a sensitive column
divides the settings, and hands everyone to both sides. A leaf adds its value where each run starts
and takes it off where the run ends, so a running total over the settings gives every twin's score.
Values are whole numbers of a tiny unit, which makes that total exact.
"""

from typing import Any

import numba
import numpy as np

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@numba.njit(cache=True, nogil=True)
def walk_block(
    points: Any,  # (axes, people)
    settings: Any,  # (axes, settings), read where `varied`
    varied: Any,
    roots: Any,
    axis: Any,
    threshold: Any,
    category_start: Any,
    category_left: Any,
    missing_left: Any,
    left: Any,
    right: Any,
    units: Any,
    steps: Any,  # (settings, outputs, people): zeros, that become the totals
    lists: Any,  # (depth + 1) * people, and starts with 0, 1, 2, ...
    runs: Any,  # (2 * depth + 1) * (settings + 1)
    stack: Any,  # (depth + 1, 7)
) -> None:
    count, outputs, people = steps.shape
    one = np.uint64(1)  # unsigned indices spare the check for negative ones
    runs[0], runs[1] = 0, count
    for root in roots:
        node, first, size, free = np.int64(root), 0, people, people
        run, run_end, run_free = 0, 2, count + 1
        waiting = 0
        while True:
            here = lists[first : first + size]
            tested = axis[node]
            if tested < 0:
                for output in range(outputs):
                    value = units[node, output]
                    if value != 0:
                        for edge in range(run, run_end):
                            if runs[edge] < count:
                                step = steps[runs[edge], output]
                                for place in range(size):
                                    step[here[place]] += value
                            value = -value
                if waiting == 0:
                    break
                waiting -= 1
                saved = stack[waiting]
                node, first, size, free = saved[0], saved[1], saved[2], saved[3]
                run, run_end, run_free = saved[4], saved[5], saved[6]
                continue

            limit, start, missing = threshold[node], category_start[node], missing_left[node]
            other_first, other_size, other_run, other_run_end = first, size, run, run_end
            if varied[tested]:
                low, high = run_free, run_free + count + 1
                other_run = high
                for edge in range(run, run_end, 2):
                    for setting in range(runs[edge], runs[edge + 1]):
                        x = settings[tested, setting]
                        if x != x:
                            goes = missing
                        else:
                            goes = x <= limit if start < 0 else category_left[start + np.int64(x)]
                        end = low if goes else high
                        if end == (run_free if goes else other_run) or runs[end - 1] != setting:
                            runs[end] = setting
                            end += 2
                        runs[end - 1] = setting + 1
                        low, high = (end, high) if goes else (low, end)
                run, run_end, other_run_end = run_free, low, high
                run_free += 2 * (count + 1)
            else:
                # Each person is written at both ends of the new list, and kept at one.
                column, split = points[tested], lists[free : free + size]
                front, back = np.uint64(0), np.uint64(size - 1)
                if start >= 0:
                    listed = category_left[start:]
                    for place in range(size):
                        person = here[place]
                        x = column[person]
                        split[front] = split[back] = person
                        kept = np.uint64(missing if x != x else listed[np.uint32(x)])
                        front, back = front + kept, back + kept - one
                elif missing:
                    for place in range(size):
                        person = here[place]
                        split[front] = split[back] = person
                        kept = np.uint64(column[person] > limit)
                        front, back = front + one - kept, back - kept
                else:
                    for place in range(size):
                        person = here[place]
                        split[front] = split[back] = person
                        kept = np.uint64(column[person] <= limit)
                        front, back = front + kept, back + kept - one
                first, size, free = free, np.int64(front), free + size
                other_first, other_size = first + size, other_size - size

            if other_size == 0 or other_run == other_run_end:
                node = np.int64(left[node])
            elif size == 0 or run == run_end:
                node, first, size = np.int64(right[node]), other_first, other_size
                run, run_end = other_run, other_run_end
            else:
                saved = stack[waiting]
                saved[0], saved[1], saved[2], saved[3] = right[node], other_first, other_size, free
                saved[4], saved[5], saved[6] = other_run, other_run_end, run_free
                waiting += 1
                node = np.int64(left[node])

    for setting in range(1, count):
        for output in range(outputs):
            before, step = steps[setting - 1, output], steps[setting, output]
            for place in range(people):
                step[place] += before[place]
