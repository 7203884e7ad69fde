"""`qa train`: one model, trained to its budget in a folder that a repeated command resumes."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from torch import Tensor

from qa.config import model_info
from qa.config.model_info import FINGERPRINT, RECORD, REVISION, START, WEIGHTS, RunRecord, read_record
from qa.config.schema import TrainConfig
from qa.config.settings import refuse_changes
from qa.data.corpus import Corpus
from qa.data.partition import sample_of
from qa.pretrained.start import assets_of, check_vocabulary, revision_in, start_folder
from qa.scoring import calibration, metrics, names
from qa.scoring.intervals import score_intervals
from qa.scoring.predictions import Predictions, cross_fit
from qa.stored import trained_on
from qa.stored.model_files import model_files
from qa.system.device import default_device, describe, peak_memory_mb
from qa.system.errors import UserError
from qa.system.files import file_checksum, json_bytes, replacing, write_atomically
from qa.training import checkpoint
from qa.training.folds import trainer_for
from qa.training.loop import TrainingLoop
from qa.training.trainer import DivergedError, Stretch, Trainer

CHECKPOINT, BEFORE_DECAY, LOCK = "checkpoint.safetensors", "before-decay.safetensors", ".lock"
ELSEWHERE = "Choose another --output, or add --overwrite to start again there."
REFIT = "To let it, run `qa calibrate MODEL FILE --threshold` on a file that has unanswerable questions."
CHECKPOINT_SECONDS = 30
WEIGHTS_PER_SECOND = 200_000  # of training between checkpoints, so that storing them takes a small share of the time
CURVE_POINTS, CURVE_QUESTIONS = 8, 1000


def train(
    config: TrainConfig, corpus: Corpus, output: Path, say: Callable[[str], None], overwrite: bool = False
) -> dict[str, float]:
    """Returns the metrics on all of dev, without the fitted threshold. With `overwrite`, it resumes nothing."""
    record = None if overwrite else read_record(output)
    is_empty = output.is_dir() and all(path.name.startswith(".") for path in output.iterdir())
    if output.exists() and not (record or overwrite or is_empty):
        raise UserError(f"{output} exists and is not a training run: it has no {RECORD}. {ELSEWHERE}")
    config = model_info.as_begun(config, record)
    start = start_folder(config, record.sources.get(REVISION) if record else None)
    if start and start.resolve() == output.resolve():
        raise UserError(f"{output} is the model that this run starts from. Choose another --output.")
    assets = assets_of(config, start)
    if config.start_from and config.model.reads_vectors:
        check_vocabulary(config.start_from, corpus.folder, corpus.info.vectors)
    sources = {"data": corpus.info.data, "vectors": corpus.info.vectors, FINGERPRINT: corpus.info.fingerprint}
    sources |= {REVISION: revision} if (revision := revision_in(assets)) else {}
    corpus, notices = trained_on.unseen(corpus, [config])
    trainer = trainer_for(config, corpus, default_device(), assets)
    if start:
        trainer.start_from((start / WEIGHTS).read_bytes(), start / WEIGHTS)
        sources[START] = file_checksum(start / WEIGHTS)
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another command is training in {output}.") from None
    with lock:
        if overwrite:
            (output / RECORD).unlink(missing_ok=True)
            (output / BEFORE_DECAY).unlink(missing_ok=True)
            write_atomically(output / CHECKPOINT, checkpoint.to_bytes(trainer.state_dict()))
        _restore(trainer, config, sources, output, say)
        if record and (scores := _finished(trainer, output)):
            say(f"The model in {output} is finished, and stays as it is. On dev it scored {_summary(scores)}.")
            return scores
        for line in [*notices, *_opening(trainer)]:
            say(line)
        if config.train:
            if why := trainer.try_graphs():
                say(why)
            run = _Run(trainer, output, say)
            interval = max(trainer.budget // CURVE_POINTS, 8 * CURVE_QUESTIONS)
            points = range(interval, trainer.budget - interval // 2, interval)
            run.run([*(point for point in points if point > trainer.examples), trainer.budget])
            run.save_progress()
        return _finish(trainer, output, say)


def _opening(trainer: Trainer) -> Iterator[str]:
    config, corpus = trainer.config, trainer.corpus
    if not config.train:
        yield f"Scoring {config.model.name} on {describe(trainer.device)}, without training it."
        return
    yield f"Training {config.model.name} on {describe(trainer.device)} for {trainer.budget:,} examples."
    if left_out := len(corpus.train) - len(set(trainer.order.windows.question.tolist())):
        why = "" if config.windows else f", or it has over {config.max_context} tokens (--set windows=true keeps those)"
        yield f"{left_out:,} questions are left out: the answer is not in the context{why}."
    if config.name_swaps and not corpus.info.abstains:
        yield "name_swaps is ignored: every training question has an answer, so the model will always answer."
    yield from config.optimizer.warmup_warning(trainer.budget)
    if trainer.examples:
        yield f"Resuming at {trainer.examples:,} examples."


def _finished(trainer: Trainer, output: Path) -> dict[str, float] | None:
    """Its scores, if the stored model is whole and is this run's last. The user may have calibrated it since."""
    with suppress(UserError, FileNotFoundError):
        info, weights = model_info.read_verified(output), (output / WEIGHTS).read_bytes()
        tidied = not (output / CHECKPOINT).exists()  # a user may delete it once the run is finished
        if info.examples == trainer.budget and (tidied or weights == checkpoint.averaged_weights(trainer.state_dict())):
            return info.metrics
    return None


