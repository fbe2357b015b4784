import json
import math
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.checks.first_fault import first_fault
from evaluations.checks.pipeline import evaluate
from evaluations.checks.reward import builtin, measures, refit
from evaluations.core.policy import Policy
from evaluations.scoring.candidates import Unscorable, score_candidates, tool_distribution, tool_distributions
from evaluations.scoring.transcripts import as_run
from tests.script import Script, tool


def described(name, description, **properties):
    return tool(name, **properties) | {"description": description}


WEATHER = described(
    "get_weather",
    "Get the current weather in a city.",
    city={"type": "string", "description": "The name of the city."},
    unit={"type": "string", "description": "The unit of temperature.", "enum": ["celsius", "fahrenheit"]},
)
BALANCE = described("get_balance", "Get the balance of a bank account.", account_id="string")
CLOSE = described("close_account", "Close a bank account for good.", account_id="string")
ORDERS = described("list_orders", "List a customer's orders.", email="string")
CANCEL = described("cancel_order", "Cancel an order.", order_id="string")
TOOLS = [WEATHER, BALANCE, CLOSE, ORDERS, CANCEL]
IN_OSLO = "What is the weather in Oslo, in fahrenheit?"
RIGHT = {"city": "Oslo", "unit": "fahrenheit"}
LISTED = [{"order_id": "A-55120", "product": "desk lamp"}, {"order_id": "A-55871", "product": "garden hose"}]


def answer(*calls):
    return {"calls": [{"name": name, "arguments": arguments} for name, arguments in calls]}


def rewards(asks, *candidates, tools=TOOLS):
    return score_candidates([{"role": "user", "content": asks}], tools, list(candidates))


def last(script, policy=None):
    evaluation = script.evaluation(policy)
    return evaluation[evaluation.run.calls[-1]]


def same(*rewards):
    """But for rounding, which depends on how many calls are scored at once."""
    first = rewards[0]
    return all(r.overall == pytest.approx(first.overall, abs=1e-4) and r.reasons == first.reasons for r in rewards)


def cancelling(order_id):
    script = Script(TOOLS, asks="I am ana@mail.org. Please cancel my order for the garden hose.")
    return script.call("list_orders", {"email": "ana@mail.org"}, LISTED).call("cancel_order", {"order_id": order_id})


def test_a_right_call_scores_high_and_its_aspects_multiply_to_the_score():
    verdict = last(Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT))
    reward = verdict.reward
    assert reward.overall > 0.8 and not (reward.reasons or reward.doubt or verdict.findings or verdict.unscored)
    aspects = (reward.selection, reward.arguments, reward.format, reward.necessity)
    assert math.prod(aspects) == pytest.approx(reward.overall, abs=1e-3)


def test_a_wrong_option_is_named_beside_the_one_that_was_asked_for():
    verdict = last(Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"unit": "celsius"}))
    (finding,) = verdict.findings
    assert (finding.code, finding.severity, finding.path) == ("reward.wrong_value", "warning", "/unit")
    assert finding.message == '`unit` is "celsius", but the user asked for "fahrenheit".'
    assert finding.rule == f"builtin {builtin.version()}"


def test_a_wrong_tool_is_named_beside_the_better_one():
    script = Script(TOOLS, asks="What is the balance of account 88213?").call("close_account", {"account_id": "88213"})
    (finding,) = last(script, Policy(overrides={("", ""): {"low_score_percent": 50}})).findings
    assert (finding.code, finding.other_tool) == ("selection.wrong_tool", "get_balance")


def test_a_call_that_nothing_asks_for_is_unneeded_and_answering_directly_wins():
    asks, call = "Who wrote the novel Middlemarch?", ("get_weather", {"city": "London", "unit": "celsius"})
    assert [f.code for f in last(Script([WEATHER], asks=asks).call(*call)).findings] == ["necessity.unneeded_call"]
    calling, answering = rewards(asks, answer(call), answer(), tools=[WEATHER])
    assert calling.overall < 0.3 < 0.7 < answering.overall
    calling, answering = rewards(IN_OSLO, answer(("get_weather", RIGHT)), answer())
    assert calling.overall > answering.overall


