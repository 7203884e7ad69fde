"""The leaderboard, a grid's means and the front, as tables that the terminal, the report and MLflow share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from qa.scoring import metrics, names
from tuner.evidence import effects, ranking
from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.decision import decide
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.views import reasons, tuning
from tuner.views.describe import name_of
from tuner.views.table import Table, alone_cells, cost_cells, interval_cells, spread

MAX_ROWS = 40
ALONE = ("train/s alone", "infer/s alone")
_TAKEN = {"trial", "outcome", "examples", "note", "from", "runs", "floor", "name", "why"}  # by the tables' own columns


def setting_columns(state: SearchState) -> dict[str, str]:
    """A heading for each searched or tuned setting: its last part, where that is unambiguous."""
    keys = [*state.spec.varied, *state.spec.tune]
    uses = Counter(map(labels.short, keys))
    return {name: short if uses[short := labels.short(name)] == 1 and short not in _TAKEN else name for name in keys}


def tuned_columns(state: SearchState) -> list[str]:
    return [heading for name, heading in setting_columns(state).items() if name in state.spec.tune]


def identity_cells(state: SearchState, trial: Trial, at_best: bool = False) -> dict[str, str]:
    """With the run's own tuned values, or else with the best ones of its configuration."""
    searched = state.searched(trial) | (values_of(best_values(state, trial)) if at_best else {})
    cells = {
        heading: labels.value(searched[name]) for name, heading in setting_columns(state).items() if name in searched
    }
    return {"trial": name_of(state, trial)} | cells


def result_cells(state: SearchState, trial: Trial, stop: int) -> dict[str, str]:
    measured = state.measured(trial, stop)
    return names.cells(measured) | cost_cells(state.spec.objective, measured)


def speed_cells(trial: Trial) -> dict[str, str]:
    return {names.SPEED: f"{trial.speed:,.0f}"} if trial.speed else {}


def ordered(state: SearchState, trials: Iterable[Trial] | None = None) -> list[Trial]:
    """Those that finished are in the decision's order. The others follow, furthest first, and then best first."""
    places = {run.id: place for place, each in enumerate(decide(state).standings.ranked) for run in each.runs}

    def key(trial: Trial) -> tuple:
        if trial.id in places:
            return 0, places[trial.id], trial.id
        return (
            (1, -trial.latest.stop, ranking.quality(state, trial.latest), trial.id) if trial.latest else (2, trial.id)
        )

    return sorted(state.trials if trials is None else trials, key=key)


def _estimates(candidate: Candidate) -> dict[str, str]:
    found = {names.ESTIMATED_F1: candidate.f1, names.ESTIMATED_NLL: candidate.nll}
    return {name: format(each.mean, names.form(name)) for name, each in found.items() if each}


def sorted_by(state: SearchState) -> str:
    """The column that orders the trials that finished."""
    return names.ESTIMATED_NLL if decide(state).criterion == "nll" else names.ESTIMATED_F1


def rows_of(state: SearchState, trials: Iterable[Trial], live: bool) -> dict[int, dict[str, str]]:
    """All that the views say of these runs, by id and in order. Each view takes the columns that it has room for."""
    decision, why, rows = decide(state), reasons.of_trials(state), {}
    estimates = {run.id: _estimates(each) for each in decision.standings.ranked for run in each.runs}
    for trial in ordered(state, trials):
        row = identity_cells(state, trial) | {"outcome": state.outcome(trial, live), "seed": str(trial.config.seed)}
        row |= {"from": "" if state.spec.grid else trial.proposed_by, "why": why.get(trial.id, "")}
        row |= estimates.get(trial.id, {}) if trial.phase == "search" else {}
        if result := trial.latest:
            row |= result_cells(state, trial, result.stop) | speed_cells(trial)
            row["examples"] = f"{result.stop * trial.config.train:,}"
            row["floor"] = f"{state.record.questions[result.questions].floor:.1f}"
            row[names.SHARED_SPEED] = f"{result.metrics[metrics.TRAIN_SPEED]:,.0f}" if trial.config.train else ""
            notes = {"abstains": ranking.only_abstains(result)}
            notes["not trained"] = not trial.config.train
            notes["the choice"] = trial is decision.trial and decision.choice is not decision.standings.ranked[0]
            row["note"] = ", ".join(note for note, holds in notes.items() if holds)
        rows[trial.id] = row
    return rows


