"""The trainer and its parts. It knows nothing of searches: the caller owns the loop."""
