"""Choose the reference group: the one against which every other group's gap is measured."""

import numpy as np
from numpy.typing import ArrayLike


def reference_group(
    size: ArrayLike,
    *,
    declared: ArrayLike = False,
    eligible: ArrayLike = True,
    highest: ArrayLike = 0,
) -> int:
    """Give the place of the ``declared`` group, or else of the largest ``eligible`` one.

    The largest group gives the most precise gaps. An impact ratio is against the best treated group
    instead: given rates as ``highest``, size only breaks ties, and a group whose rate is undefined
    comes last even if it is declared. Of groups that tie in everything, the first is chosen.
    Each argument has a value for each group, and ``declared`` may count matching attributes.

    >>> reference_group([10, 80, 10]), reference_group([10, 80, 10], highest=[0.5, 0.4, 0.3])
    (1, 0)
    >>> reference_group([10, 80, 10], declared=[False, False, True])
    2
    """
    # The last of these counts for most, and the last of equal groups sorts to the end.
    claims = np.array(np.broadcast_arrays(size, highest, eligible, declared, ~np.isnan(highest)))
    return len(claims.T) - 1 - int(np.lexsort(claims[:, ::-1])[-1])