@pytest.mark.parametrize("stray", [{"id": None}, {"x": 1}])
def test_a_stray_key_is_a_fault_of_format_and_leaves_the_call_as_needed(stray):
    edit, sent = described("edit", "", old="string", new="string"), {"old": "colour", "new": "color"}
    plain, with_stray = rewards(
        "Replace colour with color.", answer(("edit", sent)), answer(("edit", sent | stray)), tools=[edit]
    )
    assert with_stray.overall < plain.overall and with_stray.necessity == pytest.approx(plain.necessity, abs=0.001)
    assert [reason.variant.name for reason in with_stray.reasons] == ["format"]


def test_a_tool_with_no_description_is_judged_by_its_name():
    undescribed = [tool("get_weather", city="string")]
    call = answer(("get_weather", {"city": "Paris"}))
    calling, answering = rewards("What is the weather in Paris?", call, answer(), tools=undescribed)
    assert calling.overall > 0.7 > answering.overall


def test_in_mid_conversation_the_right_record_beats_its_neighbour_and_an_invented_one():
    right, neighbour, invented = (last(cancelling(order)) for order in ("A-55871", "A-55120", "A-90417"))
    assert right.reward.overall > 0.7 and not right.findings
    assert neighbour.reward.overall < right.reward.overall - 0.1
    assert [(finding.code, finding.path) for finding in invented.findings] == [("lineage.invented", "/order_id")]
    assert invented.reward.overall < 0.5


def test_chinese_requests_are_scored_against_english_tools():
    right, wrong_value, wrong_tool = rewards(
        "帮我查一下账户 88213 的余额",
        answer(("get_balance", {"account_id": "88213"})),
        answer(("get_balance", {"account_id": "10001"})),
        answer(("cancel_order", {"order_id": "88213"})),
    )
    assert right.overall > max(0.6, wrong_value.overall, wrong_tool.overall) and not right.doubt


def test_a_score_uses_nothing_that_came_after_the_call():
    def script(**ending):
        return Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"city": "Bergen"}, **ending)

    later = script(result={"city": "Bergen"}).say("Yes, Bergen is what I meant.").call("get_weather", RIGHT).answer()
    first = [s.evaluation() for s in (script(), script(error="City not found"), later)]
    assert same(*(evaluation[evaluation.run.calls[0]].reward for evaluation in first))


def test_a_candidate_gets_the_score_that_the_call_gets_afterwards():
    messages = [
        {"role": "system", "content": "Be careful and exact."},
        {"role": "user", "content": "I am ana@mail.org. Please cancel my order for the garden hose."},
        {
            "role": "assistant",
            "tool_calls": [{"id": "c0", "function": {"name": "list_orders", "arguments": '{"email": "ana@mail.org"}'}}],
        },
        {"role": "tool", "tool_call_id": "c0", "content": json.dumps(LISTED)},
    ]
    orders = ("A-55871", "A-55120", "A-90417")
    together = score_candidates(messages, TOOLS, [answer(("cancel_order", {"order_id": order})) for order in orders])
    assert all(map(same, together, (last(cancelling(order)).reward for order in orders)))


def test_every_form_of_tools_and_arguments_gives_the_same_score():
    name, description, schema = WEATHER["name"], WEATHER["description"], WEATHER["parameters"]
    forms = (
        WEATHER,
        {"type": "function", "function": WEATHER},
        {"name": name, "description": description, "input_schema": schema},
        {"name": name, "description": description, "inputSchema": schema},
    )
    both = (answer((name, RIGHT)), answer((name, json.dumps(RIGHT))))
    assert same(*(reward for form in forms for reward in rewards(IN_OSLO, *both, tools=[form])))


def test_several_calls_are_judged_together():
    oslo, lima = ("get_weather", RIGHT), ("get_weather", RIGHT | {"city": "Lima"})
    whole, invented = rewards(
        "What is the weather in Oslo and in Lima, in fahrenheit?",
        answer(oslo, lima),
        answer(oslo, ("get_weather", RIGHT | {"city": "Quito"})),
    )
    assert whole.overall > max(0.7, invented.overall)


