from django.http import HttpResponse
from django.views.decorators.vary import vary_on_headers

from evaluations.core import prices
from evaluations.results import cost_queries
from evaluations.results.models import Issue
from ingestion.dialects import tags
from toolguard_web.dashboard.page import Page, page
from toolguard_web.search import issue_list, lists

_ROWS_SHOWN = 8


@vary_on_headers("HX-Request")
@page("costs")
def costs(page: Page) -> HttpResponse:
    scope, keys = page.scope, cost_queries.tag_keys(page.scope)
    key = page.query["by"] if tags.is_key(page.query.get("by", "")) else next(iter(keys), "")
    # The comparison reads every run, so in a large project the rest of the page does not wait for it.
    groups_follow = bool(key) and lists.is_large(scope) and page.request.headers.get("HX-Target") != "compare"
    priced = (summary for summary in issue_list.issues(scope, Issue.State.OPEN) if summary.cost)
    return page.render(
        "costs/costs.html",
        costs=cost_queries.costs(scope),
        tools=cost_queries.by_tool(scope)[:_ROWS_SHOWN],
        issues=sorted(priced, key=lambda summary: -(summary.cost or 0))[:_ROWS_SHOWN],
        keys=keys,
        key=key,
        groups=cost_queries.by_tag(scope, key) if key and not groups_follow else [],
        groups_follow=groups_follow,
        oversized_tokens=prices.OVERSIZED_TOKENS,
    )
