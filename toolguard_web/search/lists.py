"""Filters for lists of calls and runs, shared by pages and the API."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet, Sum

from evaluations.checks.layers import Layer
from evaluations.results import run_queries
from evaluations.results.call_queries import AVOIDABLE, FAILED, RETRY_NOT_FAILED, SILENT
from evaluations.results.guard_queries import LAYERS, STOPS, with_layer
from evaluations.results.lineage.flows import DRIFTED
from evaluations.results.lineage.models import FlowRollup
from evaluations.results.models import CallRollup, EvaluatedCall, EvaluatedRun, FindingRollup, RunRollup, StoredFinding
from evaluations.results.scope import Scope
from evaluations.scoring.models import Label, Opinion
from ingestion.store.models import StoredMessage, StoredTrace
from toolguard_web.billing import usage
from toolguard_web.search import text_search, word_index

_COLUMNS = ("status", "cause", "error_class", "retry_kind", "retry_cause", "guard")
_FLAGS = {
    "failed": FAILED,
    "silent": SILENT,
    "avoidable": AVOIDABLE,
    "retry_not_failed": RETRY_NOT_FAILED,
    "invalid": Q(invalid=True),
    "invented": Q(invented=True),
    "preventable": Q(preventable=True),
    "empty": Q(empty=True),
    "unchecked": Q(checked=False),
    "retry": Q(attempt__gt=1),
    "layered": Q(inner_attempts__gt=1),
    "guarded": ~Q(guard=""),
    "stopped": Q(guard__in=STOPS, guard_shadow=False),
    "repaired": Q(guard="repair", guard_shadow=False),
    "would_repair": Q(guard="repair", guard_shadow=True),
    "would_stop": Q(guard__in=STOPS, guard_shadow=True),
    "wrong": with_layer(Layer.WRONG),
    "uncaught": Q(layers=Layer.WRONG),
    **{f"caught_by_{name}": with_layer(layer) for name, layer in LAYERS.items()},
}
_SCORED = {"low_score": Q(scored_low=1), "unscored": Q(scored=0), "oversized": Q(oversized=1)}
# The cells that hold such calls.
_MEASURED = {"low_score": Q(scored_low__gt=0), "unscored": Q(scored__lt=F("calls")), "oversized": Q(oversized__gt=0)}
_LABELLED = {"labelled": Q(), "labelled_wrong": Q(right=False)}
_FEW = 10_000
_PASSED_FOR_ONE_FETCHED = 10
_NEVER = date(1900, 1, 1)
MOST_LISTED = 10_000
COUNTED_AHEAD = 500
CALL_ORDER = ("started_at", "run_id", "sequence")
_FINDING_COLUMNS = {"issue": "issue_id", "kind": "kind", "field": "field", "other_tool": "other_tool"}


def calls(scope: Scope, wanted: Mapping[str, Any], listed: bool = False) -> QuerySet[EvaluatedCall]:
    """Rollups tell how many calls can match, and on which days.

    Few are fetched by their cell or finding. Many are met soon by walking back through those days. Either way the
    database is left no choice of plan that reads every call. A list that is `listed` needs only MOST_LISTED of them.
    """
    wanted = _with_ids_as_filters(scope, wanted)
    counted, finding, text = _counted(wanted), _finding(wanted), wanted.get("q")
    flow, found = (
        str(wanted.get("flow", "")),
        EvaluatedCall.objects.filter(counted, *_others(wanted), **scope.lookups()),
    )
    has_finding, has_text = _has_finding(finding) if finding else Q(), text_search.holds(text) if text else Q()
    indexed = _indexed(scope, wanted)
    if charges := _charges(scope, wanted):
        is_narrowed = indexed or finding or text or counted or _others(wanted) or scope.when
        if listed and not is_narrowed and scope.filters.keys() <= set(usage.NAMES):
            indexed = [Q(pk__in=charges.call_ids.order_by("-day")[: MOST_LISTED + 1])]
        elif not indexed and _are_few(charges, scope):
            indexed = [Q(pk__in=charges.call_ids)]
        else:
            found = found.filter(charges.include_the_call())
    if indexed or scope.columns != scope.filters:  # a tag's runs are found by its index
        return found.filter(scope.when, *indexed, has_finding, has_text)
    if scope.is_exact and count_up_to(scope.in_time(EvaluatedCall.objects.all()), _FEW).is_exact:
        return scope.in_time(found.filter(has_finding, has_text))
    if (cells := finding_cells(scope, wanted)) is not None:
        scope, rows = _reach(scope, cells, "findings")
        if rows <= _FEW:
            return found.filter(has_text, pk__in=findings_in(scope, wanted, cells).values("call_id"))
    if (cells := call_cells(scope, wanted)) is not None:
        scope, rows = _reach(scope, cells, "calls")
        if rows <= _FEW:
            return found.filter(scope.when, has_finding, has_text, cell__in=cells.values("pk"))
        if text and (run_ids := _runs_to_search(scope, text)) is not None:
            return found.filter(scope.when, has_finding, has_text, run_id__in=run_ids)
    if key := flow.rstrip(DRIFTED):
        scope, _ = _reach(scope, scope.days_around(FlowRollup).filter(key__contains=key), "calls")
    return scope.in_time(found.filter(has_finding, has_text))


def finding_cells(scope: Scope, wanted: Mapping[str, Any]) -> QuerySet[Any] | None:
    """The rollups that count the wanted findings, or None if no finding is asked for."""
    return scope.days_around(FindingRollup).filter(finding) if (finding := _finding(wanted)) else None


def findings_in(scope: Scope, wanted: Mapping[str, Any], cells: QuerySet[Any]) -> QuerySet[StoredFinding]:
    """Their codes are spelled out, since an index serves those."""
    return scope.findings().filter(_finding(wanted), code__in=list(cells.values_list("code", flat=True).distinct()))


def call_cells(scope: Scope, wanted: Mapping[str, Any]) -> QuerySet[Any] | None:
    """The rollups that count the calls which can match, or None if nothing is asked that they could narrow."""
    narrowing = _counted(wanted) & _MEASURED.get(wanted.get("is", ""), Q())
    return scope.days_around(CallRollup).filter(narrowing) if narrowing or scope.filters or wanted.get("q") else None


def has_own_index(scope: Scope, wanted: Mapping[str, Any]) -> bool:
    """Whether a tag, a charge or an id leads to the calls, and no rollup."""
    return scope.columns != scope.filters or bool(
        "metered" in wanted or _indexed(scope, _with_ids_as_filters(scope, wanted))
    )


def _with_ids_as_filters(scope: Scope, wanted: Mapping[str, Any]) -> Mapping[str, Any]:
    """A search for a trace's or a conversation's id gives its calls."""
    if text := wanted.get("q"):
        if StoredTrace.objects.filter(project=scope.project, trace_id=text.lower()).exists():
            return {"trace_id": text.lower(), **wanted, "q": ""}
        if EvaluatedRun.objects.filter(project=scope.project, conversation_id=text).exists():
            return {"conversation_id": text, **wanted, "q": ""}
    return wanted


class Total(NamedTuple):
    number: int
    is_exact: bool  # else there are more


def known_total(scope: Scope, wanted: Mapping[str, Any]) -> Total | None:
    """The number of calls, where rollups hold it."""
    counted, finding = _counted(wanted), _finding(wanted)
    low_score = wanted.get("is") == "low_score"
    if not scope.has_rollups or len(_others(wanted)) != low_score or wanted.get("q"):
        return None
    if _indexed(scope, wanted) or _charges(scope, wanted):
        return None
    if not finding:
        return Total(_sum(scope.call_counts().filter(counted), "scored_low" if low_score else "calls"), True)
    if not (counted or low_score) and finding == _finding({"issue": wanted.get("issue")}):
        return Total(_sum(scope.finding_counts().filter(finding), "calls"), True)
    return None


def count_up_to(rows: QuerySet[Any], most: int) -> Total:
    number = rows.order_by().values("pk")[: most + 1].count()
    return Total(min(number, most), number <= most)


def _sum(cells: QuerySet[Any], measure: str) -> int:
    return int(cells.aggregate(n=Sum(measure, default=0))["n"])


def _reach(scope: Scope, cells: QuerySet[Any], measure: str) -> tuple[Scope, int]:
    """The scope narrowed to the cells' days, and how many rows they count."""
    found = cells.aggregate(n=Sum(measure, default=0), first=Min("day"), last=Max("day"))
    if not found["n"]:
        return scope.within(_NEVER, _NEVER), 0
    return scope.around(found["first"], found["last"]), int(found["n"])


