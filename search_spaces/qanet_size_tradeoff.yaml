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
    rungs: 2  # each change of trial on a card costs seconds, and an earlier rung would take hardly longer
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
    preset: qanet_cropped
    precision: auto  # at these widths, bf16 would not make QANet faster
    model.word_dropout: 0.0  # no example is seen twice
    optimizer.schedule: late_decay  # so that a larger budget can go on from the checkpoints
    budget: 15_552
    # In recorded runs, NLL at a quarter of this budget had a rank correlation of 0.80 with the final F1. At a ninth,
    # on whole contexts, it had at most 0.30, so there is no earlier rung.
    rungs: 2
    eta: 4
    trials: 20
    finishers: 17  # the learning rate varies too, so the fit needs more of them
    race: 3
    references:
      bidaf: {preset: bidaf_cropped, optimizer.schedule: late_decay}  # trained as the QANets are
    space:
      model.width: [8, 16, 32, 64]
      model.heads: [1, 2, 4]
      model.blocks: {int: [1, 3]}
      model.layer_dropout: [0.0, 0.1]
      batch_size: [16, 32]
      accumulation: [1, 2]

  practice:  # laid over cpu when the data is generated: with that budget, every size would master it
    budget: 4096
    dev_sample: 400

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
