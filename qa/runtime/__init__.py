"""The way from text to an answer, but for the network: tokens, windows, spans and confidence.

Training and `qa.Model` use it here, and `qa export` copies it into the exported folder. So its modules import each
other by relative name, and need only NumPy and a tokeniser.
"""
