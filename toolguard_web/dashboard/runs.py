from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.vary import vary_on_headers

from evaluations.diagnosis import account, requests
from evaluations.diagnosis.models import Diagnosis
from evaluations.results import run_queries
from evaluations.results.call_queries import count, sums
from evaluations.results.models import EvaluatedCall, EvaluatedRun
from evaluations.scoring import run_model
from ingestion.store.models import StoredTrace
from toolguard_web.dashboard import run_gauges, timeline
from toolguard_web.dashboard.call_pane import call_pane
from toolguard_web.dashboard.page import Page, page
from toolguard_web.reports import exports, markdown, otlp, streaming
from toolguard_web.search import lists, newest, text_search

_CALLS_PER_PAGE = 200


@page("runs")
def runs(page: Page) -> HttpResponseBase:
    if format := streaming.wanted(page.request):
        return exports.runs(lists.runs(page.scope, page.query), format)
    counts = _counts(page)
    is_narrowed = not page.query.keys().isdisjoint(("show", "retries", "outcome", "status", "finding", "q"))
    total = lists.Total(counts["total"], True) if counts and not is_narrowed else None
    rows = page.paginate_newest(newest.runs, total)
    model = run_model.of_project(page.project.pk)
    scores = {run.pk: model.score(run) for run in rows}
    run_queries.recount(page.scope, list(rows))  # after the scores, which are of whole runs
    return page.render(
        "runs/list.html",
        rows=rows,
        scores=scores,
        run_model=model,
        narrows_calls=run_queries.narrows_calls(page.scope),
        whole_words="q" in page.query and lists.searches_whole_words(page.scope),
        are_too_many=not counts,
        **counts,
    )


def _counts(page: Page) -> dict[str, int]:
    """Nothing, if that would take a look at the calls of more runs than a list can show."""
    scope = page.scope
    if not run_queries.narrows_calls(scope):
        return sums(scope.run_counts(), total=count(of="runs"), with_errors=count(Q(errors__gt=0), "runs"))[0]
    runs = lists.runs(scope, {})
    number = scope.count_runs() if scope.has_run_rollups else runs[: lists.MOST_LISTED + 1].count()
    if number > lists.MOST_LISTED:
        return {}
    return {"total": number, "with_errors": runs.filter(run_queries.has_errors(scope)).count()}


def stored_trace(page: Page, trace_id: str) -> StoredTrace:
    return get_object_or_404(StoredTrace.objects.select_related("run"), project=page.project, trace_id=trace_id.lower())


def evaluated_run(trace: StoredTrace) -> EvaluatedRun | None:
    return EvaluatedRun.objects.filter(project_id=trace.project_id, pk=trace.run_id or 0).first()


@vary_on_headers("HX-Request")
@page("runs")
def run(page: Page, trace_id: str) -> HttpResponse:
    trace = stored_trace(page, trace_id)
    if not (stored := evaluated_run(trace)):
        raise Http404
    calls = (
        EvaluatedCall.objects.filter(run=stored)
        .select_related("facts", "analysis")
        .prefetch_related("findings")
        .order_by("sequence")
    )
    chosen = calls.filter(pk=page.query["call"]).first() if "call" in page.query else None
    if chosen and page.request.headers.get("HX-Target") == "pane":
        return page.render("runs/pane.html", pane=call_pane(page, chosen), **_problems_around(chosen))
    diagnosis = Diagnosis.objects.filter(run=stored, question=None).first()
    if page.request.headers.get("HX-Target") == "diagnosis":
        return page.render("runs/diagnosis.html", run=stored, diagnosis=diagnosis)
    told = account.of(stored)
    if sought := page.query.get("find"):
        calls = calls.filter(text_search.holds(sought))
    if not chosen and "page" not in page.query:
        candidates = (
            calls.filter(text_search.holds(page.query["q"])) if "q" in page.query else calls.none(),
            calls.filter(pk=told.first.pk) if told.first and not sought else calls.none(),
            calls.none() if sought else calls.filter(timeline.IS_PROBLEM),
        )
        chosen = next((call for found in candidates if (call := found.first())), None)
    place = calls.filter(sequence__lt=chosen.sequence).count() if chosen else None
    listed = Paginator(calls, _CALLS_PER_PAGE).get_page(
        page.query.get("page") if place is None else place // _CALLS_PER_PAGE + 1
    )
    shown = list(listed)
    said = timeline.messages_that_hold(stored, sought) if sought else timeline.messages_around(stored, shown)
    steps = timeline.steps(stored, shown, said)
    stretches = (
        [timeline.Stretch(steps)]
        if sought or "unfold" in page.query
        else timeline.stretches(stored, steps, chosen or next(iter(shown), None))
    )
    chosen = chosen or next(iter(shown), None)
    neighbours = lists.runs(page.scope, page.query)
    return page.render(
        "runs/detail.html",
        run=stored,
        facts=trace.run,
        account=told,
        diagnosis=diagnosis,
        has_judge=requests.judges(page.project.pk).exists(),
        stretches=stretches,
        has_steps=bool(steps),
        has_folds=any(stretch.folded_calls for stretch in stretches),
        gauges=run_gauges.of(stored),
        **(_problems_around(chosen) if chosen else {}),
        several_agents=len({call.agent for call in shown}) > 1,
        rows=listed,
        pane=call_pane(page, chosen) if chosen else None,
        newer=neighbours.filter(started_at__gte=stored.started_at)
        .exclude(started_at=stored.started_at, pk__lte=stored.pk)
        .order_by("started_at", "pk")
        .first(),
        older=neighbours.filter(started_at__lte=stored.started_at)
        .exclude(started_at=stored.started_at, pk__gte=stored.pk)
        .order_by("-started_at", "-pk")
        .first(),
    )


@page("runs")
def run_as_otlp(page: Page, trace_id: str) -> HttpResponseBase:
    return otlp.download(stored_trace(page, trace_id))


@page("runs")
def run_as_markdown(page: Page, trace_id: str) -> HttpResponse:
    if not (stored := evaluated_run(stored_trace(page, trace_id))):
        raise Http404
    return HttpResponse(markdown.run(stored), "text/plain; charset=utf-8")


def _problems_around(call: EvaluatedCall) -> dict[str, Any]:
    problems = (
        EvaluatedCall.objects.filter(timeline.IS_PROBLEM, run=call.run_id)
        .order_by("sequence")
        .values_list("pk", flat=True)
    )
    return {
        "previous_problem": problems.filter(sequence__lt=call.sequence).last(),
        "next_problem": problems.filter(sequence__gt=call.sequence).first(),
    }