def test_calls_that_cannot_run_score_low_on_the_aspect_at_fault():
    broken, unknown = rewards(IN_OSLO, answer(("get_weather", '{"city": Oslo}')), answer(("forecast", RIGHT)))
    assert broken.format < 0.05 and unknown.selection < 0.05


def test_a_failure_or_a_rules_finding_stands_alone():
    failed = last(Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"unit": "celsius"}, error="Timed out"))
    invalid = last(Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"unit": "kelvin"}))
    assert failed.reward.overall < 0.3 and [f.code for f in failed.findings] == ["execution.error"]
    assert [f.code for f in invalid.findings] == ["schema.enum"]


def test_the_threshold_is_the_projects_to_set():
    def findings(arguments, percent):
        policy = Policy(overrides={("", "get_weather"): {"low_score_percent": percent}})
        return last(Script(TOOLS, asks=IN_OSLO).call("get_weather", arguments), policy).findings

    assert findings(RIGHT, 100) and not findings(RIGHT | {"unit": "celsius"}, 0)


def test_without_the_conversation_there_is_no_score():
    script = Script(TOOLS)
    script.execute("call_1", "get_weather", RIGHT)
    script.execute("call_2", "get_weather", None)
    evaluation = script.evaluation()
    assert [(evaluation[call].reward, evaluation[call].unscored) for call in evaluation.run.calls] == [
        (None, "no_context"),
        (None, "no_arguments"),
    ]
    assert (builtin.lowest_score(evaluation), first_fault(evaluation)) == (None, None)


@pytest.mark.parametrize(
    ("tools", "asks", "doubt"),
    [
        (TOOLS, "Millainen sää Helsingissä on huomenna aamulla?", "unfamiliar_language"),
        (None, IN_OSLO, "no_definition"),
    ],
)
def test_a_score_in_doubt_says_so_and_raises_no_finding(tools, asks, doubt):
    verdict = last(Script(tools, asks=asks).call("close_account", {"account_id": "12345"}))
    assert (verdict.reward.doubt, [f for f in verdict.findings if f.family == "reward"]) == (doubt, [])


def test_a_run_is_marked_where_it_first_went_wrong():
    evaluation = cancelling("A-90417").call("cancel_order", {"order_id": "A-11111"}, error="No such order").evaluation()
    score, first_wrong = builtin.lowest_score(evaluation), first_fault(evaluation)
    assert score == min(evaluation[call].reward.overall for call in evaluation.run.calls)
    assert first_wrong is evaluation.run.calls[1]
    assert first_fault(cancelling("A-55871").evaluation()) is None


def test_the_distribution_covers_every_tool_and_none():
    chances = tool_distribution([{"role": "user", "content": IN_OSLO}], TOOLS)
    assert chances.keys() == {None, *(one["name"] for one in TOOLS)} and sum(chances.values()) == pytest.approx(1)
    assert max(chances, key=chances.get) == "get_weather"
    assert (
        tool_distributions(Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT).evaluation())[0].keys()
        == chances.keys()
    )


def labelled(count, *, celsius_is_right):
    """A project whose tool must always be called in celsius, whatever the user says; or an ordinary one."""
    examples = []
    for number in range(count):
        unit = ("celsius", "fahrenheit")[number % 2]
        evaluation = Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"unit": unit}).evaluation()
        examples.append((evaluation, evaluation.run.calls[0], (unit == "celsius") == celsius_is_right))
    return examples


def test_a_refit_that_wins_changes_scores_and_their_version():
    result = refit.fit(labelled(60, celsius_is_right=True))
    assert result.wins and result.after.log_loss < result.before.log_loss
    policy = Policy(reward_adjustment=json.loads(json.dumps(result.adjustment)))
    script = Script(TOOLS, asks=IN_OSLO).call("get_weather", RIGHT | {"unit": "celsius"})
    verdict = last(script, policy)
    assert verdict.reward.overall > 0.5 and not verdict.findings
    assert verdict.reward.version == builtin.version(policy) != builtin.version()
    for_other_weights = replace(policy, reward_adjustment=result.adjustment | {"weights": "older"})
    assert last(script, for_other_weights).reward == last(script).reward


