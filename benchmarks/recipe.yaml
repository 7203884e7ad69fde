# What does each switch of bidaf_fast add? Each reference takes one away.

plan: grid
preset: bidaf_fast
budget: 16_000
seeds: 2

references:
  bidaf_fast: {}
  no_overlap: {model.overlap: false}
  no_word_shape: {model.word_shape: false}
  no_answerability: {model.answerability: false}
  adamw: {optimizer: adamw}
  constant_rate: {optimizer.schedule: constant}
