# How does a model of my own compare with BiDAF?

model: examples.gru_reader:build
optimizer.warmup: 1000
budget: 18_432
trials: 7

space:
  model.hidden: [32, 64, 128]
  model.lookahead: {int: [1, 5]}
  optimizer.lr: {float: [1e-3, 1e-2], log: true}

references: [bidaf_fast]

profiles:
  smoke:
    budget: 576
    trials: 3
    dev_sample: 200
