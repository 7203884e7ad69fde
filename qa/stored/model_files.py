"""What is written to store a model."""

import numpy as np

from qa.config import custom
from qa.config.model_info import MANIFEST, TRAINED_ON, WEIGHTS, ModelInfo
from qa.data.corpus import Corpus
from qa.families import ModelFamily
from qa.runtime.confidence import Calibration
from qa.stored import trained_on
from qa.system.files import checksum, json_bytes


def model_files(
    corpus: Corpus,
    family: ModelFamily,
    weights: bytes,
    examples: int,
    threshold: float,
    calibration: Calibration | tuple[list[float], list[float]] | None,
    scores: dict[str, float],
    inherited: np.ndarray = trained_on.NONE,
) -> dict[str, bytes]:
    """In the order to write them: the manifest last. `inherited` is what its `start_from` was trained on."""
    config, files = family.config, family.files(corpus.folder) | {WEIGHTS: weights}
    if len(seen := np.concatenate([inherited, trained_on.of_split(corpus.train)]) if config.train else inherited):
        files[TRAINED_ON] = trained_on.to_bytes(seen)
    info = ModelInfo(
        config=config.model_copy(update={"corpus": corpus.info.settings, "start_from": None, "train": True}),
        threshold=threshold if corpus.info.abstains else None,
        calibration=calibration,
        data=corpus.info.label,
        vectors=corpus.info.vectors if config.model.reads_vectors else "none",
        examples=examples,
        metrics=scores,
        source_hash=custom.source_hash(*config.model.factories.values()) if config.model.factories else None,
        scoring=corpus.info.scoring,
        checksums={name: checksum(data) for name, data in files.items()},
    )
    return files | {MANIFEST: json_bytes(info.model_dump())}
