# Which reader is best for my own questions? A small reader that was trained on SQuAD, before and after fine-tuning,
# against a reader from the hub. Give --data FILE --set start_from=MODEL.

plan: grid
seeds: 2
objective: tradeoff
cost: latency_ms
time_alone: none  # latency is measured beforehand

preset: fine_tune
epochs: 9  # examples for each question; on long documents, a pass has three windows of each
corpus.folds: 3  # used only if the file is too small to spare a dev set

references:
  small: {train: false}
  small_tuned: {}
  hub:  # to fine-tune it on a CPU too: --set references.hub.train=true
    preset: transformer
    model.checkpoint: distilbert/distilbert-base-cased-distilled-squad
    train: false

profiles:
  cpu:
    cpus_per_trial: 2  # the hub's reader takes longer than all the others together, and would leave a core idle

  gpu:
    time_budget: 1h
    seeds: 3
    references: &larger_hub
      hub: {model.checkpoint: deepset/roberta-base-squad2}
      hub_tuned:
        preset: transformer
        model.checkpoint: deepset/roberta-base-squad2

  paper:  # the same, with no limit on the time
    seeds: 3
    references: *larger_hub

  smoke:
    budget: 64
