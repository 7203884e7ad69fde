# Is QANet really 3 to 13 times faster than BiDAF? Iyer's seven models: quality, and training and inference speed.

plan: grid
tune: none  # the models keep Iyer's rates
time_alone: all
references: [bidaf, bidaf_char, bidaf_char_fusion, qanet_small, qanet_medium, qanet_original, qanet_layer_dropout]

profiles:
  gpu:  # Iyer's own recipes, since the question is their speed
    time_budget: 1h
    epochs: 2
    seeds: 3

  paper:
    budget: 3_900_000
    eval_every: 130_000
    seeds: 3

  cpu:  # full size, since the question is speed; far too short to rank quality
    budget: 2048
    seeds: 1
    memory_per_trial_gb: 3

  smoke:
    model.width: 16
    budget: 128
    seeds: 1
