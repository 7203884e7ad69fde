# Which sublayers of QANet's encoder block matter?

plan: grid

references:
  full: {}
  no_position: {model.position: false}
  no_convolution: {model.convolution: false}
  no_attention: {model.attention: false}
  no_feed_forward: {model.feed_forward: false}

profiles:
  gpu:
    time_budget: 1h
    preset: qanet_steady
    model.position: true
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
    model.position: true
    budget: 18_432
    seeds: 3

  smoke:
    preset: qanet_fast
    model.width: 16
    budget: 256
    seeds: 1
