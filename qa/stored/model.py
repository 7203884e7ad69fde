"""A MODEL: a folder with weights, settings, tokeniser, threshold and calibration, usable alone."""

import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from qa.config import custom, model_info
from qa.config.model_info import MANIFEST, TRAINED_ON, WEIGHTS, is_stored_model, read_verified
from qa.config.schema import ColumnsConfig, CorpusConfig
from qa.config.settings import validate
from qa.data.answers import placed
from qa.data.example import Example
from qa.data.partition import read_part
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.data.split import Split, TokenizedSplit
from qa.families import stored_family
from qa.families.evaluation import NetworkReader, predict
from qa.models.factory import load_weights
from qa.pretrained.fetch import is_pretrained
from qa.pretrained.start import open_reader
from qa.runtime.answering import Progress, Rules
from qa.runtime.confidence import Calibration
from qa.runtime.exported import is_exported
from qa.runtime.tokens import Tokenizer
from qa.runtime.windows import Tokenized
from qa.scoring import calibration, metrics
from qa.scoring.languages import language_code
from qa.scoring.predictions import Predictions
from qa.stored import trained_on
from qa.stored.listing import Answered, page
from qa.stored.rows import as_official, file_rows
from qa.system.device import default_device
from qa.system.errors import UserError
from qa.system.files import checksum, json_bytes, write_atomically
from qa.system.outputs import Output


