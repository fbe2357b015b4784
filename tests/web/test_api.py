import base64
import io
import json

import pytest
from django.core.management import call_command

from tests.script import Script, tool
from toolguard_web.api.calls import CallSerializer, FindingSerializer


def test_a_call_has_the_documented_shape_and_exact_values(api):
    arguments = {"id": 2**70, "note": "nul\0"}
    (call,) = api.send(Script([tool("get", id="integer")], conversation="c1").call("get", arguments)).calls()
    assert call.keys() == CallSerializer().fields.keys()
    assert call["findings"][0].keys() == FindingSerializer().fields.keys()
    assert (call["arguments"], call["conversation_id"], call["position"], call["duration_ms"]) == (
        arguments,
        "c1",
        0,
        10,
    )
    assert api.get(f"calls/{call['id']}") == call


def test_paging_visits_each_call_once_also_when_they_share_a_time(api):
    asks = [{"role": "assistant", "tool_calls": [{"id": str(n), "function": {"name": "f"}} for n in range(3)]}]
    api.post("/api/v1/import", [{"id": name, "messages": asks} for name in "abc"]) and api.settle()
    seen, address = [], "/api/v1/calls?limit=2"
    while address:
        page = api.client.get(address).json()
        seen, address = seen + [call["id"] for call in page["results"]], page["next"]
    assert len(seen) == len(set(seen)) == 9


def test_filters(api):
    wanted = Script([tool("b")], conversation="c2", model="m2").call("b", {"x": 1}, error="timed out")
    api.send(Script(conversation="c1").call("a", {}), wanted)
    queries = {
        "trace_id": wanted.trace_id.upper(),
        "conversation_id": "c2",
        "tool": "b",
        "model": "m2",
        "status": "error",
        "cause": "timeout",
        "q": "timed",
    }
    for query in [*queries.items(), ("finding", "schema.unknown_key"), ("finding", "schema")]:
        assert [call["tool"] for call in api.calls(**dict([query]))] == ["b"], query


@pytest.mark.parametrize(
    "query", ["limit=0", "cursor=zzz", "status=fine", "since=yesterday", "last_day=9999-12-31", "tool=%00"]
)
def test_a_bad_parameter_is_named(api, query):
    response = api.client.get(f"/api/v1/calls?{query}")
    assert (response.status_code, list(response.json())) == (400, [query.partition("=")[0]])


def test_paths_never_redirect(api):
    assert api.client.get("/api/v1/status/").status_code == 404


def test_the_openapi_schema_is_valid_and_can_be_browsed(api, member):
    out = io.StringIO()
    call_command("spectacular", "--validate", "--fail-on-warn", "--format=openapi-json", stdout=out)
    assert "/api/v1/calls" in json.loads(out.getvalue())["paths"]
    assert [
        client.get(path).status_code
        for client, path in ((member, "/api/docs"), (member, "/api/schema"), (api.client, "/api/schema"))
    ] == [200] * 3


def test_the_migrations_match_the_models(db):
    out = io.StringIO()
    call_command("makemigrations", "--check", "--dry-run", stdout=out)
    assert "No changes" in out.getvalue()


@pytest.mark.parametrize("route", ["calls", "tools", "issues", "retries"])
@pytest.mark.parametrize("query", [{"since": "0001-01-01T00:00:00Z"}, {"until": "9999-12-31T23:59:59Z"}], ids=str)
def test_a_time_at_the_end_of_the_calendar_is_refused(api, route, query):
    response = api.client.get(f"/api/v1/{route}", query)
    assert (response.status_code, response.json()) == (400, {name: ["The year is out of range."] for name in query})


@pytest.mark.parametrize("cursor", [b"0001-01-01T00:00+23:00 1 1", b"2026-01-01T00:00Z " + b"9" * 30 + b" 1"])
def test_a_made_up_cursor_is_refused(api, cursor):
    assert api.client.get("/api/v1/calls", {"cursor": base64.urlsafe_b64encode(cursor).decode()}).status_code == 400


def test_a_fault_of_the_server_is_answered_in_json(api, monkeypatch):
    monkeypatch.setattr("toolguard_web.api.base.scope_of", lambda *_: 1 / 0)
    api.client.raise_request_exception = False
    response = api.client.get("/api/v1/calls")
    assert (response.status_code, response.json()) == (500, {"detail": "The server failed. Its log has the cause."})
