"""Pretrained encoders: fetching one, checking it, and keeping it in the layout of a stored model."""
