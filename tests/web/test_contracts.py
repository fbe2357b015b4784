import html
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from evaluations.config.contracts import history
from evaluations.results.contracts import drafts
from evaluations.results.lineage.models import Flow, FlowRollup
from tests.evaluations.test_contracts import SHOP, order, planned
from tests.script import Script, tool
from tests.web.test_pages import MARKUP, heading


def put(api, text):
    return api.client.put("/api/v1/contracts", text, "application/yaml")


def again(api):
    api.post("/api/v1/reevaluate", {})
    return api.settle()


def words(response):
    return " ".join(html.unescape(re.sub("<.*?>", "", response.text)).split())


def form_of(response):
    """What a browser would send of the contract editor, untouched."""
    editor = response.context["editor"]
    sets = [editor.rules, *getattr(editor, "sides", {}).values()]
    forms = [editor.form, *(form for rows in sets for form in (rows.management_form, *rows))]
    return {field.html_name: "" if field.value() is None else field.value() for form in forms for field in form}


def test_each_call_keeps_the_version_that_judged_it(api, other):
    assert put(api, SHOP).json()["version"] == put(api, f"# the same\n{SHOP}").json()["version"] == 1
    api.send(planned(demand=315))
    assert put(api, SHOP.replace("3 days", "7 days")).json()["summary"] == "Changed plan"
    (call,) = api.calls(tool="plan")
    assert (call["contract_version"], call["findings"][0]["expected"]) == (1, 135)
    assert "window: 3 days" in api.client.get("/api/v1/contracts?version=1").text
    (call,) = again(api).calls(tool="plan")
    assert (call["contract_version"], call["findings"]) == (2, [])
    assert other.client.get("/api/v1/contracts").text == "version: 1\n"
    assert put(api, api.client.get("/api/v1/contracts").text).json()["version"] == 2


def test_a_bad_file_changes_nothing(api):
    put(api, SHOP)
    refusal = put(api, SHOP.replace("unit: case", "unit: crate"))
    assert refusal.status_code == 400
    assert [(p["line"], p["field"]) for p in refusal.json()["problems"]] == [(10, "tools.transit.result./cases.unit")]
    assert len(api.get("contracts/versions")) == 1


def test_the_commands(api, tmp_path, capsys):
    path = tmp_path / "c.yaml"
    path.write_text(SHOP)
    api.send(planned(demand=315))
    call_command("contracts", "apply", str(path), "--project", "shop", "--reevaluate")
    assert len(api.calls(finding="contract.window")) == 1
    call_command("contracts", "check", "--project", "shop")
    assert "transit/cases -> plan/coming (seen in 1 call)" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        call_command("contracts", "check", str(path), "--strict")
    path.write_text("version: 2")
    with pytest.raises(CommandError, match=r"c\.yaml: line 1, version"):
        call_command("contracts", "check", str(path))


def test_flows_are_counted_once_and_lead_to_their_calls(api, member):
    put(api, SHOP)
    again(api.send(planned(demand=315), planned(), planned()))
    for query in ({}, {"since": "2020-01-01T00:00:00Z"}):
        worst = api.get("flows", **query)[0]
        assert (worst["source_tool"], worst["field"], worst["calls"], worst["drift"]["count"]) == (
            "forecast",
            "/demand",
            3,
            1,
        )
    assert len(api.calls(flow=worst["key"])) == 3
    page = member.get(api.page("lineage"))
    assert heading(page) == "Values drift most often in plan/demand: 1 call"
    address = html.unescape(re.search('<h1><a href="(.*?)"', page.text)[1])
    assert heading(member.get(address)) == "1 call matches"
    assert sum(flow.calls for flow in Flow.objects.all()) == sum(
        flow.calls for flow in FlowRollup.objects.filter(hour=0)
    )


def reservation(asked, sent):
    return Script(asks=f"Reserve {asked} of them for 14 March.").call("reserve", {"quantity": sent})


