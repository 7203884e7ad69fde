"""The words that the views use, explained for a reader who has not seen the manual."""

SPEED = "in training examples a second, measured so that other trials do not slow it."

TERMS = {
    "trial": "One configuration of a model, trained on one random seed.",
    "reference": "A model that is named in the search file and always trained in full, to compare the others with.",
    "QANet": "A reading model built from convolutions and self-attention. BiDAF is an older, recurrent one.",
    "budget": "The number of training examples that a trial sees if it is never stopped.",
    "examples": "The number of training examples after which the trial was last scored.",
    "rung": "A number of examples at which the trials are compared. The best go on, and the others are stopped.",
    "outcome": "A completed trial reached the budget, and a stopped one was left at a rung. "
    "Scores compare only between trials that saw equally many examples.",
    "from": "Who proposed the trial: the search file (reference), a rule that spreads the first trials over the "
    "settings or near the preset (spread), or Optuna, which learns from earlier trials (optuna).",
    "F1": "The overlap in words between the model's answer and the right one, from 0 to 100. "
    "Where a question has no answer, abstaining scores 100 and answering scores 0.",
    "EM": "Exact match: the percentage of questions on which the model is exactly right.",
    "fitted F1": "F1 when the model abstains by a threshold that was fitted on other paragraphs. Fitted EM is the same "
    "for EM. A stored model has such a threshold, so this is the F1 that the answer speaks of.",
    "estimated F1": "The F1 that a configuration is expected to have on a new seed, judging by all runs together.",
    "abstains %": "The percentage of questions that the model declines to answer.",
    "floor": "The F1 of a model that abstains on every question. A score near the floor shows no learning.",
    "span F1": "F1 on the questions that have an answer, when the model is made to answer them all.",
    "NLL": "Negative log-likelihood: the loss on the dev questions, which are not trained on. Lower is better. "
    "It ranks young models, whose F1 is still near the floor. It does not compare between tokenisers.",
    "front": "The configurations that no other beats on both quality and cost.",
    "race": "Further runs of the finalists, on fresh seeds, to tell a real lead from a lucky one.",
    "verdict": "How sure the choice is. Clear: it is ahead of every other. Tied: the best are equal, and this is the "
    "cheapest. Leading: it is the best guess. None: no model beats the floor.",
    "95% interval": "The range in which the true value probably lies. If a difference's interval includes zero, "
    "luck could explain it.",
    "MFLOPs": "Millions of arithmetic operations that the model needs for one question.",
    "speed": f"It is {SPEED} On a CPU, only the time in which the trial had its core counts. "
    "On a GPU, the trial had the card to itself.",
    "shared speed": "Training examples a second by the wall clock, beside whatever else was running. "
    "It says how long the search took, and does not compare between trials.",
    "alone": "Timed for a moment after the search, with nothing else running: examples a second in training (train/s), "
    "and questions a second in answering (infer/s).",
    "Iyer and Le": "The authors of two Stanford course reports, whose models the presets follow: Ray Iyer's "
    "“Comparing Approaches to Question-Answering on SQuAD 2.0” and Timothy Le's “QANet Analysis”. "
    "They are what “the papers” means.",
}
_ALSO = {"fitted EM": "fitted F1", "train/s alone": "alone", "infer/s alone": "alone", "by": "Iyer and Le"}


def meaning(heading: str) -> str | None:
    return TERMS.get(_ALSO.get(heading, heading))
