# The search whose learning curves are in curves.csv.

objective: tradeoff
preset: qanet_fast
model.word_dropout: 0.0
model.answerability: false
budget: 15_552
rungs: 2
eta: 4
random_trials: 8

space:
  model.heads: [1, 2, 4]
  model.blocks: {int: [1, 3]}
  model.layer_dropout: [0.0, 0.05, 0.1, 0.2]
  batch_size: [16, 32]
