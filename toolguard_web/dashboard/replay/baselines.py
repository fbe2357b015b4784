"""Baselines: saving runs to them, what they hold, and their files."""

import shlex
from typing import Any

from django.contrib import messages
from django.db.models import Sum
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from msgspec import UNSET

from evaluations.replay import baselines as stored
from evaluations.replay import files, replays
from evaluations.replay.models import Baseline
from evaluations.replay.recording import Call, Recording, ReplayError
from ingestion.store.models import StoredTrace
from toolguard_web.accounts.roles import Role
from toolguard_web.dashboard.confirmation import confirmation
from toolguard_web.dashboard.marked_json import marked_json
from toolguard_web.dashboard.page import Page, page
from toolguard_web.reports import streaming
from toolguard_web.search import lists, newest

_COLUMNS = ("trace_id", "conversation_id", "question", "release", "started_at", "calls", "errors")
_CALLS_PER_PAGE = 50


class _Exists(Exception):
    """With the baseline that an import would replace."""


def is_in_store(page: Page, trace_id: str) -> bool:
    return StoredTrace.objects.filter(project=page.project, trace_id=trace_id, run__isnull=False).exists()


@page("releases")
def baselines(page: Page) -> HttpResponse:
    problem, existing = "", None
    if page.request.method == "POST":
        try:
            saved = _import(page)
        except _Exists as clash:
            existing = clash.args[0]
        except ReplayError as error:
            problem = str(error)
        else:
            messages.success(page.request, str(saved))
            return redirect(page.address("baseline", saved.baseline.pk))
    rows = list(stored.listed(page.project))
    runs = sum(row.run_count for row in rows)  # type: ignore[attr-defined]
    return page.render("replay/baselines.html", rows=rows, problem=problem, existing=existing, runs=runs)


def _import(page: Page) -> stored.Saved:
    file: Any = page.request.FILES.get("file")
    if not file or file.size > files.LARGEST:
        raise ReplayError(_("Choose a baseline file of up to %(size)d MiB.") % {"size": files.LARGEST // 2**20})
    found, name = files.read_baseline(file.file), page.request.POST.get("name", "").strip()
    old = Baseline.objects.filter(project=page.project, name=name or found.name).first()
    if old and page.request.POST.get("replace") != old.name:
        raise _Exists(old)
    return stored.import_runs(page.project, name or found.name, found.runs)


@page("releases", role=Role.EDITOR)
def save(page: Page) -> HttpResponse:
    """One run, or those that the filters of the list of runs match."""
    given, problem, trace_id = page.request.POST, "", page.query.get("run")
    try:
        runs = stored.runs_of_traces(page.project, [trace_id]) if trace_id else lists.runs(page.scope, page.query)
    except ReplayError as error:
        runs, problem = page.scope.runs().none(), str(error)
    if page.request.method == "POST" and not problem:
        most = int(limit) if (limit := given.get("limit", "")[:6]).isdecimal() else stored.USUAL_RUNS
        try:
            saved = stored.save(page.project, given.get("name", "").strip(), runs, most)
        except ReplayError as error:
            problem = str(error)
        else:
            messages.success(page.request, str(saved))
            return redirect(page.address("baseline", saved.baseline.pk))
    needed = stored.USUAL_RUNS + 1
    found = newest.first(runs, needed) if trace_id else newest.runs(page.scope, page.query, needed)
    count, is_exact = found.total
    return page.render(
        "replay/save.html",
        count=count,
        more="" if is_exact else "+",
        latest=found.rows(found.ids[:5]),
        usual=min(count, stored.USUAL_RUNS),
        most=min(count, stored.MOST_AT_ONCE) if is_exact else stored.MOST_AT_ONCE,
        names=Baseline.objects.filter(project=page.project).order_by("-changed_at").values_list("name", flat=True),
        problem=problem,
    )


@page("releases")
def baseline(page: Page, id: int) -> HttpResponseBase:
    found, given = get_object_or_404(Baseline, project=page.project, pk=id), page.request.POST
    if given.get("action") == "delete":
        return _delete(page, found)
    if given.get("action") == "remove":
        return _remove_runs(page, found, [trace_id for trace_id in given.getlist("id") if trace_id.isalnum()])
    if page.request.method == "POST":
        return redirect(page.changed())
    if "download" in page.query:
        return streaming.attachment(f"{found.name}.json", "application/json", [stored.export(found)])
    if format := streaming.wanted(page.request):
        return streaming.download("baseline", format, _COLUMNS, streaming.values(found.runs.all(), *_COLUMNS))
    return page.render(
        "replay/baseline.html",
        baseline=found,
        is_test=(first := found.runs.first()) and first.recording.is_case,
        argument=shlex.quote(found.name),
        rows=page.paginate(found.runs.defer("body", "later_traces").order_by("-started_at", "trace_id")),
        totals=found.runs.aggregate(all_calls=Sum("calls", default=0), all_errors=Sum("errors", default=0)),
        replays=replays.listed(page.project).filter(baseline=found.name).defer(None)[:5],
    )


def _delete(page: Page, found: Baseline) -> HttpResponse:
    counts = {"runs": found.runs.count(), "replays": replays.listed(page.project).filter(baseline=found.name).count()}
    losses = [_("Saved runs: %(runs)d.") % counts, _("Test results: %(replays)d.") % counts]
    if question := confirmation(page, _("Delete the baseline “%(name)s”?") % {"name": found}, losses, _("Delete")):
        return question
    stored.delete(found)
    messages.success(page.request, _("%(name)s was deleted.") % {"name": found})
    return redirect(page.address("baselines"))


def _remove_runs(page: Page, found: Baseline, trace_ids: list[str]) -> HttpResponse:
    losses = [run.question or run.trace_id for run in found.runs.filter(trace_id__in=trace_ids).defer("body")]
    asked = ngettext("Remove %(n)d run from the baseline?", "Remove %(n)d runs from the baseline?", len(losses))
    kept = _("A run can be saved again only while the project still stores it.")
    if losses and (question := confirmation(page, asked % {"n": len(losses)}, losses, _("Remove"), kept)):
        return question
    count = stored.remove(found, trace_ids)
    messages.success(page.request, ngettext("%(n)d run was removed.", "%(n)d runs were removed.", count) % {"n": count})
    return redirect(page.changed())


@page("releases")
def saved_run(page: Page, id: int, run_id: int) -> HttpResponse:
    found = get_object_or_404(Baseline, project=page.project, pk=id)
    run = get_object_or_404(found.runs, pk=run_id).recording
    rows = page.paginate(run.calls, _CALLS_PER_PAGE)
    return page.render(
        "replay/saved_run.html",
        baseline=found,
        run=run,
        rows=rows,
        calls=[_shown(run, call) for call in rows],
        in_store=is_in_store(page, run.trace_ids[0]),
    )


def _shown(run: Recording, call: Call) -> dict[str, Any]:
    sides = {side: getattr(call, side) for side in ("arguments", "result")}
    sources = [
        (link.path, [f"{run.calls[o.call].tool}{o.path}" for o in link.operands if o.call is not None], link.formula)
        for link in call.links
    ]
    sides["corrected"] = call.mistake.arguments if call.mistake else UNSET
    return {"call": call, "sources": sources} | {side: v is not UNSET and marked_json(v) for side, v in sides.items()}
