"""A MODEL: a folder with weights, settings, tokeniser, threshold and calibration, usable alone."""

import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from qa import calibration, custom
from qa.checksums import checksum
from qa.config import ColumnsConfig, CorpusConfig, CustomConfig
from qa.data.answers import placed
from qa.data.convert import read_part
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.data.split import Split, TokenizedSplit
from qa.device import default_device
from qa.errors import UserError
from qa.evaluation import logits_of, predict, tokens_at_once
from qa.families import stored_family
from qa.files import json_bytes, new_folder, write_atomically
from qa.languages import language_code
from qa.listing import Answered, page
from qa.model_info import FORMAT_VERSION, MANIFEST, WEIGHTS, ModelInfo, is_stored_model, read_verified
from qa.models.factory import load_weights
from qa.predictions import Predictions
from qa.pretrained.fetch import is_pretrained
from qa.pretrained.reader import open_reader
from qa.rows import as_rows
from qa.runtime.answering import Answerer, Progress, Rules
from qa.runtime.confidence import Calibration
from qa.runtime.decoding import Logits
from qa.runtime.exported import is_exported
from qa.runtime.tokens import Tokenizer
from qa.runtime.windows import Tokenized, Windows
from qa.settings import validate

FEWEST_TO_CALIBRATE = 20


