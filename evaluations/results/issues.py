"""Groups findings into issues, and keeps their state."""

from collections import Counter
from datetime import timedelta

from django.db.models import Count, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from evaluations.core.findings import Finding
from evaluations.results.models import Issue, StoredFinding
from ingestion.core import jsontext
from ingestion.store import bulk
from ingestion.store.bulk import Row

MOST_PER_TOOL_AND_CODE = 40
_NEW = {"state": "open", "reopens_after": None, "reopened_at": None, "resolved_at": None}


def assign(project_id: int, findings: list[Row]) -> dict[str, Row]:
    """Sets each row's issue and its part in that issue's counts. Rows come in the order of their calls.

    Returns the issues of the rows that had none, for `save`.
    """
    unassigned = [row for row in findings if "issue_id" not in row]
    for row in unassigned:
        row["issue_id"] = ""
    issues = _issues(project_id, [row for row in unassigned if not row["explained"]])
    seen_in: set[tuple[str, str]] = set()
    first_in_run: dict[tuple[str, int], Row] = {}
    for row in findings:
        issue = row["issue_id"]
        first = first_in_run.setdefault((issue, row["run_id"]), row)
        row.update(calls=int((issue, row["call_id"]) not in seen_in), runs=int(first is row), impact=0)
        row["cost"] = row["call_cost"] * row["calls"]
        first["impact"] = max(first["impact"], row["weight"]) if issue else 0
        seen_in.add((issue, row["call_id"]))
    return issues


def save(issues: list[Row]) -> None:
    reopens = "kept.state <> 'open' AND excluded.last_seen > kept.reopens_after"
    bulk.insert(
        Issue,
        issues,
        f"""(id) DO UPDATE SET
            first_seen = {bulk.least("kept.first_seen", "excluded.first_seen")},
            last_seen = {bulk.greatest("kept.last_seen", "excluded.last_seen")},
            severity = excluded.severity,
            kind = excluded.kind,
            variant = excluded.variant,
            parameters = excluded.parameters,
            reopened_at = CASE WHEN {reopens} THEN excluded.last_seen ELSE kept.reopened_at END,
            state = CASE WHEN {reopens} THEN 'open' ELSE kept.state END""",
    )


def forget_times(removed: list[Row], added: list[Row]) -> None:
    """An issue's first or last finding may be gone or have moved, as when a call's span follows the guard's record."""
    times = StoredFinding.objects.filter(issue_id=OuterRef("pk")).values("started_at")
    gone = {(row["issue_id"], row["started_at"]) for row in removed if row["issue_id"]}
    gone -= {(row["issue_id"], row["started_at"]) for row in added}
    for ids in bulk.chunks({id for id, _ in gone}):
        for id, first, last in Issue.objects.filter(pk__in=ids).values_list("pk", "first_seen", "last_seen"):
            for column, time, order in (("first_seen", first, "started_at"), ("last_seen", last, "-started_at")):
                if (id, time) in gone:
                    Issue.objects.filter(pk=id).update(
                        **{column: Coalesce(Subquery(times.order_by(order)[:1]), column)}
                    )


def _key(row: Row, finding: Finding) -> str:
    return jsontext.digest(row["project_id"], row["tool"], row["code"], row["field"], *finding.group, size=8)


def _stored_ids(project_id: int, keys: set[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for chunk in bulk.chunks(keys):
        for id, key, owner in (
            Issue.objects.filter(Q(pk__in=chunk) | Q(key__in=chunk))
            .order_by("-first_seen")
            .values_list("pk", "key", "project_id")
        ):
            found |= {id: id, key: id} if owner == project_id else {}
    return found


def _issues(project_id: int, findings: list[Row]) -> dict[str, Row]:
    """Messages that never repeat would make an issue each, so past a cap they share one."""
    keys = [_key(row, row["finding"]) for row in findings]
    ids = _stored_ids(project_id, set(keys))
    counts: Counter[tuple[str, str]] = Counter()
    for tools in bulk.chunks({row["tool"] for row, key in zip(findings, keys, strict=True) if key not in ids}):
        stored = Issue.objects.filter(project_id=project_id, tool__in=tools).values_list("tool", "code")
        counts.update({(tool, code): count for tool, code, count in stored.annotate(count=Count("*"))})
    issues: dict[str, Row] = {}
    for row, key in zip(findings, keys, strict=True):
        finding = row["finding"]
        if key not in ids and counts[row["tool"], row["code"]] >= MOST_PER_TOOL_AND_CODE:
            row["field"], finding = "", finding.type.overflow.found()
            if (key := _key(row, finding)) not in ids:
                ids |= {key: key} | _stored_ids(project_id, {key})
        elif key not in ids:
            counts[row["tool"], row["code"]] += 1
        row["issue_id"], time = ids.setdefault(key, key), row["started_at"]
        if not (issue := issues.get(row["issue_id"])):
            issue = issues[row["issue_id"]] = row | _NEW | {"id": row["issue_id"], "key": key, "first_seen": time}
            issue.update(variant=finding.variant.name, parameters=jsontext.dumps(finding.subject), last_seen=time)
        issue.update(first_seen=min(issue["first_seen"], time), last_seen=max(issue["last_seen"], time))
    return issues


def set_state(project_id: int, ids: list[str], state: str, mute_days: int | None = None) -> int:
    """A resolved issue reopens at its next finding; a muted one at its first finding after the time is up."""
    now = timezone.now()
    after = now if state == Issue.State.RESOLVED else now + timedelta(days=mute_days) if mute_days else None
    return Issue.objects.filter(project_id=project_id, pk__in=ids).update(
        state=state,
        reopens_after=after,
        reopened_at=None,
        **{"resolved_at": now} if state == Issue.State.RESOLVED else {},
    )
