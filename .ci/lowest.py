"""Print the lowest version that pyproject.toml allows of each light dependency, as requirements for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

HEAVY = {"mlflow", "optuna", "ray", "spacy", "torch"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for needed in map(Requirement, project["dependencies"]):
    if needed.name not in HEAVY:
        [lowest] = (each.version for each in needed.specifier if each.operator == ">=")
        print(str(needed).replace(str(needed.specifier), f"=={lowest}"))
