# Does a gated feed-forward layer help, once each side has its own best learning rate?

plan: grid
preset: qanet_cropped
model.width: 32
budget: 15_552
seeds: 3

references:
  plain: {}
  gated: {model.feed_forward: "examples.gated:Gated"}

profiles:
  smoke:
    model.width: 16
    optimizer.warmup: 64
    budget: 256
    seeds: 2