def _counted(wanted: Mapping[str, Any]) -> Q:
    """The conditions that hold for a rollup's cell as for its calls."""
    counted = Q(**{name: wanted[name] for name in _COLUMNS if wanted.get(name)}) & _FLAGS.get(wanted.get("is", ""), Q())
    counted &= ~FAILED if wanted.get("in_clean_run") else Q()
    attempt = str(wanted.get("attempt", ""))
    return counted & Q(attempt=int(attempt[:4])) if attempt.isdecimal() else counted


def _finding(wanted: Mapping[str, Any]) -> Q:
    finding = {column: wanted[name] for name, column in _FINDING_COLUMNS.items() if wanted.get(name)}
    has_drifted = str(wanted.get("flow", "")).endswith(DRIFTED) and not finding  # which always breaks a contract
    if code := wanted.get("finding") or ("contract" if has_drifted else ""):
        finding |= {"code": code} if "." in code else {"code__startswith": f"{code}."}
    return Q(**finding)


def _has_finding(finding: Q) -> Q:
    return Q(Exists(StoredFinding.objects.filter(finding, call=OuterRef("pk"))))


def _indexed(scope: Scope, wanted: Mapping[str, Any]) -> list[Q]:
    """The conditions that lead to a few of the project's calls by an index of their own."""
    found, project = [], scope.project
    if trace_id := wanted.get("trace_id"):
        runs = StoredTrace.objects.filter(project=project, trace_id=trace_id).values("run_id")
        found.append(Q(run_id__in=runs, trace_id=trace_id))
    if conversation_id := wanted.get("conversation_id"):
        found.append(Q(run__in=EvaluatedRun.objects.filter(project=project, conversation_id=conversation_id)))
    if scorer := wanted.get("scorer"):
        scored = Opinion.objects.filter(scorer__project=project, scorer__name=scorer, overall__isnull=False)
        found.append(Q(pk__in=scored.values("call_id")))
    if (labelled := _LABELLED.get(wanted.get("is", ""))) is not None:
        found.append(Q(pk__in=Label.objects.filter(labelled, project=project).values("call_id")))
    return found


