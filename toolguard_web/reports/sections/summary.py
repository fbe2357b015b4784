"""The first page, for someone who will read no other."""

from dataclasses import replace
from datetime import timedelta
from operator import itemgetter

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evaluations.core.statistics import Rate
from evaluations.results import call_queries as outcomes
from evaluations.results.scope import Scope
from ingestion.store.privacy import expiry
from toolguard_web.reports.columns import ISSUES
from toolguard_web.reports.document import Column, Drawing, Figure, Kind, Point, Section, Shape, Table
from toolguard_web.reports.drawing import charts
from toolguard_web.reports.figures import dollars, in_dollars
from toolguard_web.reports.sections.subject import Subject, table
from toolguard_web.reports.wording import rate_words, say

_FIXES = 3


def summary(subject: Subject, others: list[Section]) -> Section:
    scope, totals, link = subject.scope, subject.totals, subject.link
    runs = scope.count_runs()
    ended_badly = Rate(scope.count_runs(ended_badly=True), runs)
    periods = outcomes.over_time(scope, totals.calls)
    rates = {period.start: Rate(counts["error"], counts.total()) for period, counts in periods.items()}
    over_time = Shape(
        "over_time",
        _("Calls over time"),
        [
            Column("start", _("Period start"), Kind.TIME, lambda row: row[0]),
            Column("calls", _("Calls"), read=lambda row: row[1].total),
            Column("errors", _("Errors"), read=lambda row: row[1].count),
        ],
    )
    return Section(
        "summary",
        _("Summary"),
        _headline(totals),
        _explanation(scope, totals),
        needs_attention=bool(totals.errors),
        figures=[
            Figure(
                "calls",
                _("Calls"),
                totals.calls,
                note=say(ngettext("in %(count)s run", "in %(count)s runs", runs), count=runs),
                link=link("calls"),
            ),
            Figure(
                "errors",
                _("Failed"),
                totals.errors,
                note=rate_words(totals.error_rate),
                is_bad=bool(totals.errors),
                link=link("calls", **{"is": "failed"}),
            ),
            Figure(
                "silent_errors",
                _("Silent errors"),
                totals.silent if totals.with_content or totals.silent else None,
                note=_("reported as a success"),
                link=link("calls", **{"is": "silent"}),
            ),
            _cost(subject),
            Figure(
                "ended_badly",
                _("Runs that ended badly"),
                ended_badly,
                Kind.RATE,
                say(_("%(count)s of %(total)s"), count=ended_badly.count, total=runs),
                link=link("runs", show="ended_badly"),
            ),
        ],
        # Imported conversations all bear the minute of their import, which makes no chart.
        drawings=[Drawing(_("Calls over time, with the failed ones in red"), charts.failures(rates))]
        if sum(bool(rate.total) for rate in rates.values()) > 2
        else [],
        points=[Point(one.title, one.answer, one.needs_attention, one.key) for one in others if one.key != "basis"],
        tables=[_first_fixes(subject, others), table(over_time, list(rates.items()), printed=0)],
    )


def _first_fixes(subject: Subject, others: list[Section]) -> Table:
    """The top of the issues' own table, without the examples."""
    keys = ("title", "tool", "calls", "fix", "runs", "cost_usd", "code", "trend")
    columns = {column.key: replace(column, read=itemgetter(column.key)) for column in ISSUES.columns}
    issues = next((listed for one in others for listed in one.tables if listed.shape is ISSUES), None)
    count = min(sum(not row.alarm for row in subject.issues), _FIXES)
    shape = Shape("first_fixes", _("Fix these first"), [columns[key] for key in keys])
    first = table(shape, issues.rows[:count] if issues else [], _FIXES)
    return replace(first, links=issues.links if issues else [], as_cards=True)


def _cost(subject: Subject) -> Figure:
    lost, total = subject.costs.failures.cost, subject.costs.total
    return Figure(
        "failures_cost_usd",
        _("Spent on failed calls"),
        None if total is None else in_dollars(lost or 0),
        Kind.DOLLARS,
        _("model prices are unknown") if total is None else say(_("of %(total)s in model cost"), total=dollars(total)),
        link=subject.link("costs"),
    )


def _explanation(scope: Scope, totals: outcomes.Totals) -> str:
    removed = _("Runs of this period may have been erased or have passed the retention limit, and are not counted.")
    start = scope.since or (scope.midnight(scope.first_day) if scope.first_day else None)
    if not expiry.may_have_removed_runs(scope.project.pk, start):
        return (
            _against_before(scope, totals.error_rate)
            if totals.calls
            else _("Choose a longer period, or remove a filter.")
        )
    return f"{_against_before(scope, totals.error_rate)} {removed}".strip() if totals.calls else removed


def _headline(totals: outcomes.Totals) -> str:
    if not totals.calls:
        return _("No tool call is stored for this period")
    if not totals.errors and (totals.unconfirmed or not totals.with_content):
        return _("No failure was reported, but not every call has a result to check")
    if not totals.errors:
        words = ngettext("The one tool call did not fail", "None of %(calls)s tool calls failed", totals.calls)
    else:
        words = ngettext("The one tool call failed", "%(share)s of %(calls)s tool calls failed", totals.calls)
    return say(words, share=totals.error_rate, calls=totals.calls)


def _against_before(scope: Scope, now: Rate) -> str:
    """The rate has moved only if the intervals part."""
    if scope.since and scope.until:
        earlier = replace(scope, since=scope.since - min(scope.until - scope.since, timedelta(3650)), until=scope.since)
    elif scope.first_day and scope.last_day:
        last_day = scope.first_day - timedelta(1)
        length = min(scope.last_day - scope.first_day, timedelta(3650))
        earlier = replace(scope, first_day=last_day - length, last_day=last_day)
    else:
        return ""
    before = outcomes.totals(earlier).error_rate
    if not before.total:
        return ""
    if now.low > before.high:
        words = _("That is worse than in the period before, when %(share)s of %(calls)s failed.")
    elif now.high < before.low:
        words = _("That is better than in the period before, when %(share)s of %(calls)s failed.")
    else:
        words = _("That is about the same as in the period before, when %(share)s of %(calls)s failed.")
    return say(words, share=before, calls=before.total)
