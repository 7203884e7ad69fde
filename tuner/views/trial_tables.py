"""The leaderboard, a grid's means and the front, as tables that the terminal, the report and MLflow share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from qa.scoring import metrics
from tuner.evidence import effects, ranking
from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.decision import decide
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.views import tuning
from tuner.views.describe import name_of
from tuner.views.table import SCORES, Table, alone_cells, cost_cells, interval_cells, score_cells, spread

MAX_ROWS = 40
ESTIMATE, ABSTAINS, SPEED, SHARED_SPEED = "estimated F1", "abstains %", "speed", "shared speed"
FITTED_F1 = "fitted F1"
JUDGED = {  # the scores that a search judges by, under their headings
    FITTED_F1: metrics.FITTED_F1,
    ABSTAINS: metrics.FITTED_ABSTAIN_RATE,
    "fitted EM": metrics.FITTED_EM,
    "span F1": metrics.SPAN_F1,
    "NLL": metrics.NLL,
}
ALONE = ("train/s alone", "infer/s alone")
_TAKEN = {"trial", "outcome", "examples", "note", "from", "runs", "floor", "name", SPEED}  # by the tables' own columns
_TAKEN |= {"data", "phase", "order", "losses"}  # by MLflow's tags


def setting_columns(state: SearchState) -> dict[str, str]:
    """A heading for each searched or tuned setting: its last part, where that is unambiguous."""
    names = [*state.spec.varied, *state.spec.tune]
    uses = Counter(map(labels.short, names))
    return {name: short if uses[short := labels.short(name)] == 1 and short not in _TAKEN else name for name in names}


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
    cells = {
        heading: format(measured[name], SCORES.get(heading, SCORES["EM"])[1])
        for heading, name in JUDGED.items()
        if name in measured
    }
    return cells | cost_cells(state.spec.objective, measured)


def speed_cells(trial: Trial) -> dict[str, str]:
    return {SPEED: f"{trial.speed:,.0f}"} if trial.speed else {}


def sort_keys(state: SearchState) -> dict[int, str]:
    """Every view's order, as text that MLflow can sort too. A stopped trial's key never changes.

    Those that finished are in the decision's order. The others follow, furthest first, and then best first.
    """
    decision, keys = decide(state), {}
    ranked = sorted(decision.standings.ranked, key=lambda each: each is not decision.choice)
    places = {run.id: place for place, each in enumerate(ranked) for run in each.runs}
    places |= {run.id: places.get(run.source, 0) for run in state.all_trials if run.source is not None}
    for trial in state.all_trials:
        if trial.id in places:
            key = f"1{places[trial.id]:06}"
        elif trial.latest:
            lack, nll = ranking.quality(state, trial.latest)
            key = f"2{state.spec.budget - trial.latest.stop:012}{(100 + lack) * 1e6:09.0f}{min(nll, 999) * 1e6:09.0f}"
        else:
            key = "3"
        keys[trial.id] = f"{key}{trial.id:07}"
    return keys


def ordered(state: SearchState, trials: Iterable[Trial] | None = None) -> list[Trial]:
    keys = sort_keys(state)
    return sorted(state.trials if trials is None else trials, key=lambda trial: keys[trial.id])


def rows_of(state: SearchState, trials: Iterable[Trial], live: bool) -> dict[int, dict[str, str]]:
    """All that the views say of these runs, by id and in order. Each view takes the columns that it has room for."""
    estimates = {each.trial.id: f"{each.f1.mean:.1f}" for each in decide(state).standings.ranked}
    rows = {}
    for trial in ordered(state, trials):
        row = identity_cells(state, trial) | {"outcome": state.outcome(trial, live), "seed": str(trial.config.seed)}
        row |= {"from": "" if state.spec.grid else trial.proposed_by, ESTIMATE: estimates.get(trial.id, "")}
        if result := trial.latest:
            row |= score_cells(result.metrics) | result_cells(state, trial, result.stop) | speed_cells(trial)
            row["examples"] = f"{result.stop * trial.config.train:,}"
            row["floor"] = f"{state.record.questions[result.questions].floor:.2f}"
            row[SHARED_SPEED] = f"{result.metrics[metrics.TRAIN_SPEED]:,.0f}" if trial.config.train else ""
            notes = {"abstains": ranking.only_abstains(result), "audited": trial.audited_from}
            notes["not trained"] = not trial.config.train
            row["note"] = ", ".join(note for note, holds in notes.items() if holds)
        rows[trial.id] = row
    return rows


def leaderboard_columns(state: SearchState) -> list[str]:
    """The speed that cannot be compared is shown only if some trial lacks the one that can."""
    lacking = any(trial.results and trial.config.train and not trial.speed for trial in state.trials)
    identity = ["trial", *setting_columns(state).values(), "seed" if state.spec.grid else "from", "outcome"]
    costs = [state.spec.objective.cost.unit, SPEED, *([SHARED_SPEED] if lacking else [])]
    return [*identity, "examples", "floor", *JUDGED, *costs, "note"]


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
        for label, (name, form) in SCORES.items():
            row[label] = spread([each[name] for each in results], form) if all(name in each for each in results) else ""
        row |= cost_cells(state.spec.objective, state.measured(trials[0])) | alone_cells(trials[0].alone)
        rows.append(row | {"parameters": f"{results[0][metrics.PARAMETERS]:,.0f}"})
    costs = dict.fromkeys([state.spec.objective.cost.unit, "parameters"])
    return Table.of(rows, ["name", *setting_columns(state).values(), "seeds", *SCORES, *costs, *ALONE])


def variants(state: SearchState) -> Table:
    """What each named variant of a grid changes, in the columns of a confirmation's differences."""
    headings = {metric: label for label, (metric, _) in SCORES.items()}
    rows = [
        {"name": variant.name, "against": variant.against, "metric": headings[metric]}
        | interval_cells(change, headings[metric])
        for variant in effects.variants(state)
        for metric, change in variant.changes.items()
    ]
    return Table(rows, list(rows[0]) if rows else [])


def front_members(state: SearchState) -> list[Candidate]:
    """The front, best first, and then the references."""
    standings = decide(state).front_standings
    return list(dict.fromkeys([*standings.front(), *(each for each in standings.ranked if each.trial.reference)]))


def front(state: SearchState) -> Table:
    """F1 is the estimate from all runs together."""
    cost, on_front = state.spec.objective.cost, decide(state).front
    rows = [
        identity_cells(state, each.trial, at_best=True)
        | {"trial": each.trial.name, "runs": str(len(each.runs))}
        | ({} if state.spec.space else {"on the front": "yes" if each.trial in on_front else "no"})
        | {ESTIMATE: f"{each.f1.mean:.1f}", ABSTAINS: f"{each.abstain_rate:.0f}"}
        | {"95% interval": f"{each.f1.low:.1f} to {each.f1.high:.1f}" if math.isfinite(each.f1.high) else ""}
        | {"NLL": f"{each.nll.mean:.3f}" if each.nll else "", cost.unit: cost.number(each.cost)}
        | speed_cells(each.trial)
        | alone_cells(each.trial.alone)
        for each in front_members(state)
    ]
    scores = ["on the front", "runs", ESTIMATE, "95% interval", ABSTAINS, "NLL"]
    return Table.of(rows, ["trial", *setting_columns(state).values(), *scores, cost.unit, SPEED, ALONE[1], "on"])
