"""BiDAF and QANet. Axes: B examples, C context tokens, Q question tokens, T either, U distinct words, D width."""