def _charges(scope: Scope, wanted: Mapping[str, Any]) -> usage.Charges | None:
    try:
        return usage.charges(scope.project, wanted, scope.columns)
    except (KeyError, ValueError):
        return None


def _are_few(charges: usage.Charges, scope: Scope) -> bool:
    """Whether it is quicker to fetch each charge's call than to pass all the calls that might have one."""
    number = charges.count()
    return number <= _FEW or number * _PASSED_FOR_ONE_FETCHED < _sum(scope.days_around(CallRollup), "calls")


def _others(wanted: Mapping[str, Any]) -> list[Q]:
    found = [_SCORED[wanted["is"]]] if wanted.get("is") in _SCORED else []
    return found + ([Q(flows__contains=wanted["flow"])] if wanted.get("flow") else [])


def is_large(scope: Scope) -> bool:
    return scope.call_total > word_index.INDEXED_ABOVE


def searches_whole_words(scope: Scope) -> bool:
    """Whether the scope has too many calls to look at each in turn."""
    if not is_large(scope):
        return False
    if scope.has_rollups:
        return _sum(scope.call_counts(), "calls") > word_index.INDEXED_ABOVE
    return not count_up_to(scope.calls(), word_index.INDEXED_ABOVE).is_exact


def _runs_to_search(scope: Scope, text: str) -> list[int] | None:
    return word_index.runs_that_may_contain(scope.project.pk, text) if searches_whole_words(scope) else None


