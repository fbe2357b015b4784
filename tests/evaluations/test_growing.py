"""A run that is evaluated as it grows ends up just as if it had been evaluated whole."""

import dataclasses
import random
import re

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evaluations.checks import growing as growing_checks
from evaluations.checks import pipeline
from evaluations.checks.growing import GrowingEvaluation, basis
from evaluations.config.models import ErrorRule
from evaluations.core.findings import Variant
from evaluations.core.policy import Policy
from evaluations.results.lineage import flows
from evaluations.results.models import EvaluatedCall, StoredFinding
from evaluations.worker import checkpoints, work
from ingestion.assembly import assemble, read_trace
from ingestion.assembly.growing import GrowingRun
from ingestion.core.run import ToolCall, Toolset, Turn
from ingestion.otlp import from_json
from ingestion.redaction import Redactor
from ingestion.store import queue
from ingestion.store.fragments import split
from ingestion.store.members import Member
from ingestion.store.models import StoredTrace
from ingestion.store.spans import read_spans
from tests.script import Script
from tests.sessions import CONTRACTS, Session, contracts

FRACTION = re.compile(r"\d+\.\d+")


def leaves(value, path, is_whole=False):
    """Other calls and turns stand as their places, so that two evaluations can be compared."""
    if isinstance(value, ToolCall | Turn) and not is_whole:
        yield path, f"{value.trace_id} {value.position if isinstance(value, ToolCall) else value.index}"
    elif dataclasses.is_dataclass(value) and not isinstance(value, Variant | Toolset):
        for field in dataclasses.fields(value):
            yield from leaves(getattr(value, field.name), f"{path}.{field.name}")
    elif isinstance(value, list | tuple):
        for place, item in enumerate(value):
            yield from leaves(item, f"{path}[{place}]")
    else:
        yield path, value


