"""The search. The names in `__all__` are public (docs/shipping.md); submodules are not."""

from tuner.api import SearchError, SearchResult, confirm_search, load_results, resume_search, run_search

__all__ = ["SearchError", "SearchResult", "confirm_search", "load_results", "resume_search", "run_search"]
