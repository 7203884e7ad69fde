# What do characters and fusion add to BiDAF?

plan: grid

space:
  model.characters: [false, true]
  model.fusion: [false, true]

profiles:
  gpu:
    time_budget: 1h
    preset: bidaf_cropped
    epochs: 2
    seeds: 3

  paper:
    preset: bidaf
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3

  cpu:
    preset: bidaf_fast
    budget: 18_432
    seeds: 2

  smoke:
    preset: bidaf_fast
    model.width: 16
    budget: 256
    seeds: 2