def test_with_no_contract_a_value_that_loses_its_usual_source_is_warned_of_also_afterwards(api):
    api.send(reservation(2, 200))
    assert api.calls(finding="contract") == []
    api.send(*(reservation(n, n) for n in range(20, 55))).settle()
    ((finding,),) = [call["findings"] for call in api.calls(finding="contract")]
    assert (finding["severity"], finding["expected"]) == ("warning", 2)
    assert finding["message"].startswith("`quantity` is 200, but the user gave 2 (× 100)")
    assert api.get("status")["reevaluating"] == 0


def test_the_picture_carries_the_factors_to_the_last_call(api, member):
    put(api, SHOP.replace("{/quantity: {unit: item}}", "{/quantity: {unit: item, depends_on: [/demand, /stock]}}"))
    script = planned(demand=315, quantity=220).call("order", order(440))
    api.send(script)
    said = words(member.get(api.page(f"runs/{script.trace_id}/lineage")))
    assert "order was sent quantity 440, but it should have been 40 × 11" in said
    assert "together multiplied it by 4.67" in said
    assert "× 2.33, expected 135" in said
    assert "← forecast/sales" in words(member.get(api.page(f"runs/{script.trace_id}")))


def test_a_long_run_folds_around_its_broken_seam(api, member):
    put(api, SHOP)
    script = Script().call("forecast", {"days": 7}, {"sales": 315})
    for number in range(60):
        script.call("note", {"n": number})
    api.send(script.call("plan", {"demand": 315}))
    picture = member.get(api.page(f"runs/{script.trace_id}/lineage")).context["picture"]
    assert [len(band.folded) or band.name for band in picture.bands] == ["forecast", 56, *["note"] * 4, "plan"]
    assert [edge.kind for edge in picture.edges] == ["broken"]


def test_the_editor_keeps_all_that_it_is_given(api, member):
    put(
        api,
        SHOP.replace(
            "    requires:",
            "    schema: {type: object}\n    responds: [{result: /a, to: /b, slope: [0, 1]}]\n    requires:",
        ),
    )
    api.send(planned().call("order", order()))
    for address in ("contracts/tool?tool=plan", "contracts/tool?tool=order", "contracts/chain?name=restock"):
        sent = form_of(member.get(api.page(address))) | {"action": "save"}
        assert member.post(api.page(address), sent).status_code == 302
    assert len(api.get("contracts/versions")) == 1


def test_errors_appear_at_their_field_and_trying_saves_nothing(api, member):
    address = api.send(planned(), planned(demand=900)).page("contracts/tool?tool=plan")
    sent = form_of(member.get(address)) | {"action": "try"}
    refused = member.post(address, sent | {"arguments-1-unit": "itme", "rules-0-rule": "demand > 1"})
    assert re.search(r'id="id_arguments-1-unit_error"[^>]*><code>itme</code> is not a known unit', refused.text)
    assert re.search(r'id="id_rules-0-rule_error"[^>]*><code>demand</code> is not known', refused.text)
    built = {"builder-left": "args.demand", "builder-comparison": "<=", "builder-right": "500"}
    assert "It would flag 1 of the last 2 calls" in words(member.post(address, sent | built))
    assert api.get("contracts/versions") == []
    member.post(address, sent | built | {"action": "reevaluate"})
    assert len(api.settle().calls(finding="contract.invariant")) == 1


@pytest.mark.parametrize(("largest", "said"), [(140, "leaves room above"), (13700, "this would refuse 1.")])
def test_a_drafted_maximum_says_whether_it_refuses_a_recorded_value(largest, said):
    *_, most = drafts._range(drafts.SeenField("/amount", values=[*range(101, 130), largest]))
    assert said in most.evidence