def leaderboard_columns(state: SearchState) -> list[str]:
    """The speed that cannot be compared is shown only if some trial lacks the one that can."""
    lacking = any(trial.results and trial.config.train and not trial.speed for trial in state.trials)
    identity = ["trial", *setting_columns(state).values(), *(["seed"] if state.spec.grid else []), "outcome"]
    scores = [name for name in names.JUDGED if name != names.SPAN_F1 or not ranking.share_tokeniser(state.trials)]
    costs = [state.spec.objective.cost.unit, names.SPEED, *([names.SHARED_SPEED] if lacking else [])]
    return [*identity, "examples", sorted_by(state), *scores, *costs, "why", "note"]


def legend(state: SearchState) -> list[str]:
    """How to read the leaderboard."""
    spec, (whole, sample) = state.spec, (state.record.questions[name] for name in ("selection", "sample"))
    estimate = "the mean over a configuration's seeds" if spec.grid else "what all runs together say of their settings"
    estimate += ", at the best tuned values" if spec.tune and not spec.grid else ""
    lines = [
        f"Finished trials are in the order of their {sorted_by(state)}, which is {estimate}.",
        f"The other scores are each run's own, on {whole.count:,} dev questions, with a floor of {whole.floor:.1f} F1.",
    ]
    if state.record.has_sample and any(each.latest and each.latest.questions == "sample" for each in state.trials):
        lines.append(
            f"Up to {spec.sampled_until:,} examples they are on a sample of {sample.count:,}, with a floor of "
            f"{sample.floor:.1f}."
        )
    if any(each.latest and each.latest.stop < spec.budget for each in state.trials):
        lines.append("Unfinished trials follow by how far they got, then by F1 if it clears the floor, or else by NLL.")
    return lines


def leaderboard(state: SearchState, live: bool) -> Table:
    return Table.of([*rows_of(state, ordered(state)[:MAX_ROWS], live).values()], leaderboard_columns(state))


def by_value(runs: Iterable[Trial]) -> list[Trial]:
    """Configuration by configuration, from the lowest tuned values to the highest."""
    groups = defaultdict(list)
    for run in runs:
        groups[tuning.configuration(run), run.phase].append(run)
    return [run for group in groups.values() for run in sorted(group, key=lambda run: [*run.tuned.values()])]


def means(state: SearchState) -> Table:
    """A grid's ablation table."""
    rows = []
    for trials in ranking.groups(state):
        results = [trial.results[state.spec.budget].metrics for trial in trials]
        row = identity_cells(state, trials[0]) | {"name": trials[0].reference or "", "seeds": str(len(trials))}
        for name, key in names.KEYS.items():
            if all(key in each for each in results):
                row[name] = spread([each[key] for each in results], names.form(name))
        row |= cost_cells(state.spec.objective, state.measured(trials[0])) | alone_cells(trials[0].alone)
        rows.append(row | {"parameters": f"{results[0][metrics.PARAMETERS]:,.0f}"})
    scores = [*names.JUDGED, names.UNFITTED_F1]
    costs = dict.fromkeys([state.spec.objective.cost.unit, "parameters"])
    return Table.of(rows, ["name", *setting_columns(state).values(), "seeds", *scores, *costs, *ALONE])


def variants(state: SearchState) -> Table:
    """What each named variant of a grid changes, in the columns of a confirmation's differences."""
    headings = {key: name for name, key in names.JUDGED.items()}
    rows = [
        {"name": variant.name, "against": variant.against, "metric": headings[metric]}
        | interval_cells(change, headings[metric])
        for variant in effects.variants(state)
        for metric, change in variant.changes.items()
    ]
    return Table.of(rows)


def front_members(state: SearchState) -> list[Candidate]:
    """The front, best first, and then the references."""
    standings = decide(state).front_standings
    return list(dict.fromkeys([*standings.front(), *(each for each in standings.ranked if each.trial.reference)]))


def _range(found: Interval) -> str:
    return f"{found.low:.1f} to {found.high:.1f}" if math.isfinite(found.high) else ""


def front(state: SearchState) -> Table:
    cost, on_front = state.spec.objective.cost, decide(state).front
    rows = [
        identity_cells(state, each.trial, at_best=True)
        | {"trial": each.trial.name, "runs": str(len(each.runs))}
        | ({} if state.spec.space else {"on the front": "yes" if each.trial in on_front else "no"})
        | _estimates(each)
        | {"95% interval": _range(each.f1.as_score)}
        | {names.ABSTAINS: f"{each.abstain_rate:.0f}", cost.unit: cost.number(each.cost)}
        | speed_cells(each.trial)
        | alone_cells(each.trial.alone)
        for each in front_members(state)
    ]
    scores = ["on the front", "runs", names.ESTIMATED_F1, "95% interval", names.ABSTAINS, names.ESTIMATED_NLL]
    return Table.of(rows, ["trial", *setting_columns(state).values(), *scores, cost.unit, names.SPEED, ALONE[1], "on"])
