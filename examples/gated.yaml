# Does a gated feed-forward layer help, once each side has its own best learning rate?

plan: grid
preset: qanet_cropped
budget: 18_432
seeds: 3

references:
  plain: {}
  gated: {model.feed_forward: "examples.gated:Gated"}

profiles:
  smoke:
    model.width: 16
    optimizer.warmup: 0
    budget: 256
    seeds: 2
