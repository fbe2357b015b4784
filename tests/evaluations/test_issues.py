from datetime import timedelta

import pytest
from django.utils import timezone

from evaluations.config.models import ErrorRule
from evaluations.core.statistics import Rate
from evaluations.results import issues
from tests.script import Script, tool


def failing(tool="get", message="Order 17 not found.", days=0.0, **options):
    return Script(start=timezone.now() + timedelta(days=days, seconds=-5), **options).call(tool, {"id": "x"}, message)


def change(api, state, **more):
    response = api.client.put(
        f"/api/v1/issues/{api.get('issues')[0]['id']}", {"state": state, **more}, "application/json"
    )
    assert response.status_code == 200


def test_findings_group_by_normalised_message_and_rank_by_impact(api):
    twice = failing(model="m2").call("get", {"id": "y"}, "Order 9001 not found.")
    api.send(failing(), twice, failing("charge_card", "Error: card declined"))
    found = [
        (issue["tool"], issue["title"], issue["calls"], issue["runs"], issue["impact"], issue["models"])
        for issue in api.get("issues")
    ]
    assert found == [
        ("charge_card", "Card declined", 1, 1, 18, {"m1": 1}),
        ("get", "Order … not found", 3, 2, 12, {"m1": 1, "m2": 2}),
    ]


def test_an_issue_was_last_seen_at_its_last_remaining_finding(api):
    api.send(failing(days=-3), failing(days=-2), failing(message="Order 99 not found."))
    ErrorRule.objects.create(project=api.project, name="expected", pattern="Order 99", status="ok")
    api.post("/api/v1/reevaluate", {})
    (issue,) = api.settle().get("issues")
    times = sorted(call["started_at"] for call in api.calls(status="error"))
    assert [issue["first_seen"], issue["last_seen"]] == times


def test_a_crash_of_the_agents_own_program_ranks_below_a_fault_of_a_tool(api):
    crash = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1\n[exit code: 1]'
    api.send(*(Script().call("bash", {"command": "python a.py"}, crash) for _ in range(2)), failing())
    assert [(issue["tool"], issue["impact"]) for issue in api.get("issues")] == [("get", 6), ("bash", 4)]


def test_a_rejection_is_one_issue_not_two(api):
    api.send(Script([tool("get", path="string")]).call("get", {"filepath": "a"}, error="validation failed"))
    assert [issue["title"] for issue in api.get("issues")] == ["`filepath` is sent in place of `path`"]


def test_a_resolved_issue_reopens_only_for_a_new_call(api):
    change(api.send(failing()), "resolved")
    api.post("/api/v1/reevaluate", {})
    assert api.send(failing(days=-1)).get("issues")[0]["state"] == "resolved"
    (issue,) = api.send(failing(days=0.01)).get("issues")
    assert issue["state"] == "open"
    assert issue["reopened_at"]


@pytest.mark.parametrize(("mute", "later"), [({"mute_days": 7}, "open"), ({}, "muted")])
def test_a_muted_issue_stays_quiet_for_its_time(api, mute, later):
    change(api.send(failing()), "muted", **mute)
    assert api.send(failing(days=1)).get("issues")[0]["state"] == "muted"
    assert api.send(failing(days=8)).get("issues")[0]["state"] == later


def test_messages_that_never_repeat_meet_a_cap(api, monkeypatch):
    monkeypatch.setattr(issues, "MOST_PER_TOOL_AND_CODE", 2)
    for word in ("red", "green", "blue", "black", "white"):
        api.send(failing(message=f"Error: {word}"))
    assert {issue["title"]: issue["calls"] for issue in api.get("issues")} == {
        "Red": 1,
        "Green": 1,
        "Other findings of this kind": 3,
    }


def test_the_trend_is_a_share_of_the_tools_calls(api):
    quiet = [failing(message="fine", days=-day) for day in (5, 6, 7) for _ in range(8)]
    assert api.send(*quiet, *(failing() for _ in range(6))).get("issues")[0]["trend"] == "new"


def test_the_interval_is_wilsons():
    assert (Rate(41, 183).low, Rate(41, 183).high) == pytest.approx((0.1697, 0.2897), abs=1e-4)
    assert (Rate(0, 10).low, Rate(0, 10).high) == pytest.approx((0, 0.2775), abs=1e-4)
