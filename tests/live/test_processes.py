import json
import os
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.script import Script
from tests.services import listens, wait_for
from toolguard_web.server.supervisor import Supervisor


def children(process):
    if not Path("/proc/self/task").is_dir():
        pytest.skip("there is no /proc to find child processes in")
    pids = [
        pid for task in Path(f"/proc/{process.pid}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    return {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in pids}


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z " not in status.read_text()


def test_a_chunked_body_as_node_sends_it_is_read_whole(embedded):
    project, body = embedded.project(), json.dumps(Script().call("get", {"text": "x" * 3_000_000}).request()).encode()
    assert project.send(iter([body[:100], body[100:]])) == 200
    assert [call["tool"] for call in project.calls()] == ["get"]


def test_what_was_acknowledged_survives_kill_and_no_child_outlives_the_server(install):
    server, project = install.serve(), install.project()
    assert project.send(Script().call("get", {}).request()) == 200
    orphans = children(server)
    server.kill()
    wait_for(lambda: not any(map(is_running, orphans)))
    install.serve()
    assert (len(orphans), len(project.calls()), project.get("usage")["calls"]) == (2, 1, 1)


def test_a_dead_worker_is_replaced_and_sigterm_ends_everything(install):
    server, project = install.serve(), install.project()
    os.kill(
        next(pid for pid, command in children(server).items() if "embedded" in command.split("\0")[-3]), signal.SIGKILL
    )
    project.send(Script().call("get", {}).request())
    assert len(project.calls()) == 1
    running = children(server)
    server.terminate()
    assert server.wait(30) == 0
    wait_for(lambda: not any(map(is_running, running)) and not listens(install.port))
    assert "Traceback" not in install.log


def test_a_hung_worker_is_replaced(tmp_path):
    starts = tmp_path / "starts"
    hang = f"import time; open({str(starts)!r}, 'a').write('x'); time.sleep(60)"
    supervisor = Supervisor(tmp_path / "heartbeat", hung_after=0.5, command=[sys.executable, "-c", hang])
    supervisor.start()
    try:
        assert wait_for(lambda: starts.exists() and len(starts.read_text()) >= 2)
    finally:
        supervisor.stop()


def test_workers_on_redis_share_scattered_conversations_without_doubles(production):
    project, spans = production.project(), []
    for number in range(80):
        script = Script(conversation=f"c{number}").call("get", {}, error="timed out").answer()
        spans += script.say("Try again.").next_trace().call("get", {}).answer().spans
    spans *= 2
    random.Random(1).shuffle(spans)
    with ThreadPoolExecutor(4) as senders:
        assert set(
            senders.map(project.send, (script.request(spans[start : start + 8]) for start in range(0, len(spans), 8)))
        ) == {200}
    calls = project.calls()
    assert (len(calls), sum(bool(call["retry_of"]) for call in calls), project.get("usage")["calls"]) == (160, 80, 160)
    assert [(row["calls"], row["errors"]) for row in project.get("tools")] == [(160, 80)]


def test_while_the_database_is_away_exporters_are_told_to_try_again(production):
    project, request = production.project(), Script().call("get", {}).request()
    assert not project.calls()  # so that the server holds a connection, which then breaks
    production.postgres.stop()
    try:
        asked = [project.request("GET", f"/api/v1/{route}")[0] for route in ("status", "calls", "status")]
        response, _ = project.request("POST", "/v1/traces", request)
        probes = [project.request("GET", path)[0].status for path in ("/healthz", "/readyz")]
        metrics = production.metrics()
    finally:
        production.postgres.start()
    assert (response.status, response.getheader("Retry-After")) == (503, "2")
    assert {(one.status, one.getheader("Content-Type")) for one in asked} == {(503, "application/json")}
    assert (probes, metrics["database_up"]) == ([200, 503], 0)
    assert project.send(request) == 200
    assert len(project.calls()) == 1
    assert production.metrics()['refusals_total{reason="database",status="503",transport="http"}'] == 1


def test_import_and_reevaluate_need_no_server(install):
    install.project("files")
    file = install.folder / "spans.jsonl"
    file.write_text(json.dumps(Script().call("get", {}, error="down").request()) + "\nnot json\n")
    imported = install.run("import", file, "--project", "files")
    assert "files now has 1 call; 1 failed" in imported.stdout
    assert (imported.returncode, "line 2" in imported.stderr) == (1, True)
    assert "Evaluated 1 trace again" in install.run("reevaluate", "--project", "files").stdout


def test_commands_fail_in_one_line(embedded, install):
    failures = {
        "no project 'nope'": embedded.run("import", "x", "--project", "nope"),
        "already exists": embedded.run("project", "create", "default"),
        "Cannot listen": embedded.run("serve", "--port", embedded.port),
        "CELERY_BROKER_URL is not set": embedded.run("worker"),
    }
    for url, cause in (
        ("mysql://x", "must begin with postgresql://"),
        (f"postgresql://x@127.0.0.1:{install.port}/x", "cannot be used"),
    ):
        install.environment["DATABASE_URL"] = url
        failures[cause] = install.run("project", "list")
    install.environment |= {
        "DATABASE_URL": "",
        "CELERY_BROKER_URL": "valkey://127.0.0.1",
        "TOOLGUARD_LOG_LEVEL": "info",
    }
    failures["CELERY_BROKER_URL must begin"] = install.run("worker")
    for cause, failure in failures.items():
        assert (failure.returncode, cause in failure.stderr, failure.stderr.count("\n")) == (1, True, 1), failure.stderr
