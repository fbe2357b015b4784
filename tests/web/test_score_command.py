import gzip
import json

import pytest
from django.core.management import CommandError, call_command

from tests.script import tool

ROW = {
    "id": "oslo",
    "messages": [{"role": "user", "content": "What is the weather in Oslo?"}],
    "tools": [tool("get_weather", city="string") | {"description": "Get the current weather in a city."}],
    "candidates": [
        {"calls": [{"name": "get_weather", "arguments": {"city": "Oslo"}}], "correct": True},
        {"calls": [{"name": "get_weather", "arguments": {"city": "Lima"}}], "correct": False},
    ],
}
LINE = json.dumps(ROW)


@pytest.fixture
def score(tmp_path):
    def run(content):
        (tmp_path / "rows").write_bytes(content)
        call_command("score", tmp_path / "rows")

    return run


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_it_prints_a_line_for_each_row_and_the_measures(score, capsys, packed):
    score(packed(f"\ufeff{LINE}\r\n\r\n{LINE}\r\n".encode()))
    out, err = capsys.readouterr()
    first, second = map(json.loads, out.splitlines())
    assert first == second and first["id"] == "oslo"
    assert first["scores"][0]["overall"] > first["scores"][1]["overall"]
    assert "4 marked candidates: pairs 1.000 (2 rows), hard pairs 1.000 (2 rows), AUROC 1.000" in err


def test_a_low_score_comes_with_its_reasons(score, capsys):
    score(json.dumps(ROW | {"candidates": [{"calls": [{"name": "get_weather", "arguments": {"town": 7}}]}]}).encode())
    (low,) = json.loads(capsys.readouterr().out)["scores"]
    assert low["overall"] < 0.3 and all(reason["code"] and reason["message"] for reason in low["reasons"])
    assert low["reasons"]


def test_unmarked_rows_get_no_measures(score, capsys):
    score(json.dumps(ROW | {"candidates": [{"calls": []}]}).encode())
    assert capsys.readouterr().err == ""


def test_bad_rows_are_named_by_line_and_the_rest_are_scored(score, capsys):
    with pytest.raises(CommandError, match="2 of 3 rows"):
        score(f'{{"messages": oops}}\n{LINE}\n{{"messages": []}}\n'.encode())
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 1
    assert "line 1: it is not valid JSON" in err and "line 3: `candidates` must be a list" in err


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"", "holds no rows"), (gzip.compress(LINE.encode())[:40], "cannot be read")],
    ids=["empty", "cut off"],
)
def test_an_unusable_file_is_one_clear_error(score, content, complaint):
    with pytest.raises(CommandError, match=complaint):
        score(content)


def test_a_missing_file_is_one_clear_error(tmp_path):
    with pytest.raises(CommandError, match="No such file"):
        call_command("score", tmp_path / "absent.jsonl")
