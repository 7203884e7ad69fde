# How small can QANet be after two epochs? Every trial is trained to the end, so that the rungs can be checked too.

objective: tradeoff
preset: qanet_steady
budget: 260_000

trials: 13
random_trials: 12
finishers: 12
rungs: 3
eta: 4
eval_every: 130_000
dev_sample: 4247  # all the selection questions
time_alone: none

space:
  model.width: [16, 32, 64]
  model.heads: [1, 2, 4]
  model.blocks: {int: [1, 3]}
  model.layer_dropout: [0.0, 0.1]

references:
  bidaf: {preset: bidaf_cropped, batch_size: 64}  # as the QANets have it