class Model(Answerer):
    """A stored model or a pretrained reader, ready to answer. `qa.load_model` opens one."""

    def __init__(self, folder: str | Path, allow_import: Collection[str] = ()) -> None:
        path = Path(folder).expanduser()
        if is_exported(path):
            raise UserError(f"{path} is an export, which answers through its own reader.py. Give the stored model.")
        self._name, self._stored = path.resolve().name, is_stored_model(path) or not is_pretrained(folder)
        self._folder, self._info = (path, read_verified(path)) if self._stored else open_reader(folder)
        config, device, weights = self._info.config, default_device(), self._folder / WEIGHTS
        if isinstance(config.model, CustomConfig):
            self._admit(config.model.name, path, allow_import)
        self._family = stored_family(config, self._folder)
        self._network = self._family.build()
        load_weights(self._network, weights.read_bytes(), weights)
        self._network.to(device).eval()
        self._encoding, self._at_once = self._family.encoding, tokens_at_once(config, device)
        fitted = Calibration(*self._info.calibration) if self._info.calibration else None
        self._rules = Rules(config.max_context, config.answer_limit, self._info.threshold, fitted)

    def _admit(self, factory: str, folder: Path, allowed: Collection[str]) -> None:
        module = factory.partition(":")[0]
        if not {module, factory} & set(allowed):
            raise UserError(
                f"{folder} needs the code in {module}. If you trust it, allow that with --allow-import {module} "
                f"(in Python: allow_import=[{module!r}])."
            )
        if custom.source_hash(factory) != self._info.source_hash:
            warnings.warn(f"The source of {module} has changed since {folder} was trained.", stacklevel=2)

    def _run(self, tokens: Tokenized, windows: Windows) -> Logits:
        return logits_of(self._network, self._family, tokens, windows)

    def predict(self, file: str | Path, *, columns: Mapping[str, str] | None = None) -> dict[str, str]:
        """The official `{id: text}` for a file of questions, which needs no answers.

        `columns` says which column holds what, as in `{"context": "review"}`. By default the file may have the usual
        names, or those that the model was trained with.
        """
        return {row["id"]: row["answer"] for row in self.predict_rows(file, columns=columns)}

    def predict_rows(
        self, file: str | Path, *, top_k: int = 1, columns: Mapping[str, str] | None = None, progress: bool = False
    ) -> list[dict[str, Any]]:
        """`id`, `rank`, `answer`, `start`, `end` and `confidence`, for up to `top_k` candidates of each question."""
        reading = Reading(self._settings(columns).columns, remembered=not columns, labelled=False)
        examples = read_examples(Path(file), reading)
        with _shown(progress) as advance:
            replies = self._replies([([each.context], each.question) for each in examples], top_k, advance)
        return as_rows([each.id for each in examples], replies)

    def evaluate(
        self,
        file: str | Path,
        *,
        split: str | None = None,
        language: str | None = None,
        columns: Mapping[str, str] | None = None,
        listing: str | Path | None = None,
        progress: bool = False,
    ) -> dict[str, float]:
        """The official keys, with the stored threshold applied, and `nll`, `avna`, `abstain_rate` and `span_f1`.

        `f1_low` and `f1_high` bound a 95% interval, and so do `exact_low` and `exact_high`. `calibration_error` and the
        `sure_*` keys say how far the confidence can be trusted. `listing` names an HTML file to write, in which every
        answer can be browsed.
        With `split`, the file is divided as training divides a single file, and only `train` or `dev` is scored.
        `language` chooses the rules of scoring; by default they are those of the model's training.
        """
        from qa.intervals import score_intervals  # a served model does without SciPy

        questions, threshold = self._labelled(file, split, language, columns), self._info.threshold
        found = self._predict(questions, progress)
        scores = found.scores(threshold) | score_intervals(found.matches(threshold), questions.passage_of)
        if listing:
            summary = "F1 is {f1:.1f} (95% interval {f1_low:.1f} to {f1_high:.1f}), on {total:,} questions".format(
                **scores
            )
            html = page(Answered(self._name, found, threshold), questions, f"{summary} of {Path(file).name}.")
            write_atomically(Path(listing), html)
        return scores | calibration.scores(found, threshold, self._rules.calibration)

    def calibrate(
        self,
        file: str | Path,
        *,
        output: str | Path | None = None,
        split: str | None = None,
        language: str | None = None,
        columns: Mapping[str, str] | None = None,
        progress: bool = False,
    ) -> None:
        """Fit the confidence to a file's questions, and store it: in a copy at `output`, or else in the model's folder.

        No answer changes. The other arguments are as for `evaluate`.
        """
        if not self._stored and not output:
            raise UserError(f"{self._name} is not a stored model. Give --output, a folder to store it in.")
        questions = self._labelled(file, split, language, columns)
        if len(questions) < FEWEST_TO_CALIBRATE:
            raise UserError(
                f"Calibrating needs {FEWEST_TO_CALIBRATE} questions or more, and {file} gives {len(questions)}."
            )
        names = self._info.files if self._stored else [*self._info.config.model.assets, WEIGHTS]
        with new_folder(Path(output).expanduser()) if output else nullcontext(self._folder) as folder:
            fitted = calibration.fit(self._predict(questions, progress))
            files = {name: (self._folder / name).read_bytes() for name in names}
            for name, data in files.items() if output else ():
                write_atomically(folder / name, data)
            checksums = {name: checksum(data) for name, data in files.items()}
            changes = {"format_version": FORMAT_VERSION, "calibration": fitted, "checksums": checksums}
            self._info = validate(ModelInfo, self._info.model_dump() | changes)
            write_atomically(folder / MANIFEST, json_bytes(self._info.model_dump()))
        self._rules = self._rules._replace(calibration=fitted)

    def _settings(self, columns: Mapping[str, str] | None) -> CorpusConfig:
        stored = self._info.config.corpus
        return (
            stored.model_copy(update={"columns": validate(ColumnsConfig, columns, "corpus.columns.")})
            if columns
            else stored
        )

    def _labelled(
        self, file: str | Path, split: str | None, language: str | None, columns: Mapping[str, str] | None
    ) -> Split:
        examples = read_part(Path(file), self._settings(columns), split, remembered=not columns)
        scoring = language_code(language) if language else self._info.scoring
        tokenizer = Tokenizer(self._info.config.corpus.language)
        return TokenizedSplit(list(map(placed, examples)), tokenizer, scoring).encode(self._family.vocabulary)

    def _predict(self, questions: Split, progress: bool) -> Predictions:
        with _shown(progress) as advance:
            return predict(self._network, self._family, questions, progress=advance)


@contextmanager
def _shown(progress: bool) -> Iterator[Progress]:
    """A bar on stderr, for work that lasts. A log gets it less often than a terminal does."""
    if not progress:
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(unit=" windows", delay=2, mininterval=0.2 if sys.stderr.isatty() else 5, maxinterval=60) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done)

        yield advance
