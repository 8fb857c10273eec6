"""Look for a flip beyond the data, on a model that can only be called."""

from butfor.search.run import DEFAULT_BUDGET, Search, search_flips
from butfor.search.searcher import MOST_CALLS

__all__ = ["DEFAULT_BUDGET", "MOST_CALLS", "Search", "search_flips"]
