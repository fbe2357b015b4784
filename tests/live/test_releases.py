import contextlib
import json
import sqlite3

import pytest

from ingestion.core.compression import zstd
from tests.releases import API_KEY, BASELINE, FOLDER, IMPORTED, OTHER_SERVICES_KEY, SECRET_KEY, answers
from tests.script import Script
from toolguard_web.server.backup import archive

RELEASES = [path.stem for path in sorted(FOLDER.glob("*.json"))]
_ALWAYS_GROW = ("django_migrations", "django_content_type", "auth_permission")
_RENAMED = {
    "store_call": "findings_evaluatedcall",
    "store_storedrun": "findings_evaluatedrun",
    "store_callcontent": "findings_callanalysis",
    "alerts_callpulse": "alerts_livecallcount",
    "alerts_issuepulse": "alerts_liveissuecount",
}
_SPLIT = ("store_transcript",)  # into a row for each message
_READ_KEYS = """
from toolguard_web.alerts.models import Channel
from evaluations.scoring.models import Scorer
print(Scorer.objects.get(name="with a key").api_key, Channel.objects.get(name="with a key").secret)
"""
_CHECK_RUNS = """
from evaluations.results.models import EvaluatedRun, RunRollup
assert sum(abs(cell.runs) for cell in RunRollup.objects.all()) == EvaluatedRun.objects.count()
"""


def rows_in(backup):
    """Each table's rows, by column."""
    tables = {}
    with backup.open("rb") as file:
        for record in archive.read(file):
            if isinstance(record, archive.Table):
                columns, rows = record.columns, tables.setdefault(record.name, [])
            elif isinstance(record, archive.Rows):
                rows += [dict(zip(columns, values, strict=True)) for values in record.values]
    return tables


def succeeds(installation, *command):
    done = installation.run(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["folder", "backup on SQLite", "backup on PostgreSQL"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_data_opens_whole_and_works_on(install, install_another, request, release, source):
    backup, database = FOLDER / f"{release}.backup", install.folder / "data/toolguard.sqlite3"
    if source == "folder":
        database.parent.mkdir(0o755)
        database.write_bytes(zstd.decompress((FOLDER / f"{release}.sqlite3.zst").read_bytes()))
        database.with_name("secret_key").write_text(SECRET_KEY)
    else:
        if source == "backup on PostgreSQL":
            install = install_another(DATABASE_URL=request.getfixturevalue("postgres").new_database())
        succeeds(install, "restore", backup)

    succeeds(install, "ledger", "check")  # which migrates, as every command does
    succeeds(install, "backup", upgraded := install.folder / "upgraded")
    before, after = rows_in(backup), rows_in(upgraded)
    for table in before.keys() - {*_ALWAYS_GROW, *_SPLIT}:
        assert len(after[_RENAMED.get(table, table)]) == len(before[table]), table
    for table in ("metering_usageentry", "metering_creditentry"):
        assert after[table] == before[table], table
    assert OTHER_SERVICES_KEY not in repr(after)
    assert succeeds(install, "shell", "-v", "0", "-c", _READ_KEYS).split() == [OTHER_SERVICES_KEY] * 2
    if source == "folder":
        assert database.stat().st_mode & 0o077 == 0
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert OTHER_SERVICES_KEY.encode() not in database.read_bytes()

    install.serve("--no-worker")  # a worker would expire the old runs
    project, expected = install.with_key(API_KEY), json.loads((FOLDER / f"{release}.json").read_text())
    assert answers(project) == expected
    assert project.send(Script().call("new", {}).request()) == 200
    # Format 1 stored these three rows as one run. That run stays, and only the two that it lost are added.
    lost = 2 if release == "format-1" else 0
    assert [project.request("POST", "/api/v1/import", IMPORTED)[0].status for _ in range(2)] == [200, 200]
    succeeds(install, "reevaluate", "--project", "demo")
    succeeds(install, "ledger", "check")
    now = answers(project)
    succeeds(install, "shell", "-c", _CHECK_RUNS)
    assert (now["calls"].keys() > expected["calls"].keys(), project.get("status")["set_aside"]) == (True, 0)
    assert now["usage"]["calls"] == expected["usage"]["calls"] + 1 + lost
    assert {name: now[name] for name in ("labels", "contracts")} == {
        name: expected[name] for name in ("labels", "contracts")
    }
    settled = {id: state for id, state in expected["issues"].items() if not state.endswith(" open")}
    assert {id: now["issues"].get(id) for id in settled} == settled
    exported = (FOLDER / f"{release}.baseline").read_bytes()
    assert project.request("POST", "/api/v1/baselines/from-file/import", exported)[0].status < 300
    assert project.get("baselines/from-file")["runs"] == project.get(f"baselines/{BASELINE}")["runs"] != []
