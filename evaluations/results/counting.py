"""Keeps the rollups equal to the stored runs, calls and findings."""

from collections.abc import Iterator

from evaluations.results import rollups
from evaluations.results.lineage.models import FlowRollup
from evaluations.results.models import CallRollup, EvaluatedRun, FindingRollup, LatencyRollup, ModelUse, RunRollup
from ingestion.projects.models import Project
from ingestion.store import bulk
from ingestion.store.bulk import Row

_OF_RUN = ("id", "project_id", "day", "facets", "outcome_sent", "ended_badly", *RunRollup.MOST)
_NO_USE: Row = dict.fromkeys(RunRollup.OF_MODEL_USE, 0) | {"model": ""}


def count(old_calls: list[Row], calls: list[Row], old_findings: list[Row], findings: list[Row]) -> None:
    """Call within a transaction that holds the project's lock."""
    rollups.take_difference(CallRollup, CallRollup.MEASURES, old_calls, calls)
    rollups.take_difference(LatencyRollup, LatencyRollup.MEASURES, _timed(old_calls), _timed(calls))
    rollups.take_difference(FindingRollup, FindingRollup.MEASURES, old_findings, findings)


def replace_runs(old_ids: list[int], runs: list[Row], uses: list[Row]) -> None:
    """Writes runs with their models' use, in place of the old ones. Call under the project's lock."""
    removed: list[Row] = []
    for ids in bulk.chunks(old_ids):
        old_runs, old_uses = EvaluatedRun.objects.filter(pk__in=ids), ModelUse.objects.filter(run_id__in=ids)
        removed += _as_counted(list(map(dict, old_runs.values(*_OF_RUN))), list(map(dict, old_uses.values())))
        old_uses.delete()
        old_runs.delete()
    bulk.insert(EvaluatedRun, runs)
    bulk.insert(ModelUse, uses)
    rollups.take_difference(RunRollup, RunRollup.MEASURES, removed, _as_counted(runs, uses))


def _as_counted(runs: list[Row], uses: list[Row]) -> Iterator[Row]:
    by_run: dict[int, list[Row]] = {}
    for use in sorted(uses, key=lambda use: use["model"]):
        by_run.setdefault(use["run_id"], []).append(use)
    for run in runs:
        capped = run | {name: min(run[name], most) for name, most in RunRollup.MOST.items()}
        for place, use in enumerate(by_run.get(run["id"], [_NO_USE])):
            yield capped | use | {"runs": int(place == 0)}


def cell_of(call: Row) -> int:
    return rollups.day_cell(CallRollup, CallRollup.MEASURES, call)


def expire_hours() -> None:
    projects = list(Project.objects.values_list("pk", flat=True))
    for rollup in (CallRollup, LatencyRollup, FindingRollup, FlowRollup):
        rollups.expire(rollup, projects)


def _timed(calls: list[Row]) -> list[Row]:
    return [call for call in calls if call["latency_bucket"] is not None]