def _restore(
    trainer: Trainer, asked: TrainConfig, sources: dict[str, str], output: Path, say: Callable[[str], None]
) -> None:
    config = trainer.config.model_copy(update={"model": asked.model})
    if record := read_record(output):
        old, new = record.config.settings() | sources | record.sources, config.settings() | sources
        before = trainer.budget_of(record.config)
        decays = config.ending_begins(before) < before
        lengths = [] if decays and trainer.budget < before else ["budget", "epochs"]
        old |= {name: new[name] for name in ["accumulation", "lanes", "compile", *lengths]}
        refuse_changes(f"The run in {output}", old, new, ELSEWHERE)
        if decays and trainer.budget > before and (output / CHECKPOINT).is_file():
            _go_back_before_decay(output, config, before, say)
    if (output / CHECKPOINT).is_file():
        trainer.load_state_dict(_read_state(output / CHECKPOINT))
    if trainer.examples > trainer.budget:
        raise UserError(f"{output} has seen {trainer.examples:,} examples, more than the budget of {trainer.budget:,}.")
    write_atomically(output / RECORD, json_bytes(RunRecord(config=config, sources=sources).model_dump()))


def _read_state(file: Path) -> dict[str, Tensor]:
    try:
        return checkpoint.from_bytes(file.read_bytes())
    except checkpoint.DamagedCheckpointError as error:
        raise UserError(f"{file} is damaged: {error}. Delete it to start again.") from error


def _go_back_before_decay(output: Path, config: TrainConfig, budget: int, say: Callable[[str], None]) -> None:
    """The rate fell or the crops ended late in the old `budget`, so those steps are no part of a longer run."""
    seen, decay = checkpoint.examples_of(_read_state(output / CHECKPOINT)), config.ending_begins(budget)
    if seen <= decay:
        return
    if (output / BEFORE_DECAY).is_file():
        again = seen - checkpoint.examples_of(_read_state(output / BEFORE_DECAY))
        ending = "crops ended" if config.optimizer.schedule == "constant" else "learning rate began to fall"
        say(f"The run goes on from before its {ending}, so {again:,} examples are trained again.")
        write_atomically(output / CHECKPOINT, (output / BEFORE_DECAY).read_bytes())
        return
    cause = f"{BEFORE_DECAY} is missing" if decay else f"A {config.optimizer.schedule} schedule cannot be extended"
    say(f"{cause}, so all {seen:,} examples are trained again. Any model in {output} stays until the new one is done.")
    (output / CHECKPOINT).unlink()


