"""The calibration error on questions that the fit did not see, over random halves of a file.

python benchmarks/confidence.py MODEL DEV.json
"""

import sys

import numpy as np

import qa
from qa import calibration

HALVINGS = 100

model = qa.load_model(sys.argv[1])
questions, threshold = model._labelled(sys.argv[2], None, None, None), model._info.threshold
found = model._predict(questions, progress=True)
print(f"not calibrated: {calibration.scores(found, threshold, None)['calibration_error']:.3f}")
titles = np.array(questions.passages["title"].to_pylist())
for name, groups in {"passages": questions.passage_of, "articles": titles[questions.passage_of]}.items():
    errors = []
    for seed in range(HALVINGS):
        shuffled = np.random.RandomState(seed).permutation(np.unique(groups))
        fitting = np.isin(groups, shuffled[: len(shuffled) // 2])
        fitted = calibration.fit(found[np.flatnonzero(fitting)])
        errors.append(calibration.scores(found[np.flatnonzero(~fitting)], threshold, fitted)["calibration_error"])
    over = sum(error > 0.05 for error in errors)
    print(f"other {name}: median {np.median(errors):.3f}, worst {max(errors):.3f}, over 0.05 in {over} of {HALVINGS}")
