"""`toolguard scan` as a process, in a scratch home. tests/evaluations/test_scan.py has the cases that need none."""

import json
import re
import signal
import urllib.request

import pytest

from evaluations.scan.summary import Summary
from tests.agent_logs import FAILS, WORKS, append, claude_code, codex
from tests.live.conftest import Installation
from tests.manual import ROOT
from tests.services import wait_for
from toolguard_web.cli.scan import printing


@pytest.fixture
def machine(tmp_path):
    folders = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR"), "")
    with Installation(tmp_path, HOME=str(tmp_path / "home"), BROWSER="true", **folders) as installation:
        installation.session = tmp_path / "home/.claude/projects/shop/one.jsonl"
        yield installation


def test_it_finds_the_sessions_in_the_home_and_changes_none(machine):
    nothing = machine.run("scan")
    assert nothing.returncode == 1 and ".codex/sessions (Codex)" in nothing.stderr

    append(machine.session, claude_code("one", [FAILS, WORKS, FAILS]))
    append(machine.folder / "home/.codex/sessions/2026/two.jsonl", codex("two", [FAILS, WORKS]))

    def home():
        paths = (machine.folder / "home").rglob("*")
        return {path: (path.stat().st_ctime_ns, path.is_file() and path.read_bytes()) for path in paths}

    before, printed = home(), machine.run("scan", "--top", "1").stdout
    assert printed.startswith("3 of 5 tool calls in 2 runs failed (60%).\nAt API prices the models cost at least $")
    assert "2 calls in 1 run, $" in printed and str(machine.session) in printed and "1 issue not shown" in printed

    found = json.loads(machine.run("scan", "--json").stdout)
    assert (found["calls"], found["failed"], len(found["issues"]), found["bytes_read"]) == (5, 3, 2, 0)
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/reference/commands.md").read_text())
    assert {*found, *found["issues"][0], *found["issues"][0]["example"]} <= set(documented)
    assert home() == before


def test_it_sends_what_it_watches_once_the_server_is_up(machine):
    project = machine.project()
    machine.environment |= {"TOOLGUARD_URL": machine.url, "TOOLGUARD_API_KEY": project.key}
    lines = claude_code("one", [WORKS, FAILS, WORKS])
    append(machine.session, lines[:3])
    watcher = machine.start("scan", "--send", "--watch")
    wait_for(lambda: "Trying again" in machine.log)
    machine.serve()
    wait_for(lambda: "Watching" in machine.log)
    assert [call["status"] for call in project.calls()] == ["ok"]

    append(machine.session, lines[3:])
    wait_for(lambda: len(project.calls()) == 3 and machine.log.count("Sent what was new") > 1)
    assert "cat teapot.py" in machine.log and project.get("usage")["calls"] == 3
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(30) == 130

    assert machine.run("scan", "--send").stderr == "Nothing is new to send.\n"
    machine.environment["TOOLGUARD_API_KEY"] = "wrong"
    refused = machine.run("scan", "--send")
    assert refused.returncode == 1 and "answered 401" in refused.stderr


def test_it_opens_a_page_that_has_the_issues_and_stops_its_server(machine):
    append(machine.session, claude_code("one", [FAILS, WORKS]))
    process = machine.start("scan", "--open", "--port", str(machine.port))
    wait_for(lambda: "/signin/" in machine.log or process.poll() is not None)
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    with browser.open(re.search(r"http://\S+", machine.log)[0]) as page:
        address = page.url
    wait_for(lambda: b"No such file or directory" in browser.open(address).read())
    process.terminate()
    assert process.wait(30) == 143 and not machine.answers()


def test_the_headline_leaves_out_failing_tests_as_the_pages_do():
    said = printing._headline(Summary(runs=1, calls=10, failed=3, failed_tests=2))
    assert said == "1 of 10 tool calls in 1 run failed (10%). That leaves out 2 whose test or build failed."
