# How small can QANet be? Heads, blocks, layer dropout and batch size, against cost and BiDAF.

objective: tradeoff

space:
  model.heads: [1, 2, 4, 8]
  model.blocks: {int: [1, 7]}
  model.layer_dropout: [0.0, 0.05, 0.1, 0.2]
  batch_size: [16, 32, 64]  # the effective batch
  accumulation: [1, 2, 4]  # splits it: changes speed and memory, never the gradient

profiles:
  gpu:
    preset: qanet_original
    budget: 3_900_000  # the papers' 30 epochs
    eval_every: 130_000
    trials: 32
    references: [bidaf_char_fusion, qanet_small, qanet_medium, qanet_original, qanet_layer_dropout]

  cpu:
    preset: qanet_fast
    model.word_dropout: 0.0  # no example is seen twice
    model.answerability: false  # it pays only with a fitted threshold, and rungs rank without one
    budget: 15_552
    rungs: 2  # a ninth of so short a budget says too little: see docs/early-stopping.md
    eta: 4
    trials: 10
    references: {bidaf: bidaf_fast}
    space:
      model.heads: [1, 2, 4]
      model.blocks: {int: [1, 3]}
      batch_size: [16, 32]
      accumulation: [1, 2]

  smoke:
    preset: qanet_fast
    model.width: 16
    budget: 1152
    trials: 5
    dev_sample: 200
    references: {bidaf: bidaf_fast}
    space:
      model.heads: [1, 2, 4]
      model.blocks: {int: [1, 2]}
      batch_size: [16, 32]
      accumulation: [1, 2]
