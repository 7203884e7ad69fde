"""A forecast in words."""

from tuner import plans
from tuner.scheduling.forecast import Forecast, runs_in
from tuner.spec.search_spec import SearchSpec
from tuner.views.stages import further_runs
from tuner.views.table import duration, table

RAY_AND_MLFLOW_MB = 1000  # Ray's own processes, the driver and the mirror


def forecast_lines(spec: SearchSpec, forecast: Forecast, start_seconds: float) -> list[str]:
    trained = [each for each in forecast.tested if each.trains]
    speeds = [each.examples_per_s for each in trained or forecast.tested]
    peak, at_once = max(each.peak_mb for each in forecast.tested), min(forecast.slots, runs_in(spec))
    if forecast.request.gpus:
        memory = f"{peak / 1024:.1f} GB a trial, on {forecast.request.gpus:g} of a GPU"
    else:
        memory = f"{peak / 1024:.1f} GB a trial, {(peak * at_once + RAY_AND_MLFLOW_MB) / 1024:.1f} GB in all"
    hardware = [
        f"Speed:  {min(speeds):,.0f} to {max(speeds):,.0f} examples/s, for {len(speeds)} configurations "
        f"({forecast.tested[0].device}), {at_once} at once",
        f"Time:   about {duration(start_seconds + forecast.seconds(spec))}"
        + ("; longer if slow configurations win" if len(spec.rungs) > 1 else ""),
        f"Memory: about {memory}",
    ]
    return _around(hardware, spec, forecast)


def assumed_lines(spec: SearchSpec, forecast: Forecast, speed: float) -> list[str]:
    seconds, device = forecast.seconds(spec), "card" if forecast.request.gpus else "machine"
    resting = "all these figures rest" if spec.options.seconds else "the time rests"
    hardware = [
        f"Speed:  {speed:,.0f} examples/s on one {device}, for every configuration. This is assumed, not measured.",
        f"Time:   about {duration(seconds)}, or {seconds / 3600:,.2f} {device}-hours",
    ]
    return _around(hardware, spec, forecast, f" Nothing was timed, so {resting} on the assumed speed.")


def _around(hardware: list[str], spec: SearchSpec, forecast: Forecast, caveat: str = "") -> list[str]:
    workload, totals = plans.plan_of(spec).workload(spec), forecast.totals(spec)
    rungs = [
        {
            "examples": f"{rung:,}",
            "trials": str(count + workload.references),
            "dev questions": f"{forecast.questions[spec.questions_at(rung)].count:,}",
        }
        for rung, count in zip(spec.rungs, workload.at_rungs, strict=True)
    ]
    return [
        "",
        *table(rungs, list(rungs[0])),
        *further_runs(spec, workload.tuning, len(workload.readings)),
        "",
        f"Work:   about {totals.runs:,} runs, {totals.examples:,} examples and {totals.flops:.1e} FLOPs",
        *hardware,
        f"Disk:   up to {forecast.disk_mb(spec):,.0f} MB",
        "",
        f"This was a dry run: no search was written.{caveat}",
    ]
