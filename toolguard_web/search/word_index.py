"""Finds the runs that may contain some words: by FTS5 on SQLite, and by a GIN index on PostgreSQL.

The index holds a 24-bit hash of each word. Both databases keep a deleted term for a long time, and so many words share
a hash that no erased text can be read from one. Hashes also bound the vocabulary, which ids would grow without end.
"""

import re
import time
import zlib
from collections.abc import Iterable
from typing import Any

from django.db import connection, transaction
from django.db.models import Max, QuerySet, Sum
from django.db.models.expressions import RawSQL

from evaluations.results import rollups
from evaluations.results.models import CallRollup, EvaluatedCall, EvaluatedRun
from ingestion.store import writing
from ingestion.store.models import Call, StoredMessage, StoredRun, StoredTrace

INDEXED_ABOVE = 50_000  # calls in a project. Fewer are quick to read through, so they cost no disk for an index.
MOST_RUNS = 5_000
_QUIET_SECONDS = 60  # a run that is still growing would be read again at each arrival
_RUNS_AT_ONCE = 500
_CALLS_AT_ONCE = 5_000
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese and Korean
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_JSON_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|[nrt])")
_MATCHING = {
    "sqlite": "SELECT rowid FROM store_run_words WHERE store_run_words MATCH %s",
    "postgresql": "SELECT id FROM store_run_facts WHERE words IS NOT NULL "
    "AND string_to_array(words, ' ') COLLATE \"C\" @> string_to_array(%s, ' ')",
}


def terms(project_id: int, texts: Iterable[str]) -> str:
    """Text that is written without spaces counts as its pairs of characters."""
    text = " ".join(texts).casefold()
    words = {*_WORD.findall(text), *(() if text.isascii() else _PAIR.findall(text))}
    return " ".join({f"{zlib.crc32(word.encode(), project_id) >> 8:x}" for word in words})


def runs_that_may_contain(project_id: int, text: str) -> list[int] | None:
    """All that have each of its words, and those not indexed yet. None if they are too many to narrow a search."""
    runs = StoredRun.objects.filter(project_id=project_id)
    found = list(runs.filter(words__isnull=True).values_list("pk", flat=True)[: MOST_RUNS + 1])
    if len(found) > MOST_RUNS or not (sought := terms(project_id, [text])):
        return None
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # it would hope to meet enough rows early in the table
            cursor.execute("SET enable_seqscan = off")
        try:
            cursor.execute(f"{_MATCHING[connection.vendor]} LIMIT %s", [sought, MOST_RUNS + 1])
            matching = [id for (id,) in cursor.fetchall()]
        finally:
            if connection.vendor == "postgresql":
                cursor.execute("RESET enable_seqscan")
    return None if len(matching) > MOST_RUNS else found + matching


def holding(project_id: int, text: str) -> QuerySet[StoredRun] | None:
    """The same runs, however many they are. None if the text has no word."""
    if not (sought := terms(project_id, [text])):
        return None
    unindexed = "SELECT id FROM store_run_facts WHERE project_id = %s AND words IS NULL"
    return StoredRun.objects.filter(
        pk__in=RawSQL(f"{_MATCHING[connection.vendor]} UNION ALL {unindexed}", [sought, project_id])
    )


def large_projects() -> list[int]:
    sizes = CallRollup.objects.filter(hour=rollups.WHOLE_DAY).values("project_id").annotate(size=Sum("calls"))
    return list(sizes.filter(size__gt=INDEXED_ABOVE).values_list("project_id", flat=True))


def extend(project_id: int) -> bool:
    """Indexes one batch of the project's runs. Returns whether there was any."""
    if not (revisions := _next_batch(project_id)):
        return False
    found = [(terms(project_id, texts), id, revisions[id]) for id, texts in _texts(list(revisions)).items()]
    with transaction.atomic(), connection.cursor() as cursor:
        writing.lock_project(project_id)
        cursor.executemany("UPDATE store_run_facts SET words = %s WHERE id = %s AND revision = %s", found)
    return True


def _next_batch(project_id: int) -> dict[int, int]:
    runs = StoredRun.objects.filter(project_id=project_id, words__isnull=True).order_by("pk")
    waiting = list(runs.values_list("pk", "revision", "calls")[:_RUNS_AT_ONCE])
    traces = StoredTrace.objects.filter(run_id__in=[id for id, _, _ in waiting]).values_list("run_id")
    arrived = dict(traces.annotate(Max("received_ms")))
    batch, size = {}, 0
    for id, revision, calls in waiting:
        if size < _CALLS_AT_ONCE and arrived.get(id, 0) <= 1000 * (time.time() - _QUIET_SECONDS):
            batch[id], size = revision, size + calls
    return batch


def _texts(run_ids: list[int]) -> dict[int, list[str]]:
    """All that `text_search` and `lists` look in."""
    texts: dict[int, list[str]] = {id: [] for id in run_ids}
    rows: tuple[tuple[Any, ...], ...] = (
        *EvaluatedRun.objects.filter(pk__in=run_ids).values_list("pk", "conversation_id", "question"),
        *StoredMessage.objects.filter(run_id__in=run_ids).values_list("run_id", "text"),
        *EvaluatedCall.objects.filter(run_id__in=run_ids).values_list("run_id", "pk", "tool", "error"),
    )
    for id, *said in rows:
        texts[id] += said
    calls = Call.objects.filter(run_id__in=run_ids).values_list("run_id", "call_id", "arguments", "result")
    for id, call_id, *content in calls.iterator(200):
        # Both ways, since in JSON that is nested in a string one cannot tell an escape from a backslash and a letter.
        texts[id] += call_id, *content, *(_JSON_ESCAPE.sub(" ", part) for part in content if "\\" in part)
    return texts
