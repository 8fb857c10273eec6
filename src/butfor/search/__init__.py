"""Look for a flip beyond the data, on a model that can only be called."""

from butfor.search.run import DEFAULT_BUDGET, MOST_CALLS, Search, search_flips

__all__ = ["DEFAULT_BUDGET", "MOST_CALLS", "Search", "search_flips"]
