"""The calls behind any number on any page."""

from typing import Any

from django.db.models import prefetch_related_objects
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from evaluations.config import display_names
from evaluations.results.lineage.flows import DRIFTED
from evaluations.results.lineage.models import Flow
from evaluations.results.models import EvaluatedCall, Issue
from toolguard_web.dashboard.page import Page, page
from toolguard_web.reports import exports, streaming
from toolguard_web.search import lists, newest

_IS = {
    "failed": _("failed, apart from tests and builds"),
    "silent": _("looked fine, but its result shows an error"),
    "invalid": _("breaks its schema"),
    "invented": _("has an undeclared key"),
    "preventable": _("would be prevented by strict mode"),
    "empty": _("has an empty result"),
    "oversized": _("has an oversized result"),
    "unchecked": _("has arguments that were not checked"),
    "retry": _("is a retry"),
    "avoidable": _("failed, apart from outages"),
    "retry_not_failed": _("is a retry that did not fail"),
    "layered": _("was retried inside the tool"),
    "guarded": _("was checked by the guard"),
    "stopped": _("was stopped by the guard"),
    "repaired": _("was repaired by the guard"),
    "would_repair": _("would have been repaired"),
    "would_stop": _("would have been stopped"),
    "wrong": _("is known to be wrong"),
    "uncaught": _("would be caught by nothing"),
    "caught_by_decoding": _("would be prevented by constrained decoding"),
    "caught_by_rules": _("would be stopped by the guard's rules"),
    "caught_by_score": _("is wrong, and scores low"),
    "low_score": _("has a low score"),
    "unscored": _("has no reliable score"),
    "labelled": _("is labelled"),
    "labelled_wrong": _("is labelled wrong"),
}
_CHIPS: dict[str, tuple[Any, dict[str, Any]]] = {
    "cause": (_("Cause"), display_names.CAUSES),
    "error_class": (_("Type of error"), display_names.CODES),
    "kind": (_("Kind"), display_names.HABITS),
    "field": (_("Field"), {}),
    "other_tool": (_("Confused with"), {}),
    "retry_cause": (_("Retry after"), display_names.CAUSES),
    "retry_kind": (_("Retry"), {}),
    "attempt": (_("Attempt"), {}),
    "is": (_("Call"), _IS),
    "issue": (_("Issue"), {}),
    "flow": (_("Flow"), {}),
    "scorer": (_("Scored by"), {}),
    "guard": (_("Guard"), display_names.GUARD),
    "metered": (_("Metered on"), {}),
    "key": (_("API key"), {}),
    "charge": (_("Charge"), {"billed": _("Billed"), "unbilled": _("Not billed")}),
    "trace_id": (_("Trace"), {}),
    "conversation_id": (_("Conversation"), {}),
}


@page("calls")
def calls(page: Page) -> HttpResponseBase:
    if format := streaming.wanted(page.request):
        return exports.calls(lists.calls(page.scope, page.query), format)
    rows = page.paginate_newest(newest.calls, lists.known_total(page.scope, page.query))
    prefetch_related_objects(list(rows), "facts", "analysis", "findings")
    issues = Issue.objects.filter(project=page.project, pk=page.query.get("issue", ""))
    stored = {"issue": {issue.pk: issue.title for issue in issues}, "flow": _flow_names(page)}
    chips = [
        (
            title,
            stored.get(name, names).get(page.query[name], page.query[name]),
            page.changed(**{name: None}),
        )
        for name, (title, names) in _CHIPS.items()
        if name in page.query
    ]
    return page.render(
        "runs/calls.html",
        rows=rows,
        chips=chips,
        whole_words="q" in page.query and lists.searches_whole_words(page.scope),
    )


def _flow_names(page: Page) -> dict[str, Any]:
    given = page.query.get("flow", "")
    flow = (
        Flow.objects.filter(project=page.project, key__startswith=given.rstrip(DRIFTED)).first()
        if len(given) > 1
        else None
    )
    if not flow:
        return {DRIFTED: _("drifted")}
    seam = f"{flow.source_tool + flow.source_field or display_names.SOURCES[flow.kind]} → {flow.field}"
    return {given: f"{seam}, {_('drifted')}" if given.endswith(DRIFTED) else seam}


@page("runs")
def call(page: Page, id: str) -> HttpResponse:
    found = get_object_or_404(EvaluatedCall, project=page.project, pk=id)
    return redirect(page.address("run", found.trace_id, call=found.pk))
