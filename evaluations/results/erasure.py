"""Takes erased runs out of findings, rollups, flows, issues and facets."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery
from django.dispatch import receiver

from evaluations.core.findings import calibration
from evaluations.results import counting, learned_schemas
from evaluations.results.lineage import flows
from evaluations.results.lineage.models import Flow
from evaluations.results.models import (
    CallAnalysis,
    CallRollup,
    EvaluatedCall,
    EvaluatedRun,
    Issue,
    StoredFinding,
)
from ingestion.projects.models import Project
from ingestion.store import bulk, writing
from ingestion.store.models import Facet
from ingestion.store.signals import Erasure, erased, erasing, redacting

_FACETS = ("agent", "service", "environment", "release", "model", "tool", "schema_version")


@receiver(erasing)
def forget_runs(erasure: Erasure, **_: Any) -> None:
    project_id, run_ids = erasure.project_id, erasure.run_ids
    issue_ids = set(StoredFinding.objects.filter(run_id__in=run_ids).values_list("issue_id", flat=True))
    facets = _facets_of(erasure)
    _forget(project_id, run_ids)
    Flow.objects.filter(project_id=project_id, calls__lte=0).delete()  # its fields may be keys that are data
    _repair_issues(erasure, issue_ids)
    for dimension, value in facets:
        if not _is_in_use(erasure, dimension, value):
            Facet.objects.filter(project_id=project_id, dimension=dimension, value=value).delete()


@receiver(erased)
def delete_rows(erasure: Erasure, **_: Any) -> None:
    """Last, since other receivers of `erasing` read them."""
    runs = list(EvaluatedRun.objects.filter(pk__in=erasure.run_ids))
    for ids in bulk.chunks(erasure.call_ids):
        CallAnalysis.objects.filter(pk__in=ids).delete()
    EvaluatedCall.objects.filter(run_id__in=erasure.run_ids).delete()
    counting.replace_runs(erasure.run_ids, [], [])
    if not erasure.before:
        learned_schemas.forget_schemas_of(erasure.project_id, runs)


@receiver(redacting)
def forget_old_wording(project: Project, **_: Any) -> None:
    """Evaluating again has emptied the issues, flows and facets that quoted what is now redacted."""
    unchanged = Erasure(project.pk, [], [], [], [], by_retention=False)
    with transaction.atomic():
        writing.lock_project(project.pk)
        Flow.objects.filter(project=project, calls__lte=0).delete()
        _repair_issues(unchanged, set())
        for facet in Facet.objects.filter(project=project):
            if not _is_in_use(unchanged, facet.dimension, facet.value):
                facet.delete()


def _forget(project_id: int, run_ids: list[int]) -> None:
    calls = writing.read(EvaluatedCall.objects.all(), "run_id", run_ids)
    stored = StoredFinding.objects.filter(run_id__in=run_ids)
    findings = list(map(dict, stored.values(*bulk.columns(StoredFinding))))
    stored.delete()
    counting.count(calls, [], findings, [])
    flows.count(project_id, calls, [], [])


def _repair_issues(erasure: Erasure, touched: set[str]) -> None:
    """A title may quote an error. It stays only while another run has the same one."""
    issues = Issue.objects.filter(project_id=erasure.project_id)
    findings = StoredFinding.objects.filter(issue_id=OuterRef("pk"))
    empty = issues.filter(~Exists(findings))
    if erasure.by_retention:
        empty = empty.filter(last_seen__lt=erasure.before) | empty.filter(pk__in=touched)
    # Also those that evaluating a run again has emptied, since nothing tells any more whose they were.
    (empty if erasure.everything else empty.exclude(code=calibration.DRIFT.code)).delete()
    if not erasure.by_retention:  # which takes only the oldest, and must not make an old issue look new
        times = findings.values("started_at")
        for ids in bulk.chunks(touched):
            issues.filter(pk__in=ids).update(
                first_seen=Subquery(times.order_by("started_at")[:1]),
                last_seen=Subquery(times.order_by("-started_at")[:1]),
            )


def _facets_of(erasure: Erasure) -> set[tuple[str, str]]:
    if erasure.everything:
        return set(Facet.objects.filter(project_id=erasure.project_id).values_list("dimension", "value"))
    of_runs = [name for name in _FACETS if name in bulk.columns(EvaluatedRun)]
    rows = [
        *EvaluatedCall.objects.filter(run_id__in=erasure.run_ids).values(*_FACETS).distinct(),
        *EvaluatedRun.objects.filter(pk__in=erasure.run_ids).values(*of_runs).distinct(),
    ]
    return {(name, value) for row in rows for name, value in row.items() if value}


def _is_in_use(erasure: Erasure, dimension: str, value: str) -> bool:
    wanted = {"project_id": erasure.project_id, dimension: value}
    if CallRollup.objects.filter(**wanted).exists():
        return True
    runs = EvaluatedRun.objects.exclude(pk__in=erasure.run_ids)
    return dimension in bulk.columns(EvaluatedRun) and runs.filter(**wanted).exists()