def test_drafts_rest_on_evidence_and_are_accepted_one_by_one(api, member):
    tools = [
        tool("get_quote", sku="string") | {"description": "A pallet holds 40 items."},
        tool(
            "place_order",
            sku="string",
            total_usd="number",
            speed="string",
            demand={"description": "Items in the next 3 days."},
        ),
    ]
    for n in range(40):
        script = Script(tools).call("get_quote", {"sku": f"S{n}"}, {"price": 100.5 + n, "pallets": 2})
        api.post(
            "/v1/traces",
            script.call(
                "place_order", {"sku": f"S{n}", "total_usd": 100.5 + n, "speed": "ab"[n % 2], "demand": 7}
            ).request(),
        )
    assert heading(member.get(api.settle().page("contracts"))) == "place_order needs a contract most"
    page = member.get(address := api.page("contracts/tool?tool=place_order"))
    assert "total_usd comes from get_quote/price40 of 40 values were copied from there" in words(page)
    keys = [proposal.signed for proposal, _ in page.context["proposals"] if proposal.place[-1] != "min"]
    for n in range(40):  # these change the proposed bound before the form is sent
        api.post(
            "/v1/traces",
            Script(tools).call("place_order", {"sku": "S", "total_usd": 9000 + n, "speed": "c", "demand": 7}).request(),
        )
    api.settle()
    member.post(address, form_of(page) | {"action": "save", "accept": keys})
    assert history.current(api.project)["tools"]["place_order"] == {
        "effect": "pay",
        "requires": ["get_quote"],
        "arguments": {
            "/total_usd": {"unit": "USD", "from": "get_quote/price", "same": ["sku"], "max": 500},
            "/demand": {"unit": "item", "window": "3 day"},
            "/speed": {"one_of": ["a", "b"]},
        },
    }
    assert "is in pallet (40 item)" in words(member.get(api.page("contracts/tool?tool=get_quote")))


def test_an_uploaded_list_is_kept_while_a_field_names_it(api, member):
    file = SimpleUploadedFile("suppliers.csv", "Name;City\r\n华东茶业;杭州\r\n".encode("utf-8-sig"))
    member.post(api.page("contracts/vocabulary"), {"action": "upload", "file": file, "has_heading": "on"})
    assert put(api, "{version: 1, tools: {order: {arguments: {/supplier: {one_of: suppliers}}}}}").status_code == 200
    api.send(Script().call("order", {"supplier": "华东茶业"}).call("order", {"supplier": "Name"}))
    assert [call["arguments"] for call in api.calls(finding="contract.reference")] == [{"supplier": "Name"}]
    assert "a contract needs it" in member.post(api.page("contracts/vocabulary"), {"remove": "suppliers"}).text


def test_the_history_shows_a_difference_and_brings_a_version_back(api, member):
    put(api, SHOP)
    put(api, SHOP.replace("3 days", "4 days"))
    assert re.search(
        "<del>− +window: 3 days</del><ins>\\+ +window: 4 days", member.get(api.page("contracts/history")).text
    )
    member.post(api.page("contracts/history/1"))
    assert "3 days" in api.client.get("/api/v1/contracts").text
    stale = member.post(api.page("contracts/yaml"), {"text": "version: 1", "based_on": "2", "action": "save"})
    assert "changed after you opened it" in stale.text
    assert "3 days" in api.client.get("/api/v1/contracts").text


def test_users_text_stays_text(api, member):
    field = {"meaning": MARKUP, "one_of": MARKUP, "from": f"{MARKUP}/x"}
    rules = [{"rule": "args.x == 1", "message": MARKUP}]
    document = {"version": 1, "lists": {MARKUP: [MARKUP]}, "chains": {MARKUP: {"steps": [MARKUP]}}}
    document["tools"] = {MARKUP: {"arguments": {"/x": field}, "invariants": rules}}
    assert put(api, json.dumps(document)).status_code == 200
    script = (
        Script(asks=MARKUP).call(MARKUP, {MARKUP: MARKUP}, {"x": MARKUP, MARKUP: 1}).call(MARKUP, {"x": MARKUP + "!"})
    )
    api.send(script)
    sections = ("", "/tool", "/chain", "/vocabulary", "/yaml", "/check", "/history")
    for address in (
        *(f"contracts{s}" for s in sections),
        "lineage",
        f"runs/{script.trace_id}/lineage",
        f"runs/{script.trace_id}",
    ):
        response = member.get(api.page(address), {"tool": MARKUP, "name": MARKUP})
        assert (response.status_code, "<img src=x" in response.text) == (200, False), address
