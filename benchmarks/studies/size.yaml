# How small can QANet be after two epochs? Every trial is trained to the end, so that the rungs can be checked too.

objective: tradeoff
preset: qanet_steady
budget: 260_000

trials: 14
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

# The BiDAFs have the QANets' batch size, and the rate that tuning runs found for the first. At two epochs, those scored
# 65.0, 66.9, 67.0 and 60.7 F1, at rates of 0.0011, 0.0033, 0.01 and 0.03. To tune it again, remove the rate.
# In size.csv, the references were added after the QANets had run, so a new search gives its trials other seeds.
# Its separate short search is this one with `--set budget=15552 --set rungs=2 --set preset=qanet_cropped
# --set model.word_dropout=0 --set optimizer.schedule=late_decay`.
references:
  bidaf: {preset: bidaf_cropped, batch_size: 64, optimizer.lr: 0.0076}
  bidaf_48: {preset: bidaf_cropped, batch_size: 64, optimizer.lr: 0.0076, model.width: 48}
