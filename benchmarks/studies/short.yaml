# A search of an eighth of an epoch. The recorded curves, and so the replays and simulations, are of this search.

objective: tradeoff
preset: qanet_cropped
precision: auto
model.word_dropout: 0.0
optimizer.schedule: late_decay
budget: 15_552

trials: 20
finishers: 17
rungs: 2
eta: 4
race: 3

space:
  model.width: [8, 16, 32, 64]
  model.heads: [1, 2, 4]
  model.blocks: {int: [1, 3]}
  model.layer_dropout: [0.0, 0.1]
  batch_size: [16, 32]
  accumulation: [1, 2]

references:
  bidaf: {preset: bidaf_cropped, optimizer.schedule: late_decay}
