"""Patches: what is proposed, how it is counted, and that its contract flags those very calls."""

import json

import pytest

from tests.script import Script, tool

SKUS = [f"{kind}-{number:04}" for kind in ("TEA", "RICE") for number in range(40, 45)]
FIND = tool(
    "find",
    closed=False,
    optional=("sku", "days", "shop", "items"),
    sku="string",
    days="integer",
    shop="string",
    items={"type": "array", "items": {"type": "object", "properties": {"unit-of": {"type": "string"}}}},
)


def attempts(bad, error, good):
    return [
        Script([FIND]).call("find", wrong, error=error).call("find", right)
        for wrong, right in zip(bad, good, strict=True)
    ]


def patch_of(api, code=""):
    issue = max((one for one in api.get("issues") if one["code"].startswith(code)), key=lambda one: one["calls"])
    return issue["id"], api.client.get(f"/api/v1/issues/{issue['id']}/patch").json()


def assert_the_contract_flags_as_counted(api, id, patch):
    assert api.post(f"/api/v1/issues/{id}/patch", {"id": patch["id"]}).status_code == 200
    api.post("/api/v1/reevaluate", {})
    calls = api.settle().calls(finding="contract")
    assert len(calls) == patch["caught"]["count"] + patch["wrongly_refused"]["count"]
    assert {f["severity"] for call in calls for f in call["findings"] if f["code"].startswith("contract")} == {
        "warning"
    }
    assert not any(call["rules_not_judged"] for call in api.calls())
    assert not any("args" in issue["title"] for issue in api.get("issues"))  # a sentence, not the rule's code


RULES = {
    "pattern": (
        [{"sku": sku.replace("-", "")} for sku in SKUS],
        "Product not found.",
        [{"sku": sku} for sku in SKUS],
        '"pattern": "^[A-Z]+-[0-9]{4}$"',
    ),
    "bound": (
        [{"days": 91 + n} for n in range(6)],
        "Invalid argument: days must be at most 90.",
        [{"days": 60 + n} for n in range(6)],
        '"maximum": 90',
    ),
    "required": (
        [{"days": n} for n in range(6)],
        "Missing required parameter 'shop'.",
        [{"days": n, "shop": "a"} for n in range(6)],
        '"shop"',
    ),
    "nested enum": (
        [{"items": [{"unit-of": "box"}]}] * 4,
        "Invalid unit-of 'box'. Valid values: item, case, pallet",
        [{"items": [{"unit-of": "case"}]}] * 4,
        '"pallet"',
    ),
}


@pytest.mark.parametrize(("bad", "error", "good", "added"), RULES.values(), ids=RULES)
def test_a_rule_that_parts_failures_from_good_calls(api, bad, error, good, added):
    id, patch = patch_of(api.send(*attempts(bad, error, good)))
    assert any(line.startswith("+") and added in line for line in patch["diff"].splitlines()), patch
    assert (patch["caught"]["count"], patch["wrongly_refused"]["count"], patch["wrongly_refused"]["total"]) == (
        len(bad),
        0,
        len(good),
    )
    assert_the_contract_flags_as_counted(api, id, patch)


def test_nothing_is_proposed_if_failures_look_like_good_calls_or_are_the_services_fault(api):
    same = [{"sku": sku} for sku in SKUS]
    api.send(
        *attempts([{"sku": "TEA-0099"}] * 10, "Invalid sku.", same),
        *attempts([{"sku": "x"}] * 10, "503 Service Unavailable", same),
    )
    issues = [one["id"] for one in api.get("issues") if one["code"].startswith("execution")]
    assert [api.client.get(f"/api/v1/issues/{id}/patch").status_code for id in issues] == [404, 404]


def test_a_guessed_id_is_to_be_looked_up(api):
    tools = [FIND, tool("search", text="string")]
    api.send(
        *(
            Script(tools)
            .call("find", {"sku": "TEA-0001"}, error="Product not found.")
            .call("search", {"text": "tea"}, {"hits": [{"sku": sku}]})
            .call("find", {"sku": sku})
            for sku in SKUS
        )
    )
    _, patch = patch_of(api)
    assert "take it from a result of `search`" in patch["diff"] and "from: search/hits/*/sku" in patch[
        "contract"
    ].replace("[", "").replace("]", "")
    assert (patch["caught"]["count"], patch["wrongly_refused"]["count"]) == (10, 0)


def test_a_loop_gets_a_limit(api):
    script = Script([FIND])
    for _ in range(5):
        script.call("find", {"sku": "TEA"}, [])
    id, patch = patch_of(api.send(script), "necessity.loop")
    assert "An empty result means" in patch["diff"] and patch["caught"]["count"] == 3
    assert_the_contract_flags_as_counted(api, id, patch)


def test_an_alias_repairs_calls_only_once_it_is_out_of_shadow_mode(api):
    closed = tool("find", sku="string")
    api.send(
        *(
            Script([closed]).call("find", {"product": sku}, error="Bad input.").call("find", {"sku": sku})
            for sku in SKUS[:3]
        )
    )
    id, patch = patch_of(api, "schema.unknown_key")
    api.post(f"/api/v1/issues/{id}/patch", {"id": patch["id"]})
    asked = {"messages": [], "tools": [closed], "call": {"name": "find", "arguments": {"product": "TEA"}}}
    assert api.post("/api/v1/guard", asked).json()["decision"] == "retry"
    api.client.put("/api/v1/contracts", patch["contract"].replace("warning", "error"), "application/yaml")
    assert api.post("/api/v1/guard", asked).json()["arguments"] == {"sku": "TEA"}


def test_a_command_that_works_becomes_a_line_for_agents_md(api):
    failure = "bash: python: command not found\n[exit code: 127]"
    api.send(
        *(
            Script()
            .call("bash", {"command": f"python {name}.py"}, failure)
            .call("bash", {"command": f"python3 {name}.py"})
            for name in "abc"
        )
    )
    (issue,) = api.get("issues")
    patch = api.get(f"issues/{issue['id']}/patch")
    assert (patch["instructions"], patch["caught"]) == (["Use `python3` in place of `python`, which fails here."], None)


def test_a_patch_is_applied_only_as_it_was_shown_and_only_in_its_project(api, other, member, viewer):
    id, patch = patch_of(api.send(*attempts(*RULES["bound"][:3])))
    assert api.post(f"/api/v1/issues/{id}/patch", {"id": "older"}).status_code == 400
    assert other.client.get(f"/api/v1/issues/{id}/patch").status_code == 404
    assert json.loads(viewer.get(address := api.page(f"issues/{id}/patch")).getvalue()) == patch["definition"]
    assert viewer.post(address, {"patch": patch["id"]}).status_code == 403
    assert "In the tool" in member.post(address, {"patch": patch["id"]}, follow=True).text
