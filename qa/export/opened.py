"""An export in the place of a stored model, so that what is shipped can be scored."""

import json
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from qa.config import upgrade
from qa.config.model_info import TRAINED_ON
from qa.config.schema import CorpusConfig
from qa.config.settings import validate
from qa.data.split import Split, TokenizedSplit
from qa.data.vocabulary import Vocabulary
from qa.families.transformer import in_pieces
from qa.runtime import exported
from qa.runtime.decoding import Logits
from qa.runtime.pieces import PieceEncoding
from qa.runtime.windows import Tokenized, Windows
from qa.stored.model import Model
from qa.system.errors import UserError, require_extra


class ExportedModel(Model):
    def __init__(self, folder: Path) -> None:
        require_extra("Using an export", "export", "onnxruntime")
        self._reader, self._name = exported.Reader(folder), folder.resolve().name
        self._encoding, self._rules = self._reader._encoding, self._reader._rules
        files = (folder / exported.MANIFEST, folder / exported.ENCODING)
        manifest = upgrade.export(*(json.loads(file.read_bytes()) for file in files))
        self._corpus = validate(CorpusConfig, manifest["corpus"], f"{files[0]}: corpus.")
        self._scoring, self._earlier_data = manifest["scoring"], manifest["earlier_data"]
        self._trained_on = np.load(folder / TRAINED_ON) if TRAINED_ON in manifest["checksums"] else None

    def _run(self, tokens: Tokenized, windows: Windows) -> Logits:
        return self._reader._run(tokens, windows)

    def _encode(self, questions: TokenizedSplit) -> tuple[Split, Tokenized]:
        encoding: Any = self._encoding
        if isinstance(encoding, PieceEncoding):
            split = questions.encode(Vocabulary.empty())
            return split, in_pieces(split, encoding)
        split = questions.encode(encoding.lexicon)
        return split, split

    def calibrate(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UserError(f"{self._name} is an export. Calibrate the model that it came from, and export that again.")
