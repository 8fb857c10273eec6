"""Score people on a white box under every setting of some axes, a block of people at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from butfor.arrays import Floats, Mask
from butfor.whitebox.neutral import Body

Result = TypeVar("Result")

# This keeps a block's scores to 8 MB for each output, however many settings there are.
TWINS_PER_BLOCK = 2**20


def over_settings(
    body: Body,
    points: Floats,
    settings: Floats,
    varied: Mask,
    digest: Callable[[slice, Floats], Result],
) -> Iterator[Result]:
    """Give ``digest`` each block's rows and raw scores, in shape (settings, people, outputs).

    A twin has the person's point, but the setting's coordinates on the ``varied`` axes. A score is
    the same whatever block it falls in.
    """
    scorer = body.twin_scorer(settings, varied)
    size = max(1, min(scorer.block, TWINS_PER_BLOCK // len(settings)))

    def work(start: int) -> Result:
        rows = slice(start, min(start + size, len(points)))
        return digest(rows, scorer.score(points[rows]))

    starts = range(0, len(points), size)
    with ThreadPoolExecutor(scorer.threads) as pool:
        yield from pool.map(work, starts)