def differences(one, other):
    """Scores may differ in their last digits, since the model's arithmetic depends on the size of a batch."""
    ours, theirs = (
        dict(leaf for n, item in enumerate(items) for leaf in leaves(item, f"{type(item).__name__} {n}", is_whole=True))
        for items in (
            [each.run, *each.run.turns, *each.run.calls, *map(each.__getitem__, each.run.calls)]
            for each in (one, other)
        )
    )
    unequal = ((path, ours.get(path), theirs.get(path)) for path in ours | theirs if ours.get(path) != theirs.get(path))
    return [
        (path, a, b) for path, a, b in unequal if not (".reward." in path and type(a) is float and abs(a - b) < 1e-3)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_both_ways_agree_at_every_arrival(seed, monkeypatch):
    monkeypatch.setattr(growing_checks, "CALLS_BETWEEN_PAUSES", 7)
    rng = random.Random(seed)
    policy = Policy(contracts=contracts() if seed % 2 else None)
    spans, evaluation, rested_on = GrowingRun(), GrowingEvaluation(), None
    members, pieces, judged = {}, {}, []
    for request in Session(rng, 35).arrivals():
        for piece in split(from_json.traces(request), Redactor("salt")).pieces:
            member = members.setdefault(piece.trace_id, Member(StoredTrace(trace_id=piece.trace_id)))
            member.read([piece])
            spans.add(member.unassembled)
            member.unassembled = []
            pieces.setdefault(piece.trace_id, []).append(piece)
        if basis((growth := spans.update()).run, policy) != rested_on:
            spans.start_again()
            rested_on = basis((growth := spans.update()).run, policy)
        grown = evaluation.update(growth, policy)
        judged.append(len(growth.run.calls) - growth.same_calls)
        if len(judged) % 4 == seed % 4:
            whole = pipeline.evaluate(assemble([read_trace(id, read_spans(own)) for id, own in pieces.items()]), policy)
            assert differences(grown, whole)[:3] == []
    assert sorted(judged)[len(judged) // 2] < len(growth.run.calls) / 3  # most arrivals went on from a checkpoint


def fractions(text):
    return [float(found) for found in FRACTION.findall(text)]


def stored(api):
    """All that evaluation wrote, with each id of a call or a run as its place."""
    calls = list(EvaluatedCall.objects.filter(project=api.project).order_by("sequence").values_list("pk", flat=True))
    issues = list(
        dict.fromkeys(
            StoredFinding.objects.filter(project=api.project)
            .order_by("call__sequence", "pk")
            .values_list("issue_id", flat=True)
        )
    )
    own = {"id", "project_id", "run_id", "cell", "revision", "key", "first_seen", "last_seen"}
    found = {}
    for name in (
        *("store.Call", "store.StoredMessage", "store.StoredRun", "findings.EvaluatedCall", "findings.EvaluatedRun"),
        *("findings.CallAnalysis", "findings.StoredFinding", "findings.CallRollup", "findings.FindingRollup"),
        *("findings.LatencyRollup", "findings.RunRollup", "lineage.FlowRollup"),
    ):
        rows = [
            repr({k: v for k, v in row.items() if k not in own})
            for row in apps.get_model(name).objects.filter(project=api.project).values()
        ]
        text = "\n".join(rows)
        for place, id in enumerate([*calls, *filter(None, issues)]):
            text = text.replace(id, f"#{place}")
        found[name] = sorted(text.splitlines())
    return found | {"charged": [str(api.get("usage")["calls"])]}


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_rows_are_the_same_whichever_workers_wrote_them(api, other, seed, monkeypatch):
    monkeypatch.setattr(flows, "load_habits", lambda *_: {})  # they depend on what was evaluated before
    monkeypatch.setattr("evaluations.scoring.policy.load_habits", lambda *_: {})
    monkeypatch.setattr(checkpoints, "FEWEST_SPANS", 10)
    rng = random.Random(100 + seed)
    memories = [{} for _ in range(1 + seed % 3)]
    for project in (api, other) if seed % 2 else ():
        assert project.client.put("/api/v1/contracts", CONTRACTS, "application/yaml").status_code == 200
    requests = list(Session(rng, 30).arrivals())
    for request in requests:
        monkeypatch.setattr(checkpoints, "_kept", rng.choice(memories))
        api.send(request)
    other.send(*requests)
    queue.reevaluate(other.project)  # as the first project did, it now knows the schemas that the run taught it
    other.settle()
    ours, theirs = stored(api), stored(other)
    for table in theirs:
        for one, other in zip(ours[table], theirs[table], strict=True):
            assert FRACTION.sub("", one) == FRACTION.sub("", other), table
            assert fractions(one) == pytest.approx(fractions(other), abs=2e-3), one


def long_run(api, calls=30):
    script = Script()
    for number in range(calls):
        script.call("read", {"page": number}, {"text": f"page {number}"})
    api.send(script.request(script.spans[1:]))  # the root is still open
    return script


def one_more(api, script, *call, **options):
    sent = len(script.spans)
    script.call(*call, **options)
    return api.send(script.request(script.spans[sent:]))


def test_one_more_call_writes_only_its_own_rows(api):
    script = long_run(api)
    with CaptureQueriesContext(connection) as queries:
        one_more(api, script, "read", {"page": 99})
    deletes = [
        query["sql"] for query in queries if query["sql"].startswith("DELETE") and "call" in query["sql"].split()[2]
    ]
    assert (deletes, len(api.calls()), api.get("usage")["calls"]) == ([], 31, 31)


def test_a_much_later_retry_marks_the_failure_as_recovered(api):
    script = long_run(api, 5)
    one_more(api, script, "fetch", {"url": "a"}, error="Timed out")
    for number in range(30):
        one_more(api, script, "read", {"page": 100 + number})
    before = StoredFinding.objects.get(code="execution.error").impact
    failed, retry = one_more(api, script, "fetch", {"url": "a"}).calls(tool="fetch")
    assert (retry["retry_of"], StoredFinding.objects.get(code="execution.error").impact) == (failed["id"], before // 2)


@pytest.mark.parametrize("asked", [False, True])
def test_changed_settings_reach_the_calls_before_the_checkpoint(api, asked):
    script = long_run(api)
    ErrorRule.objects.create(project=api.project, name="first page", pattern='page 0"', status="error")
    if asked:
        queue.reevaluate(api.project)
        api.settle()
    else:
        one_more(api, script, "read", {"page": 99})
    assert [call["position"] for call in api.calls(status="error")] == [0]


def test_a_long_run_gives_way_to_another_project(api, other, monkeypatch):
    monkeypatch.setattr(work, "PAUSE_AFTER_SECONDS", 0)
    monkeypatch.setattr(growing_checks, "CALLS_BETWEEN_PAUSES", 5)
    judge, seen = pipeline.judge, []

    def watched(parts, scored):
        if parts and len(parts[0].run.calls) > 1:
            seen.append(len(other.calls()))
            if len(seen) == 1:
                other.post("/v1/traces", Script().call("quick", {}).request())
                StoredTrace.objects.filter(project=other.project).update(due_ms=0)
        judge(parts, scored)

    monkeypatch.setattr(pipeline, "judge", watched)
    long_run(api)
    assert seen[:2] == [0, 1] and len(seen) > 4
