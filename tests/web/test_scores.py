import json

import pytest
from django.core.management import call_command

from evaluations.scoring import refitting
from evaluations.scoring.alike import alike
from ingestion.dialects.definitions import make_spec
from tests.script import Script, attributes, tool
from tests.web.test_pages import MARKUP, heading

WEATHER = tool("get_weather", city="string") | {"description": "The weather in a city now."}
ASKS = [{"role": "user", "content": "What is the weather in Paris?"}]


def weather(sent, asked="Paris"):
    return Script([WEATHER], asks=f"What is the weather in {asked}?").call("get_weather", {"city": sent})


def calling(city, name="get_weather"):
    return {"calls": [{"name": name, "arguments": {"city": city}}]}


def score(api, *candidates, messages=ASKS):
    return api.post("/api/v1/score", {"messages": messages, "tools": [WEATHER], "candidates": candidates})


def label(api, call, **body):
    return api.client.put(f"/api/v1/calls/{call['id']}/label", body, "application/json")


def evaluation(span, **said):
    values = {f"gen_ai.evaluation.{key.replace('_', '.')}": value for key, value in said.items()}
    span.setdefault("events", []).append({"name": "gen_ai.evaluation.result", "attributes": attributes(values)})


def test_the_best_of_several_is_picked_and_a_hopeless_lot_advises_answering(api):
    reply = score(api, calling("Oslo"), calling("Paris"), {"calls": []}).json()
    assert (reply["best"], reply["advice"], len(reply["scores"])) == (1, "call", 3)
    assert score(api, calling("Paris", "launch")).json()["advice"] == "answer_directly"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("[", "not JSON: Expecting value: line 1 column 2"),
        ("[]", "must be a JSON object"),
        ({"messages": ASKS, "candidates": []}, "1 to 64 answers"),
        ({"messages": "hi", "candidates": [{}]}, "`messages` must be a list"),
        ({"messages": ASKS, "candidates": [{"calls": [7]}]}, "call 1 of candidate 1"),
    ],
)
def test_a_bad_request_names_its_fault(api, body, said):
    response = api.post("/api/v1/score", body)
    assert (response.status_code, said in response.json()["detail"]) == (400, True)


def test_pages_and_the_api_count_the_same_low_scores(api, member):
    lost = (
        Script([WEATHER], asks=ASKS[0]["content"])
        .call("get_weather", {"city": "Paris"})
        .call("launch", {}, error="No such tool")
    )
    api.send(weather("Paris"), lost)
    assert heading(page := member.get(api.page("scores"))) == "launch has the most low scores: 1 of 1 call"
    assert sum(page.context["low_chart"]["series"][0]["y"]) == api.get("scores")["total"]["low"]["count"] == 1
    assert heading(member.get(api.page("calls?is=low_score"))) == "1 call matches"
    steps = member.get(api.page(f"runs/{lost.trace_id}")).text.split('<a class="step')[1:]
    assert ["First fault" in step for step in steps] == [False, True]


def test_a_call_with_no_context_is_not_scored_and_says_so(api, member):
    script = Script()
    script.execute("c1", "get", {"a": 1})
    (call,) = api.send(script).calls()
    assert (call["reward"], call["unscored"], call["findings"]) == (None, "no_context", [])
    assert "None of these calls could be scored" in heading(member.get(api.page("scores")))


def test_a_person_outranks_the_api_and_both_an_event_and_labels_outlive_reevaluation(api, member):
    script = weather("Paris")
    evaluation(script.last_tool_span, name="tool_correctness", score_value=0, explanation="No.")
    (call,) = api.send(script).calls()
    assert call["label"] == {"right": False, "source": "feedback", "correct_tool": "", "comment": "No."}
    assert label(api, call, right=True).json() == {"changed": True}
    pane = member.post(
        api.page(f"calls/{call['id']}/label"), {"label": "wrong", "comment": MARKUP}, headers={"HX-Request": "true"}
    )
    assert ('aria-pressed="true">Wrong' in pane.text, "<img src=x" in pane.text) == (True, False)
    assert label(api, call, right=True).json() == {"changed": False}
    api.post("/api/v1/reevaluate", {})
    assert api.settle().calls()[0]["label"]["source"] == "person"
    assert "<img src=x" not in member.get(api.page("scores/labels")).text
    assert api.client.delete(f"/api/v1/calls/{call['id']}/label").status_code == 204
    assert api.calls()[0]["label"]["source"] == "person"
    member.post(api.page(f"calls/{call['id']}/label"), {"label": ""})
    assert api.calls()[0]["label"] is None