RUN_VIEWS: dict[str, Callable[[Scope], Q]] = {
    "errors": run_queries.has_errors,
    "findings": run_queries.has_findings,
    "ended_badly": lambda scope: Q(ended_badly=True),
    "clean": lambda scope: ~run_queries.has_errors(scope) & ~run_queries.has_findings(scope) & Q(ended_badly=False),
}


def runs(scope: Scope, wanted: Mapping[str, Any]) -> QuerySet[EvaluatedRun]:
    narrowed = _reach(scope, scope.days_around(RunRollup), "runs")[0] if scope.columns else scope
    found = narrowed.runs().filter(view(scope) if (view := RUN_VIEWS.get(wanted.get("show", ""))) else Q())
    if (retries := wanted.get("retries", "")).rstrip("+").isdecimal():
        found = found.alias(tried=run_queries.own(scope, "retries")).filter(
            calls__gt=0, **{"tried__gte" if retries.endswith("+") else "tried": int(retries.rstrip("+")[:6])}
        )
    if of_calls := asked_of_calls(wanted):
        found = found.filter(_has_call(scope, of_calls))
    if wanted.get("outcome") in ("sent", "inferred"):
        found = found.filter(outcome_sent=wanted["outcome"] == "sent")
    return found.filter(_run_holds(scope, wanted["q"])) if wanted.get("q") else found


def asked_of_calls(wanted: Mapping[str, Any]) -> dict[str, Any]:
    """What one call of each listed run must meet."""
    asked = {name: wanted[name] for name in ("status", "finding") if wanted.get(name)}
    return asked | {"in_clean_run": True} if "status" in asked and wanted.get("show") == "clean" else asked


def _has_call(scope: Scope, wanted: Mapping[str, Any]) -> Q:
    """Rare calls lead to their runs. Common ones are met soon by walking back through the runs."""
    always, counted, finding = Scope(scope.project, filters=scope.columns), _counted(wanted), _finding(wanted)
    cells = always.finding_counts().filter(finding) if finding else always.call_counts().filter(counted)
    days, rows = _reach(always, cells, "findings" if finding else "calls")
    if rows <= _FEW:
        return Q(pk__in=calls(always, wanted).values("run_id"))
    own = {"run": OuterRef("pk"), **scope.columns}
    matching: QuerySet[Any] = (
        EvaluatedCall.objects.filter(counted, _has_finding(finding) if finding else Q(), **own)
        if counted
        else StoredFinding.objects.filter(finding, **own)
    )
    return replace(days, first_day=None).when & text_search.any_of(matching)  # a run can begin days before its call


def _run_holds(scope: Scope, text: str) -> Q:
    traces = StoredTrace.objects.filter(project=scope.project, trace_id=text.lower()).values("run_id")
    if traces.exists():
        return Q(pk__in=traces)
    said = StoredMessage.objects.filter(text_search.contains("text", text), run_id=OuterRef("pk"))
    named = (
        text_search.contains("conversation_id", text)
        | text_search.contains("question", text)
        | text_search.any_of(said)
    )
    found = named | text_search.any_of(EvaluatedCall.objects.filter(text_search.holds(text), run=OuterRef("pk")))
    return found if (run_ids := _runs_to_search(scope, text)) is None else Q(pk__in=run_ids) & found


NONE = "(none)"  # in an address, the empty value of a dimension
