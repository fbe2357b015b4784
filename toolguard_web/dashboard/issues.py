from collections import Counter
from typing import cast

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from evaluations.config.models import DroppableKey
from evaluations.core.findings import calibration, schema
from evaluations.core.statistics import Rate
from evaluations.diagnosis import fixing, outcome
from evaluations.replay.models import Baseline
from evaluations.results.call_queries import Period, totals
from evaluations.results.issues import set_state
from evaluations.results.models import Issue, StoredFinding
from evaluations.results.scope import Scope
from ingestion.projects import audit
from toolguard_web.dashboard import charts
from toolguard_web.dashboard.calibration.drift_issue import drift_issue
from toolguard_web.dashboard.call_pane import call_pane
from toolguard_web.dashboard.page import Page, page
from toolguard_web.reports import exports, streaming
from toolguard_web.search import issue_list, newest

_CALLS_SHOWN = 8
_SORTS = {
    "impact": lambda row: row.impact,
    "calls": lambda row: row.calls,
    "runs": lambda row: row.runs,
    "seen": lambda row: row.issue.last_seen,
}
_ACTIONS = {"resolve": ("resolved", None), "reopen": ("open", None), "mute": ("muted", None), "mute_week": ("muted", 7)}


@page("issues")
def issues(page: Page) -> HttpResponseBase:
    state, sought = page.choice("state", Issue.State.values, Issue.State.OPEN), page.query.get("q", "").casefold()
    order = page.choice("sort", [*_SORTS, *(f"-{key}" for key in _SORTS)], "-impact")
    found = issue_list.issues(page.scope)
    in_state = [row for row in found if row.issue.state == state]
    matching = [row for row in in_state if sought in f"{row.issue.title} {row.issue.tool} {row.issue.code}".casefold()]
    matching.sort(key=_SORTS[order.lstrip("-")], reverse=order.startswith("-"))
    if format := streaming.wanted(page.request):
        return exports.issues(page.scope, matching, format)
    listed = page.paginate(matching, 25)
    issue_list.describe(page.scope, list(listed))
    counts = Counter(row.issue.state for row in found)
    return page.render(
        "issues/list.html",
        rows=listed,
        has_issues=bool(found),
        top=in_state[0] if in_state else None,
        in_state=len(in_state),
        state=state,
        order=order,
        states=[(value, label, counts[value]) for value, label in Issue.State.choices],
    )


@page("issues")
def issue(page: Page, id: str) -> HttpResponse:
    stored = get_object_or_404(Issue, project=page.project, pk=id)
    if stored.code == calibration.DRIFT.code:
        return drift_issue(page, stored)
    summary = next(iter(issue_list.describe(page.scope, issue_list.issues(page.scope, ids=[id]), examples=True)), None)
    if summary is None or summary.example is None:
        return page.render("issues/detail.html", issue=stored, outcome=outcome.of(page.project, stored))
    patch = fixing.patch_for(Scope(page.project), stored)
    periods = {Period(day, day): count for day, count in summary.daily.items()}
    latest = newest.calls(page.scope, {"issue": id}, _CALLS_SHOWN)
    return page.render(
        "issues/detail.html",
        issue=stored,
        summary=summary,
        outcome=outcome.of(page.project, stored),
        patch=patch,
        is_applied=patch and patch.contract and fixing.is_applied(page.project, patch),
        can_be_tested=fixing.can_be_tested(stored),
        tests=Baseline.objects.filter(project=page.project, name=fixing.baseline_name(stored)).first(),
        key_is_dropped=_droppable(stored).exists() if _is_about_a_key(stored) else None,
        share=Rate(summary.calls, totals(page.scope.narrowed(tool=stored.tool)).calls),
        chart=charts.bars(page, periods, [(_("Calls"), "bad", list(periods.values()), {"issue": id})])
        if len(periods) > 2
        else None,
        pane=call_pane(page, cast(StoredFinding, summary.example).call),
        calls=latest.rows(latest.ids[:_CALLS_SHOWN]).select_related("facts", "analysis"),
    )


def _is_about_a_key(issue: Issue) -> bool:
    return issue.code == schema.UNKNOWN_KEY.code and issue.field.startswith("/")


def _droppable(issue: Issue) -> QuerySet[DroppableKey]:
    return DroppableKey.objects.filter(project=issue.project_id, tool=issue.tool, field=issue.field)


@require_POST
@page("issues")
def drop_key(page: Page, id: str) -> HttpResponse:
    """Lets the guard drop the issue's key, or takes that back."""
    stored, drops = get_object_or_404(Issue, project=page.project, pk=id), page.request.POST.get("drop") == "yes"
    if not _is_about_a_key(stored):
        raise Http404
    if drops:
        DroppableKey.objects.get_or_create(project=page.project, tool=stored.tool, field=stored.field)
    else:
        _droppable(stored).delete()
    audit.record(page.project, "dropping.approved" if drops else "dropping.withdrawn", stored.tool, key=stored.field)
    return redirect(page.address("issue", id))


@require_POST
@page("issues")
def change_issues(page: Page) -> HttpResponse:
    form = page.request.POST
    if form.get("action") not in _ACTIONS:
        raise Http404
    ids = [id for id in form.getlist("id") if id.isalnum()]
    changed = set_state(page.project.pk, ids, *_ACTIONS[form.get("action", "")])
    messages.success(
        page.request, ngettext("%(count)d issue changed.", "%(count)d issues changed.", changed) % {"count": changed}
    )
    back = form.get("back", "")
    return redirect(
        back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else page.address("issues")
    )
