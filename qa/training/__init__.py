"""The trainer, its parts, and the loop around it. They know nothing of searches."""
