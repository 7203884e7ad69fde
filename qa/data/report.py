"""What `prepare` and `train` say of a corpus: what it holds, and what in it will spoil a result."""

import math

from qa.config.presets import PAPER_PRESETS
from qa.config.resolve import resolve
from qa.config.schema import TrainConfig
from qa.data.ceiling import ceiling, out_of_reach, with_answer_limit
from qa.data.corpus import Corpus
from qa.data.partition import FEW_DEV_QUESTIONS
from qa.scoring.languages import scoring_notice

FEW_TRAINING_QUESTIONS = 10_000
LOW_COVERAGE = 50  # percent of tokens
NOTABLE_LOSS = 1.0  # F1
SAMPLE = 1000  # passages and questions, to tell their language


def describe(corpus: Corpus, config: TrainConfig) -> list[str]:
    info, settled = corpus.info, with_answer_limit(config, corpus.train)
    lines = [info.headline]
    for name, split in info.splits.items():
        lines += [
            f"{name}: {split.questions:,} questions ({split.unanswerable:,} unanswerable) on {split.passages:,} "
            f"passages of {split.median_tokens:,} tokens (median; longest {split.longest_tokens:,})",
            f"  {split.repaired:,} offsets repaired, {split.guessed:,} of them guessed among several places; "
            f"{split.vector_coverage:.1f}% of tokens in the vocabulary; "
            f"always abstaining scores {split.abstain_floor:.2f} F1",
        ]
    ceilings = ", ".join(f"{ceiling(corpus, name, settled):.2f} F1 on {name}" for name in info.splits)
    chosen = " (auto, as the fast presets have it)" if config.max_answer == "auto" else ""
    lines.append(
        f"The ceiling is {ceilings}. That is the best score that a model could reach with max_answer "
        f"{settled.max_answer}{chosen} and max_context {config.max_context}."
    )
    if config.max_answer == "auto":
        lines += _paper_ceilings(corpus, settled)
    if not info.abstains:
        lines.append("Every training question has an answer, so a model trained on this will never abstain.")
    return lines + warnings(corpus, config)


def _paper_ceilings(corpus: Corpus, config: TrainConfig) -> list[str]:
    limits = sorted({resolve({"preset": name}).answer_limit for name in PAPER_PRESETS})
    scores = {limit: ceiling(corpus, "dev", config.model_copy(update={"max_answer": limit})) for limit in limits}
    if min(scores.values()) > ceiling(corpus, "dev", config) - NOTABLE_LOSS:
        return []
    listed = " and ".join(f"{score:.2f} F1 with max_answer {limit}" for limit, score in scores.items())
    return [f"The paper presets allow shorter answers. Their ceiling on dev is {listed}."]


def warnings(corpus: Corpus, config: TrainConfig) -> list[str]:
    info, lines = corpus.info, []
    train, dev = info.splits["train"], info.splits["dev"]
    if dev.questions < FEW_DEV_QUESTIONS and not info.generated:
        error = 1.96 * 50 / math.sqrt(dev.questions)  # a score from 0 to 100 has a standard deviation of at most 50
        lines.append(
            f"dev has too few questions ({dev.questions:,}) to tell models apart: by chance alone, a score on it can "
            f"be off by up to {error:.0f} F1. Aim for {FEW_DEV_QUESTIONS} or more."
        )
    if train.questions < FEW_TRAINING_QUESTIONS and not info.generated and not config.start_key:
        lines.append(
            f"train has too few questions ({train.questions:,}) to train a reader from nothing. Start from a model "
            "that was trained on more, with --set start_from=MODEL."
        )
    if config.model.reads_vectors and info.vectors != "none" and train.vector_coverage < LOW_COVERAGE:
        lines.append(
            f"The vectors {info.vectors} know only {train.vector_coverage:.0f}% of the training tokens. "
            "Give --vectors for this language, or --vectors none to learn them."
        )
    texts = corpus.dev.contexts[:SAMPLE] + corpus.dev.questions["text"][:SAMPLE].to_pylist()
    if notice := scoring_notice(texts, info.scoring, "--set corpus.language="):
        lines.append(notice)
    return info.warnings() + lines + limit_warnings(corpus, config)


def limit_warnings(corpus: Corpus, config: TrainConfig) -> list[str]:
    """Each cause, if there is any, that keeps a perfect model notably below 100 F1 on dev."""
    config, dev, lines = with_answer_limit(config, corpus.train), corpus.info.splits["dev"], []
    best, never_abstaining = ceiling(corpus, "dev", config), 0 if corpus.info.abstains else dev.unanswerable
    if dev.ceiling_f1 - 100 * never_abstaining / dev.questions - best >= NOTABLE_LOSS:
        cut_off = out_of_reach(corpus.dev, config.answer_limit, config.max_context)
        longest = int((corpus.dev.answer_last - corpus.dev.answer_first + 1)[cut_off].max())
        remedies = [f"--set max_answer={longest}"] if longest > config.answer_limit else []
        if len(out_of_reach(corpus.dev, longest, config.max_context)):
            remedies.append(f"--set max_context={3 * longest}")  # windows overlap by a third
        lines.append(
            f"dev: {len(cut_off):,} answers are too long for max_answer {config.max_answer} or max_context "
            f"{config.max_context}, so no model can score above {best:.2f} F1. To allow them all: {' '.join(remedies)}"
        )
    if never_abstaining:
        lines.append(
            f"dev: {never_abstaining:,} questions have no answer, but train has no such question to learn from, "
            f"so no model can score above {best:.2f} F1."
        )
    if (unaligned := 100 - dev.ceiling_f1 - 100 * len(dev.not_found) / dev.questions) >= 5 * NOTABLE_LOSS:
        lines.append(
            f"dev: answers that begin or end inside a token cost {unaligned:.0f} F1. Check that corpus.language "
            f"({corpus.info.settings.language}) is the language of the data."
        )
    return lines
