# What does sharing weights cost and save: across blocks, across the passes, between context and question?

plan: grid

references:
  as_published: {}  # the passes share their weights, and so do context and question; blocks do not
  shared_blocks: {model.share_blocks: true}
  separate_passes: {model.share_passes: false}
  separate_encoders: {model.share_encoder: false}
  nothing_shared: {model.share_passes: false, model.share_encoder: false}

profiles:
  gpu:
    time_budget: 1h
    preset: qanet_steady
    model.share_passes: true
    model.blocks: 3
    epochs: 2
    seeds: 3

  paper:
    preset: qanet_layer_dropout
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3

  cpu:
    preset: qanet_cropped
    model.width: 32
    model.word_dropout: 0.0  # no example is seen twice
    model.blocks: 2
    budget: 18_432
    seeds: 2

  smoke:
    preset: qanet_fast
    model.width: 16
    model.blocks: 2
    budget: 256
    seeds: 1
