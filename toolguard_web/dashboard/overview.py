from django.http import HttpResponse

from evaluations.results import call_queries as outcomes
from evaluations.results import cost_queries
from evaluations.results import retry_queries as retries
from evaluations.results import version_queries as adherence
from evaluations.results.models import Issue
from toolguard_web.dashboard import charts
from toolguard_web.dashboard.page import Page, page
from toolguard_web.search import issue_list

_ISSUES_SHOWN = 5
_TOOLS_SHOWN = 6


@page("overview")
def overview(page: Page) -> HttpResponse:
    scope = page.scope
    totals = outcomes.totals(scope)
    if not totals.calls:
        drifts = issue_list.issues(scope, Issue.State.OPEN)  # decisions can be sent without any calls
        return page.render("overview/overview.html", totals=totals, runs=scope.count_runs(), issues=drifts)
    tools, issues = outcomes.tools(scope), issue_list.issues(scope, Issue.State.OPEN)
    by_status = outcomes.over_time(scope, totals.calls)
    successions = adherence.successions(scope, peers=True)
    shown = issue_list.describe(scope, issues[:_ISSUES_SHOWN], examples=True)
    top = next((one for one in shown if not one.alarm), None)
    return page.render(
        "overview/overview.html",
        totals=totals,
        runs=scope.count_runs(),
        worst=tools[0],
        tools=tools[:_TOOLS_SHOWN],
        scale=max(tool.error_rate.high for tool in tools[:_TOOLS_SHOWN]),
        issues=shown,
        top=top,
        example=top and top.example,
        costs=cost_queries.wastes(scope),
        issue_count=len(issues),
        successions=successions,
        shifts=adherence.shifts(successions)[:2],
        retries=retries.summary(scope),
        kinds=dict(retries.worked_by(scope, "retry_kind")),
        failures_chart=charts.failures(page, by_status),
        calls_chart=charts.calls(page, by_status),
    )
