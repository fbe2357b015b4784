"""What the models cost, and the tags that runs are compared by."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.config.models import ModelPrice
from evaluations.core import prices
from tests import copies
from tests.conftest import Api
from tests.script import Script, attributes

USAGE = {
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.cache_read.input_tokens": 600,
    "gen_ai.usage.output_tokens": 50,
}
OWN = prices.Price(input=2, output=10, cache_read=0.5)
EACH = 400 * 2 + 600 * 0.5 + 50 * 10  # millionths of a dollar


def with_usage(script, usage=USAGE, **tags):
    for span in (span for span in script.spans if span["name"] == "chat"):
        own = [item for item in span["attributes"] if not item["key"].startswith("gen_ai.usage.")]
        span["attributes"] = own + attributes(usage)
    script.root["attributes"] += attributes(tags)
    return script


def turn_of(model, usage=USAGE):
    return with_usage(Script(model=model).answer(), usage).run().turns[0]


@pytest.fixture
def priced(api):
    ModelPrice.objects.create(project=api.project, model="house-*", input=2, output=10, cache_read="0.5")
    failing = Script(model="house-1").call("get", {"id": 1}, error="timed out").call("get", {"id": 1}).answer()
    clean = Script(model="house-1").call("find", {}).answer()
    return api.send(
        with_usage(failing, **{"user.id": "u1", "metadata.plan": "free", "tags": ["beta"]}),
        with_usage(clean, **{"user.id": "u2", "metadata.plan": "paid"}),
    )


def test_the_senders_figure_comes_first_then_the_projects_price_then_the_table():
    assert prices.cost_of(turn_of("gpt-4o", USAGE | {"gen_ai.usage.cost": "0.25"}), {"gpt-4o": OWN}) == 250_000
    assert prices.cost_of(turn_of("gpt-4o"), {"gpt-*": OWN, "*": prices.Price(9, 9)}) == EACH
    assert prices.cost_of(turn_of("gpt-4o"), {}) == 400 * 2.5 + 600 * 1.25 + 50 * 10


def test_an_unknown_price_or_token_count_is_not_zero(api, member):
    assert prices.cost_of(turn_of("gpt-4o", {}), {}) is None
    costs = api.send(with_usage(Script(model="house-1").call("get", {}, error="down"))).get("costs")
    assert (costs["cost_usd"], costs["unpriced"], costs["failures"]) == (None, 1, {"calls": 1, "cost_usd": None})
    assert "The cost of these runs is unknown" in member.get(api.page("costs")).text


@given(st.integers(1, 10**7), st.integers(0, 10**7), st.integers(0, 10**5), st.integers(1, 9))
def test_calls_never_cost_more_than_the_answer_that_asked_for_them(fresh, cached, output, count):
    script = Script(model="house-1")
    script.ask(*[("get", {"id": id}) for id in range(count)])
    run = with_usage(script, dict(zip(USAGE, (fresh + cached, cached, output), strict=True))).run()
    whole = prices.cost_of(run.turns[0], {"*": OWN})
    assert whole == round(fresh * 2 + cached * 0.5 + output * 10)
    assert whole - count < sum(prices.share_of(call, {"*": OWN}) for call in run.calls) <= whole


def millionths(dollars):
    return round(float(dollars) * 10**6)


def test_cost_by_model_tool_and_issue_and_of_failures_and_retries(priced):
    costs = priced.get("costs")
    assert [(row["model"], row["answers"], millionths(row["cost_usd"])) for row in costs["models"]] == [
        ("house-1", 5, 5 * EACH)
    ]
    assert [millionths(costs[kind]["cost_usd"]) for kind in ("failures", "retries", "loops")] == [EACH, EACH, 0]
    assert {row["tool"]: millionths(row["cost_usd"]) for row in costs["tools"]} == {"get": 2 * EACH, "find": EACH}
    assert [millionths(issue["cost_usd"]) for issue in priced.get("issues")] == [EACH]
    assert Api("other").get("costs")["models"] == []


def test_a_new_price_applies_on_reevaluation(priced):
    ModelPrice.objects.update(input=4, output=20, cache_read=1)
    priced.post("/api/v1/reevaluate", {})
    assert millionths(priced.settle().get("costs")["cost_usd"]) == 10 * EACH


def test_an_oversized_result_costs_its_excess_once(api):
    ModelPrice.objects.create(project=api.project, model="*", input=2, output=10)
    api.send(with_usage(Script().call("read", {}, "word " * 12_000)))
    oversized = api.get("costs")["oversized_results"]
    assert (oversized["calls"], millionths(oversized["cost_usd"])) == (1, 5_000 * 2)


@pytest.mark.parametrize("query", ["user_id=u1", "tag=beta", "metadata.plan=free", "user_id=u1&tag=beta"])
def test_tags_filter_the_api_and_the_pages(priced, member, query):
    assert [call["tool"] for call in priced.get(f"calls?{query}")["results"]] == ["get", "get"]
    assert [(row["tool"], row["errors"]) for row in priced.get(f"tools?{query}")] == [("get", 1)]
    assert millionths(priced.get(f"costs?{query}")["cost_usd"]) == 3 * EACH
    assert "1 of 2 calls" in member.get(priced.page(f"tools?{query}")).text


def test_runs_are_compared_by_a_tag(priced, member):
    groups = priced.get("costs?by=metadata.plan")["groups"]
    found = [(row["value"], row["calls"], row["error_rate"]["count"], millionths(row["cost_usd"])) for row in groups]
    assert found == [("free", 2, 1, 3 * EACH), ("paid", 1, 0, 2 * EACH)]
    assert priced.client.get("/api/v1/costs?by=colour").status_code == 400
    assert "user_id=u2" in member.get(priced.page("costs")).text


def test_in_a_large_project_the_comparison_follows_the_page(priced, member, monkeypatch):
    monkeypatch.setattr("toolguard_web.search.word_index.INDEXED_ABOVE", 0)
    first = member.get(priced.page("costs")).text
    assert "Adding up the runs" in first and "user_id=u2" not in first
    later = member.get(priced.page("costs"), headers={"HX-Target": "compare"}).text
    assert "Adding up the runs" not in later and "user_id=u2" in later


def test_a_report_takes_a_tag_and_has_the_costs(priced):
    report = json.loads(priced.client.get(f"/api/v1/reports/{copies.report(priced, user_id='u2')}.json").getvalue())
    assert report["sections"]["costs"]["answer"] == "The models cost $0.003"
