"""Random numbers that belong to a person, whichever batch or worker the person lands in."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats


def uniform_noise(seed: int, stream: str, positions: NDArray[np.integer]) -> Floats:
    """Draw a number in (0, 1) for each row position. Streams with other names are independent.

    This is SplitMix64, which can jump to any position, unlike a NumPy generator.
    """
    key = int.from_bytes(blake2b(f"{seed}:{stream}".encode(), digest_size=8).digest())
    bits = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)) + 0.5) * 2.0**-52
