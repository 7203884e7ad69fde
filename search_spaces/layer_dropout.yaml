# Does layer dropout pay, from which depth, and after how many examples?

plan: grid

profiles:
  gpu:
    time_budget: 1h
    preset: qanet_steady
    epochs: 2
    eval_every: 65_000
    seeds: 3
    space:
      model.blocks: [3, 5, 7]
      model.layer_dropout: [0.0, 0.1, 0.2]

  paper:
    preset: qanet_original
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3
    space:
      model.blocks: [3, 5, 7]
      model.layer_dropout: [0.0, 0.1, 0.2]

  cpu:  # shows what it costs early on; in Iyer's runs it paid only after 1.5 million examples
    preset: qanet_fast
    budget: 32_768
    eval_every: 8192
    seeds: 2
    space:
      model.blocks: [1, 3]
      model.layer_dropout: [0.0, 0.1, 0.2]

  smoke:
    preset: qanet_fast
    model.width: 16
    budget: 256
    eval_every: 128
    seeds: 1
    space:
      model.blocks: [1, 2]
      model.layer_dropout: [0.0, 0.2]
