# Which QANet is best after half an epoch, among those cheap enough to train for nine?
# best_qanet.csv has its runs. That search began with twelve trials and was cut to eight, so a new one may try others.

preset: qanet_steady
budget: 65_000

# These suit the long run that follows, and come from `bidaf_swapped`. This search is too short to choose them.
model.dropout: 0.1
model.word_dropout: 0.15
optimizer.weight_decay: 0.08
name_swaps: 0.35
batch_size: 128
precision: fastest

trials: 8
rungs: 1
dev_sample: 4247  # all the selection questions
time_alone: none
limits: {flops: 350_000_000}

tune:
  optimizer.lr: {float: [3e-3, 1e-2], log: true}

space:
  model.width: [64, 96, 128]
  model.heads: [2, 4]
  model.blocks: {int: [1, 3]}
  model.kernel_size: [5, 7]
  model.position: [false, true]
