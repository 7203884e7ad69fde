# How small can QANet be? Width, heads, blocks, layer dropout and batch size, against cost and BiDAF.

objective: tradeoff
finishers: 10  # so many trials reach the whole budget, which is enough to tell the settings' effects apart
race: 6  # further runs of the contenders, on fresh seeds

space:
  model.width: [32, 64, 96, 128]
  model.heads: [1, 2, 4, 8]
  model.blocks: {int: [1, 7]}
  model.layer_dropout: [0.0, 0.05, 0.1, 0.2]
  batch_size: [16, 32, 64]  # the effective batch
  accumulation: [1, 2, 4]  # splits it: changes speed and memory on a GPU, and nothing on a CPU

profiles:
  gpu:
    time_budget: 1h  # it sets the number of trials
    preset: qanet_steady
    epochs: 2
    rungs: 2
    eta: 4  # so the rung is at half an epoch, the first that foretold the end (docs/measurements.md#short-searches)
    trials: 60
    random_trials: 16
    finishers: 20  # the learning rate varies too, so the fit needs more of them
    references:
      bidaf: bidaf_cropped

  paper:
    preset: qanet_original
    budget: 3_900_000  # the papers' 30 epochs
    eval_every: 130_000
    trials: 64
    random_trials: 16
    references: [bidaf_char_fusion, qanet_small, qanet_medium, qanet_original, qanet_layer_dropout]

  cpu:
    preset: qanet_steady
    model.word_dropout: 0.0  # no example is seen twice
    optimizer.schedule: late_decay  # so that a larger budget can go on from the checkpoints
    budget: 65_000  # half an epoch; a shorter search chose too narrow a model (docs/measurements.md#short-searches)
    rungs: 2
    eta: 4
    trials: 15
    random_trials: 12  # four of each width, since Optuna's proposals here are mostly narrow
    finishers: 12  # the first rung foretells little, so it stops few trials
    race: 0
    tune:
      optimizer.lr: {float: [2e-3, 1.2e-2], log: true}  # at higher rates, the wide QANets fall behind the narrow
    references:
      # It is trained as the QANets are, and costs what one of width 64 with one block does.
      bidaf: {preset: bidaf_cropped, model.width: 48, batch_size: 64, optimizer.schedule: late_decay}
    space:
      model.width: [16, 32, 64]
      model.heads: [1, 2, 4]
      model.blocks: {int: [1, 3]}
      model.layer_dropout: [0.0, 0.1]
      batch_size: [32, 64]
      accumulation: [1, 2]

  practice:  # laid over cpu when the data is generated: with that budget, every size would master it
    preset: qanet_cropped
    precision: auto
    budget: 4096
    dev_sample: 400
    trials: 20
    random_trials: 8
    finishers: 17
    race: 3
    tune: auto
    references:
      bidaf: {model.width: 64, batch_size: 32}
    space:
      model.width: [8, 16, 32, 64]
      batch_size: [16, 32]

  smoke:
    preset: qanet_fast
    model.width: 16
    optimizer.schedule: late_decay
    budget: 1152
    trials: 5
    finishers: 0
    race: 2
    dev_sample: 200
    references:
      bidaf: {preset: bidaf_fast, optimizer.schedule: late_decay}
    space:
      model.heads: [1, 2, 4]
      model.blocks: {int: [1, 2]}
      batch_size: [16, 32]
      accumulation: [1, 2]
