"""Fills the demo project with many calls, by copying its evaluated rows under new ids and times.

TOOLGUARD_DATA_DIR=FOLDER python -m benchmarks.large CALLS

It uses DATABASE_URL if that is set, and needs an empty database. Evaluating a million calls would take an hour; the
copies have the same size and shape. All lie in the demo's two weeks, so no page's default range spares any. The first
100,000 are spread in time, and are then multiplied by up to ten, twice. The search index is built at a million.
Beyond that the raw spans are not copied, which saves a fifth of the disk.
"""

import argparse
import os
import re
import subprocess
import time
from datetime import timedelta
from typing import Any

import django

from benchmarks import server

_CALL_ID = re.compile(r"\b[0-9a-f]{24}\b")
_IDS_APART = 10_000  # more than the demo has traces
_SPREAD = 100_000
_TIMES = ("started_at", "ended_at")


def play_demo() -> None:
    with server.serving("--demo", output=subprocess.PIPE) as demo:
        assert demo.process.stdout
        next(line for line in demo.process.stdout if b"simulated weeks" in line)
        demo.settle(server.run("project", "key", "demo").split()[-1])


def copied(row: dict[str, Any], copy: int, own_id: str) -> dict[str, Any]:
    """`own_id` names the column that holds a call's id."""

    def moved(id: str) -> str:
        return f"{(int(id[:4], 16) + 257 * copy) % 2**16:04x}{id[4:]}"

    row = dict(row)
    for name in {own_id, "trace_id", "retry_of", "related_id", "suspect_id"} & row.keys():
        if row[name] and isinstance(row[name], str):
            row[name] = moved(row[name])
    for name in {"id", "run_id", "trace_id"} & row.keys():
        if isinstance(row[name], int):
            row[name] += copy * _IDS_APART
    for name in row.keys() & _TIMES:
        row[name] -= timedelta(seconds=copy * 7 % 1800)
    if "detail" in row:
        row["detail"] = _CALL_ID.sub(lambda id: moved(id[0]), row["detail"])
    if row.get("conversation_id"):
        row["conversation_id"] += f"-{copy}"
    return row


def fill(calls: int) -> None:
    from django.core.management.color import no_style
    from django.db import connection, transaction

    from benchmarks.multiplying import multiply
    from evaluations.calibration.models import Decision
    from evaluations.results import counting, rollups
    from evaluations.results.lineage import flows
    from evaluations.results.lineage.models import Flow
    from evaluations.results.models import CallAnalysis, EvaluatedCall, EvaluatedRun, ModelUse, StoredFinding
    from ingestion.store import bulk, planning
    from ingestion.store.models import Call, Fragment, Link, RunTag, StoredMessage, StoredRun, StoredTrace
    from toolguard_web.billing.charging import charge
    from toolguard_web.demo.project import demo_project
    from toolguard_web.search import word_index

    project = demo_project()
    traces = StoredTrace.objects.filter(project=project, pk__lt=_IDS_APART)
    in_runs = {"project": project, "run_id__lt": _IDS_APART}
    own_calls = EvaluatedCall.objects.filter(**in_runs)
    originals = {
        rows.model: list(rows.values(*bulk.columns(rows.model)))
        for rows in (
            Fragment.objects.filter(project=project, trace_id__in=traces.values("trace_id")),
            Link.objects.filter(trace__in=traces),
            EvaluatedRun.objects.filter(project=project, pk__lt=_IDS_APART),
            StoredRun.objects.filter(project=project, pk__lt=_IDS_APART),
            StoredMessage.objects.filter(**in_runs),
            ModelUse.objects.filter(**in_runs),
            RunTag.objects.filter(**in_runs),
            Call.objects.filter(**in_runs),
            own_calls,
            CallAnalysis.objects.filter(call__in=own_calls),
            StoredFinding.objects.filter(**in_runs),
        )
    }
    decisions = Decision.objects.filter(project=project, trace_id__in=traces.values("trace_id"), labelled_by="")
    originals[Decision] = [row for row in decisions.values(*bulk.columns(Decision)) if row["ref"] == row["call_id"]]
    trace_rows = list(traces.values())
    ways = [flows.Way(*way) for way in Flow.objects.filter(project=project).values_list(*flows.Way._fields)]
    each = len(originals[EvaluatedCall])
    for copy in range(1, -(-min(calls, _SPREAD) // each)):
        rows = {
            model: [copied(row, copy, "id" if model in (Call, EvaluatedCall) else "call_id") for row in found]
            for model, found in originals.items()
        }
        for row in (*rows[EvaluatedCall], *rows[StoredFinding], *rows[Decision]):
            row.update(day=row["started_at"].astimezone(project.zone).date(), hour=rollups.hour_of(row["started_at"]))
        for row in rows[EvaluatedRun]:
            row["day"] = row["started_at"].astimezone(project.zone).date()
        for row in rows[EvaluatedCall]:
            row["cell"] = counting.cell_of(row)
        for row in rows[Decision]:
            row.update(ref=row["call_id"], draw=(row["draw"] + copy * 1_000_003) % 2**30)
        with transaction.atomic():
            StoredTrace.objects.bulk_create(StoredTrace(**copied(row, copy, "")) for row in trace_rows)
            counting.replace_runs([], rows.pop(EvaluatedRun), rows.pop(ModelUse))
            for model, found in rows.items():
                bulk.insert(model, found)
            counting.count([], rows[EvaluatedCall], [], rows[StoredFinding])
            flows.count(project.pk, [], rows[EvaluatedCall], ways)
            charge(project, rows[EvaluatedCall], set(), {row["trace_id"]: None for row in rows[EvaluatedCall]}, True)
    multiply(project.pk, originals, min(max(calls // _SPREAD, 1), 10), place=6)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    start = time.process_time()
    while word_index.extend(project.pk):
        pass
    print(f"Indexing the words took {time.process_time() - start:.0f} CPU seconds in this process.", flush=True)
    if calls > 10 * _SPREAD:
        multiply(project.pk, originals.keys() - {Fragment}, calls // (10 * _SPREAD), place=12)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [StoredTrace]):
            cursor.execute(statement)
        if connection.vendor == "postgresql":  # as autovacuum would have by now
            cursor.execute("VACUUM ANALYZE")
    planning.describe_indexes()  # SQLite forgot those that were dropped
    print(f"The project “{project}” holds {EvaluatedCall.objects.filter(project=project).count():,} calls.")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("calls", type=int)
    options = parser.parse_args()
    if not os.environ.get("TOOLGUARD_DATA_DIR"):
        parser.error("Set TOOLGUARD_DATA_DIR to a folder that may be filled.")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolguard_web.settings")
    server.run("migrate", "-v0")
    django.setup()
    from evaluations.results.models import EvaluatedCall

    start = time.monotonic()
    if not EvaluatedCall.objects.filter(project__is_demo=True).exists():
        play_demo()
    fill(options.calls)
    print(f"That took {time.monotonic() - start:.0f} seconds.")


if __name__ == "__main__":
    main()
