"""Rollups choose how calls are found and counted. Whichever way they choose, the calls must be the same."""

import itertools
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from evaluations.results import cost_queries, counting, retry_queries, rollups
from evaluations.results.call_queries import totals
from evaluations.results.models import CallRollup
from evaluations.results.scope import DIMENSIONS, Scope
from tests.script import Script, tool
from tests.web.test_erasure import erase
from toolguard_web.billing import clock
from toolguard_web.search import lists, newest, word_index


@pytest.fixture
def filled(api, other):
    rng, now = random.Random(1), timezone.now()
    for project in (api, other):
        scripts = []
        for _ in range(30):
            start = now - timedelta(hours=rng.uniform(0.1, 120))
            script = Script([tool("get", id="integer"), tool("put", id="integer")], model=rng.choice("ab"), start=start)
            for number in range(3):
                arguments = {"id": number // 2} | ({"extra": 1} if rng.random() < 0.3 else {})
                script.call(rng.choice(("get", "put")), arguments, error="Timed out" if rng.random() < 0.3 else None)
            scripts.append(script.request())
        project.send(*scripts)
    return api


def test_rare_and_common_filters_find_the_same_calls(filled, monkeypatch):
    everything = filled.calls()

    def has(call, code):
        return any(finding["code"] == code for finding in call["findings"])

    cases = [
        ({"model": "a"}, {}, lambda call: call["model"] == "a"),
        ({"tool": "get"}, {"status": "error"}, lambda call: call["tool"] == "get" and call["status"] == "error"),
        ({}, {"is": "invented"}, lambda call: has(call, "schema.unknown_key")),
        ({}, {"is": "retry"}, lambda call: call["retry_of"]),
        ({"model": "b"}, {"finding": "schema"}, lambda call: call["model"] == "b" and has(call, "schema.unknown_key")),
        ({}, {"q": "EXTRA"}, lambda call: "extra" in call["arguments"]),
        ({"tool": "put"}, {"q": "timed out"}, lambda call: call["tool"] == "put" and call["status"] == "error"),
        ({}, {"q": "Put", "finding": "schema"}, lambda call: call["tool"] == "put" and has(call, "schema.unknown_key")),
        ({"model": "a"}, {"metered": ".."}, lambda call: call["model"] == "a"),
        ({"tool": "get"}, {"metered": ".."}, lambda call: call["tool"] == "get"),
        ({}, {"metered": "..", "status": "error"}, lambda call: call["status"] == "error"),
    ]
    with_extra = {call["trace_id"] for call in everything if "extra" in call["arguments"]}
    monkeypatch.setattr(word_index, "_QUIET_SECONDS", 0)
    assert word_index.extend(filled.project.pk)
    for few, rare in itertools.product((0, 1000), repeat=2):
        monkeypatch.setattr(lists, "_FEW", few)
        monkeypatch.setattr(word_index, "INDEXED_ABOVE", few)
        monkeypatch.setattr(word_index, "MOST_RUNS", rare)
        assert {run.trace_id for run in lists.runs(Scope(filled.project), {"q": "Extra"})} == with_extra
        for wanted, matches in (
            ({"status": "error"}, cases[1][2]),
            ({"finding": "schema"}, lambda call: call["tool"] == "get" and has(call, "schema.unknown_key")),
        ):
            runs = lists.runs(Scope(filled.project, filters={"tool": "get"}), wanted)
            assert {run.trace_id for run in runs} == {call["trace_id"] for call in everything if matches(call)}
        for filters, wanted, matches in cases:
            scope, expected = Scope(filled.project, filters=filters), {c["id"] for c in everything if matches(c)}
            assert expected and {call.pk for call in lists.calls(scope, wanted)} == expected
            listed = lists.calls(scope, wanted, listed=True)
            assert (lists.known_total(scope, wanted) or lists.count_up_to(listed, 99)) == (len(expected), True)
    for filters in ({"tool": "put"}, {"tool": "put", "model": "a"}):
        traces = {call["trace_id"] for call in everything if filters.items() <= call.items()}
        assert {run.trace_id for run in Scope(filled.project, filters=filters).runs()} == traces


def test_the_newest_rows_are_the_same_by_leads_as_by_walking_back(filled, monkeypatch):
    monkeypatch.setattr(word_index, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(word_index, "_RUNS_AT_ONCE", 20)  # so that some runs are not indexed yet
    assert word_index.extend(filled.project.pk)
    for module, name, value in ((word_index, "INDEXED_ABOVE", 0), (newest, "_LATEST", 2), (newest, "_AHEAD", 0)):
        monkeypatch.setattr(module, name, value)
    today = timezone.localdate()
    scopes = [Scope(filled.project, filters=filters) for filters in ({}, {"tool": "get"}, {"model": "a"})]
    scopes += [Scope(filled.project, today - timedelta(days=3), last) for last in (None, today - timedelta(days=1))]
    asked = [{"status": "error"}, {"finding": "schema"}, {"status": "error", "finding": "schema"}, {"q": "extra"}, {}]
    asked += [{"status": "ok", "show": "clean"}, {"status": "error", "show": "clean"}, {"q": "nowhere"}]
    for scope, wanted in itertools.product(scopes, asked):
        calls = lists.calls(scope, wanted).order_by("-started_at", "-run_id", "-sequence")
        for find, rows in ((newest.calls, calls), (newest.runs, lists.runs(scope, wanted).order_by("-started_at"))):
            expected = list(rows.values_list("pk", flat=True))
            for needed in (1, 5, 100):
                found = find(scope, wanted, needed)
                assert found.ids == expected[: len(found.ids)], (scope, wanted, needed)
                assert len(found.ids) == len(expected) if found.are_all else len(found.ids) >= needed


@pytest.mark.parametrize("few", [0, 1000])
def test_the_calls_metered_on_a_day_can_be_narrowed_further(api, other, monkeypatch, few):
    monkeypatch.setattr(lists, "_FEW", few)
    for days in (1, 2):
        with clock.set_to(timezone.now() + timedelta(days=days)):
            for project in (api, other):
                project.send(Script().call(f"good_{days}", {}).call(f"bad_{days}", {}, error="Timed out"))
            last_day = clock.now().date()
    scope = Scope(api.project, since=timezone.now() - timedelta(hours=2))
    for wanted, tools in (({}, ["bad_2", "good_2"]), ({"status": "error"}, ["bad_2"]), ({"key": "none"}, [])):
        found = lists.calls(scope, wanted | {"metered": str(last_day)}, listed=True)
        assert sorted(call.tool for call in found) == tools


def test_recent_hours_are_counted_from_rollups_until_they_expire(filled, monkeypatch):
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    for back, from_rollups in ((23, True), (70, True), (100, False)):
        scope = Scope(filled.project, since=this_hour - timedelta(hours=back), until=this_hour - timedelta(hours=2))
        assert scope.has_rollups is from_rollups
        assert totals(scope).calls == scope.calls().count() > 0
    monkeypatch.setattr(rollups, "HOURS_KEPT", -5)
    counting.expire_hours()
    assert set(CallRollup.objects.values_list("hour", flat=True)) == {rollups.WHOLE_DAY}
    assert totals(Scope(filled.project)).calls == 90


def test_a_run_matches_only_if_one_call_meets_every_filter(api):
    rng, tools = random.Random(2), [tool("get", id="integer"), tool("put", key="integer")]
    for number in range(25):
        script = Script(tools, conversation=f"c{number}", agent=rng.choice("xy"))
        for _ in range(rng.randint(1, 3)):
            script.model = rng.choice("ab")
            script.call(rng.choice(("get", "put")), {"id": rng.random()})
            script.agent = rng.choice("xy")
            script.next_trace()
        api.send(script)
    calls = list(Scope(api.project).calls().values("run_id", *DIMENSIONS))
    assert len({(call["run_id"], call["agent"]) for call in calls}) > 25  # some runs have both agents
    values = {name: {call[name] for call in calls} for name in ("agent", "tool", "model", "schema_version")}
    for names in (*itertools.combinations(values, 2), *itertools.combinations(values, 3)):
        for chosen in itertools.product(*(values[name] for name in names)):
            filters = dict(zip(names, chosen, strict=True))
            expected = {call["run_id"] for call in calls if filters.items() <= call.items()}
            scope = Scope(api.project, filters=filters)
            assert {run.pk for run in scope.runs()} == expected, filters
            assert scope.count_runs() == len(expected), filters


def test_rollups_count_runs_and_their_costs_as_the_runs_do(filled):
    growing = Script([tool("get", id="integer")], conversation="growing", model="a")
    for model in "abb":
        growing.model = model
        filled.send(growing.call("get", {"id": 1}, error="Timed out").request())
        growing.next_trace()
    erase(filled, "traces", filled.calls()[0]["trace_id"])
    long_ago = timezone.now() - timedelta(days=30)
    for filters in ({}, {"tool": "get"}, {"model": "b"}):
        counted, read = Scope(filled.project, filters=filters), Scope(filled.project, since=long_ago, filters=filters)
        assert (counted.has_run_rollups, read.has_run_rollups) == (True, False)
        assert counted.count_runs() == read.count_runs() > 0
        assert counted.count_runs(errors__gt=0) == read.count_runs(errors__gt=0) > 0
        assert cost_queries.costs(counted).models == cost_queries.costs(read).models != []
        assert retry_queries.endings(counted) == retry_queries.endings(read)
        assert len(retry_queries.endings(counted)[0].by_retries) > 1
    assert Scope(filled.project).count_runs() == 30
