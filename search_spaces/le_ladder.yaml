# Which of Le's six steps towards QANet learn, with correct code? And would what he meant to try next have helped?

plan: grid
tune: none  # the question is what happened at Le's own rates

references:
  le_simple: le_simple
  le_residual: le_residual
  le_qanet_output: le_qanet_output
  le_stacked: le_stacked
  le_multi_head: le_multi_head
  le_full: le_full
  norm_and_dropout_at_4_blocks: {preset: le_full, model.blocks: 4}
  more_dropout: {preset: le_full, model.dropout: 0.2, model.word_dropout: 0.2}
  eight_heads: {preset: le_full, model.heads: 8}

profiles:
  gpu:  # Le's layers, with qanet_cropped's cues and its optimiser at half the rate, so that a short run learns more
    time_budget: 1h
    model:
      match: true
      overlap: true
      word_shape: true
      answerability: true
      question_words: true
      position_scale: 0.3
    optimizer: {name: muon, lr: 0.005, weight_decay: 0.05, warmup: 1000, schedule: linear}
    crop: 63
    windows: true
    max_answer: auto
    epochs: 2
    seeds: 3

  paper:
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3

  cpu:  # the same recipe as for gpu, but narrower
    model:
      width: 32
      match: true
      overlap: true
      word_shape: true
      answerability: true
      question_words: true
      position_scale: 0.3
    optimizer: {name: muon, lr: 0.005, weight_decay: 0.05, warmup: 1000, schedule: linear}
    crop: 63
    windows: true
    max_answer: auto
    budget: 16_000
    seeds: 2

  smoke:
    model.width: 16
    budget: 128
    seeds: 1
