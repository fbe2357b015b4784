import json
import os
from pathlib import Path
from unittest import mock

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F, Model
from django.test import Client
from hypothesis import HealthCheck, settings

from evaluations.guard import conversations, journal, settings_cache
from evaluations.worker import checkpoints, work
from ingestion.projects import access, rates
from ingestion.projects.models import Project
from ingestion.store import packs, refusals
from ingestion.store.models import StoredTrace
from tests.script import restart_ids
from toolguard_web.accounts.roles import Role
from toolguard_web.server import memory
from toolguard_web.server.migrating import QuickExecutor

# These are slow, so CI runs them on SQLite alone. To run them on PostgreSQL, leave out `-m database`.
ON_SQLITE_ONLY = (
    "tests/evaluations/calibration/test_fitting.py",
    "tests/evaluations/test_public_data.py",
    "tests/ingestion/logs/test_counting_once.py",
    "tests/ingestion/logs/test_formats.py",
    "tests/ingestion/test_redaction.py",
    "tests/web/reports/test_formats.py",
    "tests/web/teams/test_sso.py",
    "tests/web/test_contracts.py",
    "tests/web/test_gate.py",
    "tests/web/test_pages.py",
    "tests/web/test_release_docs.py",
    "tests/web/walk/",
)
NO_PUBLIC_DATA = "the public data sets are not in ../shared"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "db" in item.fixturenames and not item.nodeid.startswith(ON_SQLITE_ONLY):
            item.add_marker("database")
    yield
    memory.collect_rarely()  # as the server does
    # The long files go first, or one core would finish them alone.
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/live/{name}") for name in ("test_browser", "")])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    restart_ids(item.nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and NO_PUBLIC_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def django_db_setup(request):
    with mock.patch("django.core.management.commands.migrate.MigrationExecutor", QuickExecutor):
        request.getfixturevalue("django_db_setup")


def forget_memory():
    """As a restart would. Ids come round again after a test's rollback, so nothing may be known by them."""
    checkpoints.forget_idle(0)
    conversations.forget_idle(0)
    packs._readers.clear()


class Api:
    """A project, reached through its key."""

    def __init__(self, name):
        self.project = access.create_project(name)
        self.key = access.create_key(self.project, "test")
        self.client = Client(headers={"Authorization": f"Bearer {self.key}"})

    def post(self, path, body, content_type="application/json", **headers):
        body = body if isinstance(body, bytes | str) else json.dumps(body)
        return self.client.post(path, body, content_type, headers=headers)

    def send(self, *scripts):
        for script in scripts:
            assert self.post("/v1/traces", script if isinstance(script, dict) else script.request()).status_code == 200
        return self.settle()

    def settle(self):
        """Evaluates all that waits, in the order of arrival. Traces due at one time would be taken in any order."""
        journal.write()
        conversations.write()
        StoredTrace.objects.filter(due_ms__isnull=False).update(due_ms=F("pk"))
        work.drain()
        return self

    def get(self, path, **query):
        response = self.client.get(f"/api/v1/{path}", query)
        assert response.status_code == 200, response.content
        return response.json()

    def calls(self, **query):
        return self.get("calls", limit=1000, **query)["results"]

    def page(self, path=""):
        return f"/p/{self.project.slug}/{path}"

    def sign_in(self, name, role):
        """The browser of a new member."""
        user = User.objects.create_user(name)
        self.project.memberships.create(user=user, role=role)
        client = Client()
        client.force_login(user)
        return client


@pytest.fixture(autouse=True)
def _rate_limits(monkeypatch):
    """Keys' ids come round again, and a thread would not see a test's transaction."""
    monkeypatch.setattr(rates, "limiter", rates.Limiter(in_background=False))


@pytest.fixture(autouse=True)
def _no_query_for_a_deferred_column(monkeypatch):
    """In a loop that is one query for each row, which no test has rows enough to feel."""
    refresh = Model.refresh_from_db

    def whole_rows_only(row, using=None, fields=None, from_queryset=None):
        assert not row.get_deferred_fields() & {*(fields or ())}, f"{type(row).__name__} defers {fields}, and reads it"
        refresh(row, using, fields, from_queryset)

    monkeypatch.setattr(Model, "refresh_from_db", whole_rows_only)


@pytest.fixture
def api(db, monkeypatch):
    monkeypatch.setattr(refusals.waiting, "seconds", 3600)
    monkeypatch.setattr(journal.waiting, "seconds", 3600)
    monkeypatch.setattr(conversations.waiting, "seconds", 3600)
    settings_cache.forget()
    forget_memory()
    if connection.vendor == "postgresql":  # whose sequences outlive a rollback; a project's id goes into its calls' ids
        table = Project._meta.db_table
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT setval(pg_get_serial_sequence(%s, 'id'), COALESCE(MAX(id), 100)) FROM {table}", [table]
            )
    yield Api("shop")
    journal.write()
    conversations.write()
    refusals.write()


@pytest.fixture
def other(api):
    return Api("other")


@pytest.fixture
def member(api):
    return api.sign_in("member", Role.EDITOR)


@pytest.fixture
def owner(api):
    return api.sign_in("olive", Role.OWNER)


@pytest.fixture
def viewer(api):
    return api.sign_in("vera", Role.VIEWER)


@pytest.fixture
def operator(api):
    client = Client()
    client.force_login(User.objects.create_superuser("operator"))
    return client


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(NO_PUBLIC_DATA)
    return folder
