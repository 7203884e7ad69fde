"""Comparing what a stored folder gives now with what it gave when it was written."""

import pytest


def assert_holds(now, then):
    """Everything that was there is still there, and the same. More may have been added."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old)
    else:
        assert now == (pytest.approx(then, rel=1e-4, abs=1e-4) if isinstance(then, float) else then)
