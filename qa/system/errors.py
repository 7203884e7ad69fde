"""The exceptions that commands show as one message, without a traceback, and what a user probably meant."""

import difflib
import importlib.util
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from qa.runtime.errors import UserError as UserError

SIMILAR = 0.72  # below this, as between `data` and `eta`, a likeness is an accident

# The names that Ray Tune, Optuna and Hugging Face have for our settings.
_ELSEWHERE = {
    "model.width": "hidden_size hidden_dim hidden d_model dim embed_dim n_embd",
    "model.heads": "num_attention_heads num_heads n_heads nhead n_head attention_heads",
    "model.blocks": "num_hidden_layers num_layers n_layers n_layer num_blocks n_blocks depth",
    "model.layers": "num_hidden_layers num_layers n_layers n_layer depth",
    "model.dropout": "hidden_dropout_prob attention_probs_dropout_prob dropout_rate drop_prob",
    "model.layer_dropout": "layerdrop encoder_layerdrop stochastic_depth drop_path",
    "optimizer.name": "optim optimiser",
    "optimizer.lr": "learning_rate",
    "optimizer.beta1": "adam_beta1",
    "optimizer.beta2": "adam_beta2",
    "optimizer.eps": "adam_epsilon epsilon",
    "optimizer.clip": "max_grad_norm gradient_clip_val grad_clip",
    "optimizer.warmup": "warmup_steps warmup_ratio num_warmup_steps",
    "optimizer.schedule": "lr_scheduler_type lr_scheduler lr_schedule",
    "batch_size": "per_device_train_batch_size train_batch_size batch bs",
    "accumulation": "gradient_accumulation_steps accumulate_grad_batches",
    "epochs": "num_train_epochs num_epochs max_epochs n_epochs",
    "budget": "max_steps steps max_t max_resource",
    "max_context": "max_seq_length max_length",
    "max_answer": "max_answer_length",
    "precision": "fp16 bf16 amp",
    "compile": "torch_compile",
    "seed": "random_seed random_state",
    "trials": "num_samples n_trials num_trials max_trials",
    "random_trials": "n_startup_trials n_initial_points",
    "eta": "reduction_factor",
    "rungs": "grace_period min_resource",
    "plan": "scheduler pruner search_alg sampler",
    "objective": "metric mode direction directions",
    "space": "param_space search_space hp_space config parameters",
    "eval_every": "eval_steps",
    "time_budget": "timeout time_budget_s",
    "max_concurrent": "max_concurrent_trials n_jobs",
    "gpus_per_trial": "resources_per_trial num_gpus gpus gpu",
    "cpus_per_trial": "num_cpus cpus cpu",
    "data": "dataset dataset_name train_file validation_file data_dir",
    "vectors": "embeddings word_vectors glove",
}
_UNITS = dict.fromkeys(["budget", "optimizer.warmup", "eval_every"], " It counts examples.") | {
    "accumulation": " It splits batch_size, which is the whole batch."
}
_FLAGS = {
    "--data": f"data {_ELSEWHERE['data']}",
    "--vectors": f"vectors {_ELSEWHERE['vectors']}",
    "--output": "output output_dir storage_path local_dir",
}


class ModelError(RuntimeError):
    """A model broke its contract while it ran. Commands print the message and exit with 1."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Puts a file's name or a line's number before the message of a `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from error


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """An error that offers the name that was probably meant, or else the choices."""
    hint = _setting_meant if kind == "setting" else _name_meant
    return UserError(f"Unknown {kind} {name!r}. {hint(name, list(known))}")


def require_extra(what: str, extra: str, *packages: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        raise UserError(f"{what} needs more packages. In qa-tuner's folder, run: pip install '.[{extra}]'")


def summary_of(error: BaseException) -> str:
    """Its type and its first line."""
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"[:300]


def nearest(name: str, known: Collection[str]) -> str | None:
    """A name that differs by a slip of the fingers."""
    swapped = [each for each in sorted(known) if sorted(each) == sorted(name)]
    return next(iter(swapped or difflib.get_close_matches(name, sorted(known), n=1, cutoff=SIMILAR)), None)


def _name_meant(name: str, known: Collection[str]) -> str:
    found = nearest(name, known)
    return f"Did you mean {found!r}?" if found else f"Choose from: {', '.join(sorted(known))}."


def _setting_meant(name: str, known: Collection[str]) -> str:
    """Only the last parts of dotted names are compared, since all in one group begin alike."""
    group, _, last = name.rpartition(".")
    siblings = sorted(each for each in known if each.rpartition(".")[0] == group)
    by_last = {each.rpartition(".")[2]: each for each in [*sorted(known), *siblings]}
    ours = [each for each, theirs in _ELSEWHERE.items() if each in known and last in theirs.split()]
    if found := by_last.get(last) or next(iter(ours), None):
        return f"Did you mean {found!r}?" + (_UNITS.get(found, "") if found in ours else "")
    if flag := next((flag for flag, theirs in _FLAGS.items() if last in theirs.split()), None):
        return f"Give it on the command line, with {flag}."
    if close := nearest(last, by_last):
        return f"Did you mean {by_last[close]!r}?"
    return f"Choose from: {', '.join(siblings or sorted(known))}."