def test_an_evaluation_logged_days_later_on_the_models_span_labels_its_call(api):
    api.send(script := weather("Paris"))
    for name, verdict in (("user_feedback", "thumbs_up"), ("toxicity", "fail")):
        record = {
            "traceId": script.trace_id,
            "spanId": script.spans[1]["spanId"],
            "eventName": "gen_ai.evaluation.result",
        }
        record["attributes"] = attributes({"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.label": verdict})
        assert api.post("/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}).status_code == 200
    assert api.settle().calls()[0]["label"]["right"] is True


def test_labels_export_for_training_and_the_score_command_reads_them(api, tmp_path, capsys):
    mended = Script([WEATHER], asks="Weather in Rome?").call("get_weather", {"city": "Roma!"}, error="City not found")
    api.send(weather("Oslo"), weather("Paris"), weather("Lyon", "Nice"), mended.call("get_weather", {"city": "Rome"}))
    calls = {call["arguments"]["city"]: call for call in api.calls()}
    for city in ("Oslo", "Paris", "Roma!", "Rome"):
        label(api, calls[city], right=city in ("Paris", "Rome"))
    label(api, calls["Lyon"], right=False, correct_arguments={"city": "Nice"})
    pairs = map(json.loads, api.client.get("/api/v1/labels?kind=pairs").streaming_content)
    assert {
        (p["rejected"][0]["arguments"]["city"], p["chosen"][0]["arguments"]["city"], p["basis"]) for p in pairs
    } == {
        ("Oslo", "Paris", "same_conversation"),
        ("Lyon", "Nice", "correction"),
        ("Roma!", "Rome", "retry"),
    }
    (tmp_path / "l.jsonl").write_bytes(b"".join(api.client.get("/api/v1/labels").streaming_content))
    call_command("score", str(tmp_path / "l.jsonl"))
    assert sum('"overall"' in line for line in capsys.readouterr().out.splitlines()) == 5


def test_a_refit_is_adopted_only_when_it_wins_and_only_in_its_project(api, other, member):
    def refit():
        assert api.post("/api/v1/scores/refits", {}).status_code == 202
        refitting.run_due()
        return api.get("scores/refits")[0]

    assert "more labels" in refit()["figures"]["reason"]
    banned = WEATHER | {"name": "get_weather_v1"}
    for number in range(60):
        name = ("get_weather", "get_weather_v1")[number % 2]
        api.post(
            "/v1/traces", Script([WEATHER, banned], asks=ASKS[0]["content"]).call(name, {"city": "Paris"}).request()
        )
    for call in api.settle().calls():
        label(api, call, right=call["tool"] == "get_weather")
    body = {"messages": ASKS, "tools": [WEATHER, banned], "candidates": [calling("Paris", "get_weather_v1")]}
    assert refit()["in_use"]
    ours, theirs = (project.post("/api/v1/score", body).json()["scores"][0] for project in (api, other))
    assert (ours["overall"] < 0.3 < theirs["overall"], ours["version"] != theirs["version"]) == (True, True)
    member.post(api.page("scores/refit"), {"undo": ""})
    assert api.post("/api/v1/score", body).json()["scores"][0] == theirs


def test_descriptions_that_are_too_alike():
    said = {
        "find_order": "Look up an order by its id.",
        "get_order": "Look up an order by id.",
        "cancel_order": "Cancel an order that has not shipped, and refund it.",
        "查天气": "查询一个城市今天的天气",
        "看天气": "查询一个城市的天气",
    }
    pairs = alike([make_spec(name, text, None) for name, text in said.items()])
    assert {(pair.one.name, pair.other.name) for pair in pairs} == {("find_order", "get_order"), ("查天气", "看天气")}