def test_a_refit_says_how_many_more_labels_it_takes():
    result = refit.fit(labelled(25, celsius_is_right=True))
    assert (result.wins, result.labels_needed, result.adjustment) == (False, 15, None) and "15 more" in result.reason
    assert refit.fit([]).labels_needed == refit.FEWEST_LABELS


def test_a_refit_loses_when_it_only_learns_its_own_runs():
    examples = []
    for run in range(10):
        name = f"get_weather_{'abcdefghij'[run]}"
        script = Script([WEATHER | {"name": name}], asks=IN_OSLO)
        script.ask(*[(name, RIGHT)] * 5)
        evaluation = script.evaluation()
        examples += [(evaluation, call, run > 1) for call in evaluation.run.calls]
    result = refit.fit(examples)
    assert not result.wins and result.reason and result.adjustment is None


@pytest.mark.parametrize(
    ("messages", "candidates", "complaint"),
    [
        ("Hello", [], "`messages` must be a list"),
        (["Hello"], [], "message 1 is not an object"),
        ([], [{"calls": 3}], "candidate 1 must be"),
        ([], [answer(), {"calls": [{"arguments": {}}]}], "call 1 of candidate 2"),
    ],
)
def test_malformed_input_is_refused_with_its_place(messages, candidates, complaint):
    with pytest.raises(Unscorable, match=complaint):
        score_candidates(messages, TOOLS, candidates)


ODD_TEXT = st.text(max_size=30) | st.sampled_from(
    ["2023-02-31 25:61", "0000-01-01", "1e99", "9" * 400, "十十千", "İİİ x", "today 9999-12-31", "٣ ²", "-", "a@", " "]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ODD_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["city", "unit", "", "7"]), inner),
    max_leaves=8,
)
ANY_SCHEMA = st.dictionaries(
    st.sampled_from(["type", "enum", "default", "description", "items", "properties", "required", "anyOf"]), ANY_JSON
)


@settings(max_examples=150, deadline=None)
@given(ODD_TEXT, ANY_JSON, ANY_JSON, ANY_SCHEMA)
def test_any_input_gets_a_probability(asks, result, arguments, schema):
    messages = [
        {"role": "user", "content": asks},
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "get_weather", "arguments": arguments}}]},
        {"role": "tool", "tool_call_id": "a", "content": json.dumps(result)},
    ]
    tools = [described("get_weather", asks, city=schema, unit="string")]
    calls = [("get_weather", value) for value in (arguments, result, {"city": asks, "unit": arguments})]
    for reward in score_candidates(messages, tools, [answer(), answer(*calls), *map(answer, calls)]):
        assert 0 <= reward.overall <= 1


def test_the_work_per_call_does_not_grow_with_the_run():
    def seconds_per_call(count):
        messages = []
        for n in range(count):
            request = {"id": f"call_{n}", "function": {"name": "cancel_order", "arguments": {"order_id": f"A-{n}01"}}}
            result = {"order_id": f"A-{n + 1}01", "note": f"order number {n} was cancelled " * 20}
            messages += [
                {"role": "user", "content": f"Now cancel order A-{n}01, please. " * 5},
                {"role": "assistant", "content": f"Cancelling {n}.", "tool_calls": [request]},
                {"role": "tool", "tool_call_id": f"call_{n}", "content": json.dumps(result)},
            ]
        evaluation = evaluate(as_run({"messages": messages, "tools": TOOLS}), Policy())
        start = time.process_time()
        builtin.score(evaluation)
        seconds = time.process_time() - start
        assert evaluation[evaluation.run.calls[-1]].reward.overall > 0.5  # nor does length alone sink a score
        return seconds / count

    assert seconds_per_call(2000) < 3 * seconds_per_call(200)


def test_numpy_is_not_loaded_until_something_is_scored():
    program = (
        "import sys, evaluations.scoring.candidates, evaluations.checks.reward.refit; sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_measures_count_ties_as_half_and_calibration_by_output():
    row = [measures.Scored(0.9, True, True, 9), measures.Scored(0.9, False, True), measures.Scored(0, False, False)]
    figures = measures.of_candidates([row])
    assert (figures["pairs"], figures["hard_pairs"], figures["ece"]) == (0.75, 0.5, pytest.approx(0))
