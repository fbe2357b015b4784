import collections
import json
import logging
import shutil
import threading
import time
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from ingestion.otlp import receiving
from ingestion.projects.models import Project
from ingestion.store import bulk, periodic, queue, refusals
from ingestion.store.models import Refusal, StoredTrace
from tests.script import Script
from tests.services import free_port
from toolguard_web.server import counters, instrumentation, logs, web


@pytest.fixture
def counting(api, monkeypatch, settings):
    settings.METRICS_TOKEN = "token"
    monkeypatch.setattr(counters.waiting, "seconds", 3600)
    receiving.answered.connect(instrumentation._export_answered)
    yield api
    receiving.answered.disconnect(instrumentation._export_answered)
    counters.write()


def scrape():
    text = Client().get("/metrics", headers={"Authorization": "Bearer token"}).content.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name.removeprefix("toolguard_"), *sample.labels.values()): sample.value for sample in samples}


def fill_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(1000))


def test_metrics_are_off_without_a_token_and_no_project_key_opens_them(api, settings):
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "token"
    assert [client.get("/metrics").status_code for client in (Client(), api.client)] == [401, 401]
    assert Client().get("/metrics", headers={"Authorization": "Bearer tökén"}).status_code == 401


def test_metrics_show_what_came_what_was_refused_and_how_late_evaluation_is(counting):
    scripts = [Script().call("get", {}) for _ in range(3)]
    for script in scripts:
        counting.post("/v1/traces", script.request())
    counting.post("/v1/traces", b"{nope")
    late, held, _ = (StoredTrace.objects.filter(trace_id=script.trace_id) for script in scripts)
    late.update(due_ms=queue.now_ms() - 90_000)
    held.update(due_ms=queue.HELD_MS)
    found = scrape()
    assert found["accepted_total", "traces", "http"] == 9
    assert found["refusals_total", "undecodable", "400", "http"] == 1
    assert found["export_seconds_count",] == found["export_seconds_bucket", "+Inf"] == 3
    assert (found["pending_traces", "live"], found["held_traces",]) == (2, 1)
    assert 90 <= found["lag_seconds", "live"] < 150
    counting.settle()
    assert scrape()["lag_seconds", "live"] == 0


def test_counts_add_up_over_writers_and_outlast_a_database_that_is_away(counting, monkeypatch):
    def away(*_):
        raise OperationalError

    counters.add("task_failures", 2, task="a")
    counters.add("task_failures", False, task="rare")  # as a task's end counts it
    counters.add("task_success_timestamp_seconds", 50, task="a")
    counters.write()
    counters.add("task_failures", 3, task="a")
    counters.add("task_success_timestamp_seconds", 40, task="a")
    with monkeypatch.context() as outage:
        outage.setattr(bulk, "insert", away)
        counters.write()
    found = scrape()
    assert (found["task_failures_total", "a"], found["task_success_timestamp_seconds", "a"]) == (5, 50)


def test_a_full_disk_under_sqlite_is_not_ready(db, monkeypatch):
    assert Client().get("/readyz").json() == {"status": "ready"}
    fill_disk(monkeypatch)
    assert Client().get("/readyz").status_code == (503 if connection.vendor == "sqlite" else 200)


def test_a_refusal_of_an_erased_project_blocks_no_other(api, other):
    for each in (api, other):
        each.post("/v1/traces", b"{nope")
    Project.objects.filter(pk=other.project.pk).delete()
    refusals.write()
    assert [row.project_id for row in Refusal.objects.all()] == [api.project.pk]


def test_a_json_line_has_plain_extras_and_the_traceback_but_no_content():
    try:
        raise ValueError("the user's words")
    except ValueError as error:
        failure = (ValueError, error, error.__traceback__)
    extra = {"traces": 3, "request": object(), "level": "not this"}
    record = logging.getLogger().makeRecord(
        "evaluations.worker.work", 40, "", 0, "Two\n%s", ("lines",), failure, extra=extra
    )
    logs._scrub(record)
    text = logs.JsonFormatter().format(record)
    line = json.loads(text)
    assert set(line) == {"time", "level", "logger", "message", "pid", "traces", "exception"}
    assert (line["level"], line["message"], "\n" in text) == ("ERROR", "Two\nlines", False)
    assert line["exception"].endswith("ValueError")


def test_a_rare_task_first_runs_within_a_minute_of_a_start():
    from toolguard_web.server.celery import app, load_schedule

    load_schedule()
    assert max(periodic.INTERVALS.values()) > 60
    for entry in app.conf.beat_schedule.values():
        assert entry["last_run_at"] + timedelta(seconds=entry["schedule"] - 60) <= app.now()


def doctor():
    """What is not well, and whether the command failed."""
    out, failed = StringIO(), False
    try:
        call_command("doctor", "--json", stdout=out)
    except CommandError:
        failed = True
    lines = [line for line in map(json.loads, out.getvalue().splitlines()) if line["status"] != "ok"]
    return "\n".join(f"{line['status']} {line['check']}: {line['message']}" for line in lines), failed


def report(task, ago):
    counters.add("task_success_timestamp_seconds", time.time() - ago, task=task)
    counters.write()


def test_the_doctor_has_nothing_to_say_of_a_sound_installation(counting):
    report("evaluate_due", 1)
    assert doctor() == ("", False)


def test_the_doctor_names_each_trouble_and_no_password(counting, settings):
    report("evaluate_due", 7200)
    counting.post("/v1/traces", Script().request())
    counting.post("/v1/traces", b"{nope")
    refusals.write()
    StoredTrace.objects.update(due_ms=queue.now_ms() - 3_600_000, set_aside="It broke.")
    settings.PUBLIC_URL, settings.STRIPE_SECRET_KEY = "http://toolguard.example", "sk_test_hunter2"
    settings.SENDS_EMAIL, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", free_port()
    settings.EMAIL_BACKEND, settings.EMAIL_HOST_PASSWORD = "django.core.mail.backends.smtp.EmailBackend", "hunter2"
    said, failed = doctor()
    for words in (
        "error workers: None has reported for 2:00:",
        "warning evaluation: Traces waiting: 1. The oldest is 1:00:",
        "warning evaluation: Traces set aside: 1",
        "warning exporters: Answered 400 in the last day: 1",
        "error email: 127.0.0.1:",
        "warning configuration: TOOLGUARD_PUBLIC_URL is plain HTTP",
        "error configuration: A Stripe key is set without",
    ):
        assert words in said
    assert (failed, "hunter2" in said) == (True, False)


def test_the_doctor_notices_that_only_beat_has_stopped(counting):
    report("evaluate_due", 1)
    report("refit", 3600)
    assert "Start `toolguard beat`" in doctor()[0]


@pytest.mark.parametrize(("later", "words"), [(True, "A later release"), (False, "an earlier release")])
def test_the_doctor_tells_of_a_database_of_another_release_and_leaves_it_so(db, later, words):
    recorder = MigrationRecorder(connection)
    if later:
        recorder.record_applied("store", "9999_later")
    else:
        recorder.record_unapplied("operations", "0001_initial")
    before = set(recorder.applied_migrations())
    said, failed = doctor()
    assert (words in said, failed, set(recorder.applied_migrations())) == (True, True, before)


def test_a_signal_to_stop_is_taken_while_the_servers_event_is_locked():
    server = web._Server("toolguard_web.server.wsgi:application")
    with server.main_loop_interrupt._cond:
        handler = threading.Thread(target=server.signal_handler_interrupt, daemon=True)
        handler.start()
        handler.join(30)
        assert not handler.is_alive()
    assert server.main_loop_interrupt.wait(30) and server.interrupt_signal