class _Run(TrainingLoop):
    """It saves after every stretch, or a large model less often, and scores a sample of dev along the way."""

    def __init__(self, trainer: Trainer, output: Path, say: Callable[[str], None]) -> None:
        seconds = sum(each.numel() for each in trainer.model.parameters()) / WEIGHTS_PER_SECOND
        super().__init__(trainer, CHECKPOINT_SECONDS, checkpoint_seconds=seconds if seconds > CHECKPOINT_SECONDS else 0)
        self.output, self.say = output, say

    def store(self, data: bytes) -> None:
        write_atomically(self.output / CHECKPOINT, data)

    def save_before_decay(self) -> None:
        write_atomically(self.output / BEFORE_DECAY, checkpoint.to_bytes(self.trainer.state_dict()))
        super().save_before_decay()

    def trained(self, stretch: Stretch) -> None:
        trainer, speed = self.trainer, stretch.examples / stretch.seconds
        read = trainer.tokens_between(trainer.examples - stretch.examples, trainer.examples)
        unread = trainer.tokens_between(trainer.examples, trainer.budget)
        left = timedelta(seconds=round(stretch.seconds * unread / read))
        self.say(f"{trainer.examples:>10,} examples  loss {trainer.loss:.2f}  {speed:,.0f} examples/s  {left} left")

    def evaluate(self, stop: int) -> None:
        if stop < self.trainer.budget:  # the finished model is scored on all of dev instead
            corpus = self.trainer.corpus
            sample = sample_of(corpus.dev, range(len(corpus.dev)), CURVE_QUESTIONS)
            scores = self.trainer.predict(corpus.dev, sample).dev_metrics(corpus.info.abstains)
            self.say(f"{'':>10} {len(sample):,} dev questions: {_summary(scores)}")


def _finish(trainer: Trainer, output: Path, say: Callable[[str], None]) -> dict[str, float]:
    corpus, began = trainer.corpus, time.perf_counter()
    say(f"Scoring all {len(corpus.dev):,} dev questions.")
    found = trainer.predict(corpus.dev)
    if not found.finite:
        raise DivergedError("The model's output is not finite.")
    scores = found.dev_metrics(corpus.info.abstains) | {
        metrics.EVAL_SPEED: len(corpus.dev) / (time.perf_counter() - began),
        metrics.PEAK_MEMORY: peak_memory_mb(trainer.device),
    }
    threshold, weights = found.fit_threshold(), checkpoint.averaged_weights(trainer.state_dict())
    confidence, (inherited, _) = calibration.fit(found), trained_on.of_starts([trainer.config])
    files = model_files(corpus, trainer.family, weights, trainer.examples, threshold, confidence, scores, inherited)
    with replacing(output) as folder:
        for name, data in files.items():
            write_atomically(folder / name, data)
    for line in _dev_report(found, scores, corpus):
        say(line)
    if not confidence:
        say(f"Its confidence is not calibrated: that needs {calibration.FEWEST} dev questions or more.")
    if corpus.test:
        tested = trainer.predict(corpus.test).scores(threshold if corpus.info.abstains else None)
        say(
            f"All {len(corpus.test):,} test questions, as the stored model answers them: F1 {tested['f1']:.1f}  "
            f"EM {tested['exact']:.1f}. Always abstaining scores {corpus.info.splits['test'].abstain_floor:.1f}."
        )
    say(f"Peak memory {scores[metrics.PEAK_MEMORY]:,.0f} MB. The model is in {output}.")
    return scores


def _dev_report(found: Predictions, scores: dict[str, float], corpus: Corpus) -> Iterator[str]:
    def interval(matches: np.ndarray) -> str:
        return "{f1_low:.1f} to {f1_high:.1f}".format(**score_intervals(matches, corpus.dev.passage_of))

    floor = corpus.info.splits["dev"].abstain_floor
    fitted = cross_fit(found, corpus.dev.passage_of, corpus.info.abstains)
    judged = names.line(scores | fitted.metrics)
    yield f"All {len(corpus.dev):,} dev questions: {judged}. Always abstaining scores {floor:.1f}."
    intervals = f"{interval(fitted.matches)} for {names.F1}"
    if corpus.info.abstains:
        yield f"Without its no-answer threshold, as papers give them: {names.line(scores, names.UNFITTED)}"
        intervals += f", and {interval(found.matches(0.0))} for {names.UNFITTED_F1}"
    yield f"The 95% interval is {intervals}. It allows for other passages of this kind, but not for another seed."
    if not corpus.info.abstains:
        yield f"Every training question has an answer, so this model will never abstain. {REFIT}"


def _summary(scores: dict[str, float]) -> str:
    """A model has no threshold until its training ends."""
    return names.line(scores, [*names.UNFITTED, names.SPAN_F1, names.NLL])
