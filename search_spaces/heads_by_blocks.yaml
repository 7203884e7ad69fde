# What do heads add, and what do blocks? Iyer could only vary the two together.

plan: grid
objective: tradeoff

profiles:
  gpu:
    time_budget: 1h
    preset: qanet_steady
    epochs: 2
    seeds: 3
    space:
      model.heads: [1, 2, 4, 8]
      model.blocks: [1, 3, 5, 7]

  paper:
    preset: qanet_original
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3
    space:
      model.heads: [1, 2, 4, 8]
      model.blocks: [1, 3, 5, 7]

  cpu:
    preset: qanet_cropped
    model.width: 32
    model.word_dropout: 0.0  # no example is seen twice
    budget: 18_432
    seeds: 2
    space:
      model.heads: [1, 2, 4]
      model.blocks: [1, 2, 3]

  smoke:
    preset: qanet_fast
    model.width: 16
    budget: 256
    seeds: 2
    space:
      model.heads: [1, 4]
      model.blocks: [1, 2]
