import html
import json

import pytest
from django.core.management import CommandError, call_command

from tests.script import Script, tool
from tests.web.test_pages import MARKUP, heading

BOOK = tool("book", rooms={"type": "integer", "minimum": 1}) | {"description": "Book rooms."}
TAG = tool("tag", labels="object", size={"type": "integer", "enum": ["1"]}, optional=("size",))


def test_the_page_the_route_and_the_command_give_the_same_export(api, member, capsys):
    api.send(Script([BOOK]).call("book", {"rooms": 0}))
    assert api.page("tool/decoding?tool=book") in member.get(api.page("tool?tool=book")).text
    page = member.get(api.page("tool/decoding?tool=book&target=anthropic"))
    assert heading(page) == "book can use strict mode on Anthropic, except for one rule"
    assert "1 of 1 call broke its schema" in page.text
    reply = api.get("schemas/strict", tool="book", target="anthropic")
    assert reply["notes"] == [
        {"kind": "loosened", "tool": "book", "field": "rooms", "message": "`minimum: 1` is not enforced."}
    ]
    call_command("decoding", "export", "--project=shop", "--target=anthropic")
    printed = capsys.readouterr()
    assert json.loads(printed.out) == reply["body"]
    assert printed.out.strip() in html.unescape(page.text)
    assert "loosened: book, rooms" in printed.err


def test_each_agent_has_its_own_schema_and_a_contracts_stands_above_both(api, member):
    def keys(**query):
        return list(api.get("schemas/strict", target="anthropic", **query)["body"][0]["input_schema"]["properties"])

    api.send(*(Script([tool("book", **{name: "string"})], agent=name).call("book", {}) for name in ("ann", "bob")))
    assert (keys(agent="ann"), keys(agent="bob")) == (["ann"], ["bob"])
    assert "--agent bob" in member.get(api.page("tool/decoding?tool=book"), follow=True).text
    contracts = json.dumps({"version": 1, "tools": {"book": {"schema": BOOK["parameters"]}}})
    assert api.client.put("/api/v1/contracts", contracts, "application/yaml").status_code == 200
    assert keys(agent="ann") == ["rooms"]


def test_another_projects_schema_is_not_found(api, other, member):
    other.post("/api/v1/schemas", [BOOK])
    assert [remark["code"] for remark in other.get("schemas/lint")] == ["undescribed"]
    for path in ("lint?tool=book", "strict?target=openai"):
        assert api.client.get(f"/api/v1/schemas/{path}").status_code == 404
    assert heading(member.get(api.page("tool/decoding?tool=book"))) == "book has no schema yet"
    assert "target" in other.client.get("/api/v1/schemas/strict?target=unknown").json()


@pytest.mark.parametrize("target", ["openai", "anthropic", "gemini", "xgrammar"])
def test_users_text_stays_text(api, member, target):
    part = {"type": "string", "description": MARKUP, "format": MARKUP, "default": [MARKUP]}
    api.post("/api/v1/schemas", [tool(MARKUP, **{MARKUP: part})])
    text = member.get(api.page("tool/decoding"), {"tool": MARKUP, "target": target}).text
    assert "&lt;img src=x" in text and "<img src=x" not in text


def test_the_command_works_on_a_file_with_no_database_and_fails_a_build(tmp_path, capsys):
    (path := tmp_path / "tools.json").write_text(json.dumps([BOOK, TAG]))
    call_command("decoding", "lint", str(path), "--tool=book", "--strict")
    for arguments, said in ((["lint"], "tag, size (enum_type)"), (["export", "--target=openai"], "free-form map")):
        with pytest.raises(SystemExit, match="1"):
            call_command("decoding", *arguments, str(path))
        assert said in "".join(capsys.readouterr())
    for arguments, cause in (([path, "--tool=x"], "no schema for x"), ([tmp_path / "none"], "No such file")):
        with pytest.raises(CommandError, match=cause):
            call_command("decoding", "lint", *map(str, arguments))