class Model(NetworkReader):
    """A stored model or a pretrained reader, ready to answer. `qa.load_model` opens one."""

    def __init__(self, folder: str | Path, allow_import: Collection[str] = ()) -> None:
        path = Path(folder).expanduser()
        if is_exported(path):
            raise UserError(f"{path} is an export. Give the model that it came from.")
        self._name, self._stored = path.resolve().name, is_stored_model(path) or not is_pretrained(folder)
        self._folder, self._info = (path, read_verified(path)) if self._stored else open_reader(folder)
        config, weights = self._info.config, self._folder / WEIGHTS
        if factories := config.model.factories.values():
            self._admit(factories, path, allow_import)
        family = stored_family(config, self._folder)
        load_weights(network := family.build(), weights.read_bytes(), weights)
        super().__init__(network.to(default_device()), family)
        fitted = Calibration(*self._info.calibration) if self._info.calibration else None
        self._rules = self._rules._replace(threshold=self._info.threshold, calibration=fitted)
        self._corpus, self._scoring, self._earlier_data = config.corpus, self._info.scoring, self._info.earlier_data

    @cached_property
    def _trained_on(self) -> np.ndarray | None:
        return trained_on.of_model(self._folder) if self._stored else None

    def _admit(self, factories: Collection[str], folder: Path, allowed: Collection[str]) -> None:
        modules = sorted({factory.partition(":")[0] for factory in factories})
        named = " and ".join(modules)
        if not all({factory.partition(":")[0], factory} & set(allowed) for factory in factories):
            flags = " ".join(f"--allow-import {module}" for module in modules)
            raise UserError(
                f"{folder} needs the code in {named}. If you trust it, allow that with {flags} "
                f"(in Python: allow_import={modules})."
            )
        if custom.source_hash(*factories) != self._info.source_hash:
            warnings.warn(f"The source of {named} has changed since {folder} was trained.", stacklevel=2)

    def _encode(self, questions: TokenizedSplit) -> tuple[Split, Tokenized]:
        split = questions.encode(self._family.vocabulary)
        return split, self._family.prepare(split)

    def predict(self, file: str | Path, *, columns: Mapping[str, str] | None = None) -> dict[str, str]:
        """The official `{id: text}` for a file of questions, which needs no answers.

        `columns` says which column holds what, as in `{"context": "review"}`. By default the file may have the usual
        names, or those that the model was trained with.
        """
        return as_official(self.predict_rows(file, columns=columns))

    def predict_rows(
        self, file: str | Path, *, top_k: int = 1, columns: Mapping[str, str] | None = None, progress: bool = False
    ) -> list[dict[str, Any]]:
        """`id`, `rank`, `answer`, `start`, `end`, `confidence` and `question`, for up to `top_k` candidates of each."""
        reading = Reading(self._settings(columns).columns, remembered=not columns, labelled=False)
        examples = read_examples(Path(file), reading)
        pairs = [([each.context], each.question) for each in examples]
        with _shown(progress) as advance:
            return file_rows(examples, self._replies(pairs, top_k, advance))

    def evaluate(
        self,
        file: str | Path,
        *,
        split: str | None = None,
        language: str | None = None,
        columns: Mapping[str, str] | None = None,
        listing: str | Path | None = None,
        progress: bool = False,
        overwrite: bool = False,
    ) -> dict[str, float]:
        """The official keys, with the stored threshold applied, and `nll`, `avna`, `abstain_rate` and `span_f1`.

        Questions that the model was trained on are not scored, and `left_out` counts them. `always_abstain_f1` is the
        score of never answering. `f1_low` and `f1_high` bound a 95% interval, and so do `exact_low` and `exact_high`.
        `calibration_error` and the `sure_*` keys say how far the confidence can be trusted. `listing` names an HTML
        file to write, in which every answer can be browsed.
        With `split`, the file is divided as training divides a single file, and only `train` or `dev` is scored.
        `train` asks for the score on training questions, so it leaves none out.
        `language` chooses the rules of scoring; by default they are those of the model's training.
        """
        from qa.scoring.intervals import score_intervals  # a served model does without SciPy

        html = Output("evaluate --listing", listing, overwrite, [file]) if listing else None
        examples = self._labelled(file, split, columns)
        unseen = examples if split == "train" else self._unseen(examples, file, 1)
        (questions, found), threshold = self._predict(unseen, language, progress), self._rules.threshold
        scores = found.scores(threshold) | score_intervals(found.matches(threshold), questions.passage_of)
        if html:
            summary = "F1 is {f1:.1f} (95% interval {f1_low:.1f} to {f1_high:.1f}), on {total:,} questions of {name}."
            answered = Answered(self._name, found, threshold)
            html.write(page([answered], questions, summary.format(**scores, name=Path(file).name)))
        scores["always_abstain_f1"] = metrics.abstain_floor(found.gold, found.scoring)
        scores["left_out"] = len(examples) - len(unseen)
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
        threshold: bool = False,
        overwrite: bool = False,
    ) -> dict[str, float]:
        """Fit the confidence to a file's questions, and store it: in a copy at `output`, or else in the model's folder.

        No answer changes, unless `threshold` asks to refit the no-answer threshold too. The other arguments are as for
        `evaluate`. Returns `total`, `left_out`, `always_abstain_f1`, and `f1_before` and `f1` on those questions.
        """
        if not self._stored and not output:
            raise UserError(f"{self._name} is not a stored model. Give --output, a folder to store it in.")
        copy = Output("calibrate --output", output, overwrite, [self._folder], folder=True) if output else None
        examples = self._labelled(file, split, columns)
        _, found = self._predict(self._unseen(examples, file, calibration.FEWEST), language, progress)
        before = self._rules
        rules = before._replace(calibration=calibration.fit(found))
        if threshold:
            rules = rules._replace(threshold=None if all(found.gold) else found.fit_threshold())
        self._store(rules, copy)
        return {
            "total": len(found.ids),
            "left_out": len(examples) - len(found.ids),
            "always_abstain_f1": metrics.abstain_floor(found.gold, found.scoring),
            "f1_before": found.scores(before.threshold)["f1"],
            "f1": found.scores(rules.threshold)["f1"],
        }

    def _store(self, rules: Rules, copy: Output | None) -> None:
        names = self._info.checksums if self._stored else [*self._info.config.model.assets, WEIGHTS]
        files = {name: (self._folder / name).read_bytes() for name in names}
        changes: dict[str, Any] = {"calibration": rules.calibration, "threshold": rules.threshold}
        if copy and self._trained_on is not None:
            files[TRAINED_ON] = trained_on.to_bytes(self._trained_on)
        checksums = {name: checksum(data) for name, data in files.items()}
        changes |= {"format_version": model_info.FORMAT_VERSION, "checksums": checksums}
        info = validate(model_info.ModelInfo, self._info.model_dump() | changes)
        if copy:
            with copy.filled() as folder:
                for name, data in (files | {MANIFEST: json_bytes(info.model_dump())}).items():
                    write_atomically(folder / name, data)
        else:
            write_atomically(self._folder / MANIFEST, json_bytes(info.model_dump()))
        self._rules = rules

    def _settings(self, columns: Mapping[str, str] | None) -> CorpusConfig:
        named = {"columns": validate(ColumnsConfig, columns, "corpus.columns.")} if columns else {}
        return self._corpus.model_copy(update=named)

    def _labelled(self, file: str | Path, split: str | None, columns: Mapping[str, str] | None) -> list[Example]:
        if self._trained_on is None and not split and Path(file).name == self._earlier_data:
            raise UserError(
                f"{self._name} was trained on a file named {self._earlier_data}, and does not record on which of its "
                "questions. Add --split dev, or give other questions under another name."
            )
        earlier = self._earlier_data is not None
        return read_part(Path(file), self._settings(columns), split, remembered=not columns, earlier=earlier)

    def _unseen(self, examples: list[Example], file: str | Path, fewest: int) -> list[Example]:
        asked = trained_on.fingerprints((each.context, each.question) for each in examples)
        seen = np.isin(asked, trained_on.NONE if self._trained_on is None else self._trained_on)
        if seen.all():
            raise UserError(f"{self._name} was trained on all {len(seen):,} of these questions of {file}. Give others.")
        if (left := len(seen) - seen.sum()) < fewest:
            raise UserError(
                f"This needs {fewest} questions or more that {self._name} was not trained on, and {file} gives {left}."
            )
        return list(compress(examples, ~seen))

    def _predict(self, examples: list[Example], language: str | None, progress: bool) -> tuple[Split, Predictions]:
        scoring, tokenizer = language_code(language or self._scoring), Tokenizer(self._corpus.language)
        split, tokens = self._encode(TokenizedSplit(list(map(placed, examples)), tokenizer, scoring))
        with _shown(progress) as advance:
            return split, predict(self, split, tokens, None, advance)


@contextmanager
def _shown(progress: bool) -> Iterator[Progress]:
    """A bar on stderr, for work that lasts. A log gets it less often than a terminal does."""
    interval = 0.2 if sys.stderr.isatty() else 5
    with tqdm(unit=" windows", delay=2, mininterval=interval, maxinterval=60, disable=not progress) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done)

        yield advance
