"""The one glossary. The report shows these terms, and a test holds docs/glossary.md to them."""

from qa.scoring import names

TERMS = {
    "configuration": "One value for each training setting, such as width 32 with two heads and one block.",
    "trial": "One configuration, trained on one random seed.",
    "reference": "A configuration that is named in the search file and always trained in full, to compare the others "
    "with.",
    "budget": "The number of training examples that a trial sees if it is never stopped.",
    "rung": "A number of examples at which the trials are compared. Some go on, and the others are stopped.",
    "examples": "The number of training examples after which the trial was last scored.",
    "outcome": "A completed trial reached the budget, and a stopped one was left at a rung. "
    "Scores compare only between trials that saw equally many examples.",
    "why": "The reason that a trial went on from its last rung or did not, with its rank there.",
    "from": "Who proposed the trial: the search file (reference), a rule that spreads the first trials over the "
    "settings (spread), or Optuna, which learns from earlier trials (optuna).",
    "tuning": "Giving each configuration its own best value of a setting that is not under study, such as the "
    "learning rate (lr). A best value on the edge of those that were tried may not be the best there is.",
    "tuning run": "A run that tries one value of a tuned setting. It counts in no score.",
    "reading": "One way to compare two configurations: with the first one's tuned values for both (shared), with each "
    "one's own (tuned), or with more examples for the cheaper one (equal cost). A reading run serves only a reading.",
    "stage": "The part of a search that follows a change to its budget, space or references.",
    "F1": "The overlap in words between the model's answer and the right one, from 0 to 100. "
    "Where a question has no answer, giving none scores 100 and giving one scores 0. "
    "The model abstains by its threshold, which is fitted on other passages than those being scored.",
    "EM": "Exact match: the percentage of questions on which the model is exactly right.",
    "abstain": "To reply that the passage does not answer the question.",
    "floor": "The F1 of a model that abstains on every question. A score near the floor shows no learning.",
    "threshold": "How much likelier than “no answer” its best answer must be for a model not to abstain.",
    "estimated F1": "The F1 that a configuration is expected to have on a new seed, at its best tuned values, "
    "judging by all runs together. Estimated NLL is the same for NLL.",
    "unfitted F1": "F1 without a threshold, as papers give it. Unfitted EM is the same for EM.",
    "span F1": "F1 on the questions that have an answer, when the model is made to answer them all.",
    "NLL": "Negative log-likelihood: the loss on the dev questions, which are not trained on. Lower is better. "
    "It ranks young models, whose F1 is still near the floor. It does not compare between tokenisers.",
    "selection questions": "The dev questions that a search chooses by. The others are held out to confirm its answer.",
    "95% interval": "The range in which the true value probably lies. If a difference's interval includes zero, "
    "the difference is not known, unless the whole interval lies within the margin. Then it is shown to be small.",
    "margin": "The difference in F1 that is too small to matter. It is 1.0 unless the search file sets it.",
    "front": "The configurations that no other beats on both quality and cost.",
    "choice": "The model that a search recommends.",
    "contender": "A configuration that is still in the running to be the choice.",
    "race": "Further runs of the contenders, on fresh seeds, to tell a real lead from a lucky one.",
    "verdict": "How sure the choice is: clearly ahead (clear), the cheapest of a proven tie (tied), a best guess "
    "(leading), or not above the floor (none).",
    "look": "One confirmation that scores the held-out questions. The more looks, the more those questions may have "
    "steered the search.",
    "MFLOPs": "Millions of arithmetic operations that the model needs for one question.",
    "speed": "Training examples a second, measured so that other trials do not slow it. If the recipe trains on "
    "crops, which are short parts of the passages, only those are timed.",
    "shared speed": "Training examples a second by the wall clock, beside whatever else was running. "
    "It does not compare between trials.",
    "alone": "Timed for a moment after the search, with nothing else running: examples a second in training (train/s), "
    "and questions a second in answering (infer/s).",
    "QANet": "A reading model built from convolutions and self-attention. BiDAF is an older, recurrent one.",
    "Iyer and Le": "The authors of “the papers”, two Stanford course reports whose models the presets follow: "
    "Ray Iyer's “Comparing Approaches to Question-Answering on SQuAD 2.0” and Timothy Le's “QANet Analysis”.",
}
_ALSO = {
    names.ABSTAINS: "abstain",
    names.ESTIMATED_NLL: names.ESTIMATED_F1,
    names.UNFITTED_EM: names.UNFITTED_F1,
    names.SPEED: "speed",
    names.SHARED_SPEED: "shared speed",
    "train/s alone": "alone",
    "infer/s alone": "alone",
    "held-out": "selection questions",
    "lr": "tuning",
    "shared": "reading",
    "tuned": "reading",
    "equal cost": "reading",
    "by": "Iyer and Le",
}


def meaning(heading: str) -> str | None:
    return TERMS.get(_ALSO.get(heading, heading))
