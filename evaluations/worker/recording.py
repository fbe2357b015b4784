"""Writes what changed in evaluated runs: calls, findings, rollups and usage change together or not at all."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

from evaluations.calibration import traced
from evaluations.core.evaluation import Evaluation, Verdict
from evaluations.core.findings import Finding
from evaluations.diagnosis import requests
from evaluations.diagnosis.models import Diagnosis
from evaluations.diagnosis.queries import findings_in
from evaluations.results import counting, issues
from evaluations.results.lineage import flows
from evaluations.results.models import CallAnalysis, EvaluatedCall, StoredFinding
from evaluations.results.rows import RunRows
from evaluations.results.signals import recorded
from evaluations.scoring import labelling, sampling
from evaluations.scoring.models import Label
from ingestion.core.run import ToolCall
from ingestion.projects.models import Project
from ingestion.store import bulk, names, rows, schemas, writing
from ingestion.store.billing_hooks import billing
from ingestion.store.bulk import Row
from ingestion.store.grouping import Group
from ingestion.store.models import Call, RunTag, StoredMessage, StoredRun, StoredTrace
from ingestion.store.writing import Change


@dataclass
class Written:
    """What this worker last wrote of a run, so that it need neither make nor read those rows again."""

    calls: int = 0  # so many of its first calls, and of its turns, are stored as they are now
    turns: int = 0
    ids: dict[ToolCall, str] = field(default_factory=dict)
    # These two are of use only while no other worker has written the run.
    verdicts: dict[ToolCall, Verdict] | None = None  # of troubled calls, which later calls may change
    findings: dict[str, list[Row]] = field(default_factory=dict)  # by call id


class EvaluatedGroup:
    def __init__(self, group: Group, evaluation: Evaluation, written: Written | None = None) -> None:
        self.group, self.evaluation, self.written = group, evaluation, written or Written()
        self.run, self.run_id = evaluation.run, group.run_id
        first, before = self.written.calls, self.written.verdicts or {}
        self.is_whole = not first
        self.new_calls, self.new_turns = self.run.calls[first:], self.run.turns[self.written.turns :]
        self.amended = {
            call: place
            for call, place in evaluation.troubled.items()
            if place < first and before.get(call) is not evaluation[call] and before.get(call) != evaluation[call]
        }
        self.to_write = self.amended | {call: place for place, call in enumerate(self.new_calls, first)}
        self.mentions = names.Mentions(self.run)

    def add_finding(self, call: ToolCall, finding: Finding) -> None:
        """For one that no check makes. Call it once the calls have their ids."""
        evaluation, place = self.evaluation, self.run.calls.index(call)
        if finding not in evaluation[call].findings:
            evaluation.amend(call).findings.append(finding)
        evaluation.troubled = dict(sorted((evaluation.troubled | {call: place}).items(), key=itemgetter(1)))
        if call not in self.to_write:
            self.amended[call] = self.to_write[call] = place


def record(project: Project, batch: list[EvaluatedGroup]) -> None:
    """Call within a transaction that holds the project's lock."""
    schemas.learn(project.pk, (t for one in batch for t in one.new_turns), (c for one in batch for c in one.new_calls))
    refused = names.admit(project.pk, (one.mentions for one in batch))
    old_calls = _replaced_calls(batch)
    old_facts = writing.read(Call.objects.all(), "pk", (row["id"] for row in old_calls))
    id_by_name = writing.ids_by_name((row["id"], row["detail"]) for row in old_facts)
    makers: dict[EvaluatedGroup, RunRows] = {}
    for one in batch:
        ids = dict(itertools.islice(one.written.ids.items(), one.written.calls))
        found = writing.identify(project.pk, one.new_calls, id_by_name, ids.values())
        one.written.ids = ids | {call: found[call] for call in one.new_calls}
        makers[one] = RunRows(project, one.run_id, one.evaluation, one.written.ids, refused)
    _add_diagnoses(project, batch)
    amended_ids = (one.written.ids[call] for one in batch for call in one.amended)
    amended_calls = writing.read(EvaluatedCall.objects.all(), "pk", amended_ids)
    made = {call: makers[one].call(call, place) for one in batch for call, place in one.to_write.items()}

    _write_runs(project, makers)
    writing.replace(Call, old_facts, [makers[one].facts(call) for one in batch for call in one.new_calls])
    old_analyses = writing.read(CallAnalysis.objects.all(), "pk", (row["id"] for row in old_calls + amended_calls))
    writing.replace(CallAnalysis, old_analyses, [makers[one].analysis(call) for one in batch for call in one.to_write])
    calls = writing.replace(EvaluatedCall, old_calls + amended_calls, list(made.values()))
    findings = _write_findings(project, makers, made)

    counting.count(*calls, *findings)
    flows.count(project.pk, *calls, {way for maker in makers.values() for way in maker.ways})
    live = {run_id for one in batch if _is_live(one.group) for run_id in (one.run_id, *one.group.revisions)}
    recorded.send(None, project_id=project.pk, live_runs=live, calls=calls, findings=findings)
    _note_for_scoring(project, batch)
    requests.sample(
        project.pk, {one.run_id: one.evaluation.ended_badly for one in batch if one.run.calls and _is_live(one.group)}
    )
    gone = {row["id"] for row in old_calls} - {row["id"] for row in made.values()}
    traced.record_stated(project, [(one.evaluation, one.written.ids, one.written.turns) for one in batch], gone)
    _charge(project, batch, made, old_calls, gone)


def _add_diagnoses(project: Project, batch: list[EvaluatedGroup]) -> None:
    """What a judge has found joins the findings, and so the issues."""
    by_run = {id: one for one in batch for id in one.group.revisions}
    if merged := [id for id, one in by_run.items() if id != one.run_id]:  # it was said of only a part of the run
        Diagnosis.objects.filter(run_id__in=merged).delete()
    for diagnosis in findings_in(project.pk, list(by_run)):
        one = by_run[diagnosis.run_id]
        if call := next((call for call, id in one.written.ids.items() if id == diagnosis.call_id), None):
            one.add_finding(call, diagnosis.finding)


def _replaced_calls(batch: list[EvaluatedGroup]) -> list[Row]:
    calls = EvaluatedCall.objects.all()
    replaced = writing.read(calls, "run_id", (id for one in batch if one.is_whole for id in one.group.revisions))
    for one in (one for one in batch if not one.is_whole):
        replaced += writing.read(calls.filter(run_id=one.run_id, sequence__gte=one.written.calls))
    return replaced


def _write_runs(project: Project, makers: dict[EvaluatedGroup, RunRows]) -> None:
    messages = StoredMessage.objects.all()
    old = writing.read(
        messages, "run_id", (id for one in makers if not one.written.turns for id in one.group.revisions)
    )
    for one in (one for one in makers if one.written.turns):
        old += writing.read(messages.filter(run_id=one.run_id, turn__gte=one.written.turns))
    new = [row for one in makers for turn in one.new_turns for row in rows.message_rows(project.pk, one.run_id, turn)]
    writing.replace(StoredMessage, old, new)
    old_ids = [id for one in makers for id in one.group.revisions]
    for ids in bulk.chunks(old_ids):
        RunTag.objects.filter(run_id__in=ids).delete()
        StoredRun.objects.filter(pk__in=ids).delete()
    facts = {one: rows.run_row(project.pk, one.group, one.run) for one in makers}
    bulk.insert(StoredRun, list(facts.values()))
    bulk.insert(RunTag, [row for one in makers for row in rows.tag_rows(project.pk, one.run_id, one.run)])
    runs = [makers[one].run(row, len(one.group.members), one.mentions) for one, row in facts.items()]
    counting.replace_runs(old_ids, runs, [row for maker in makers.values() for row in maker.model_uses])


def _write_findings(project: Project, makers: dict[EvaluatedGroup, RunRows], made: dict[ToolCall, Row]) -> Change:
    """An issue counts a run at its first finding there, so one new finding can change the rows of earlier calls."""
    old: dict[str, list[Row]] = defaultdict(list)
    unknown = (id for one in makers if one.written.verdicts is None for id in one.group.revisions)
    for row in sorted(writing.read(StoredFinding.objects.all(), "run_id", unknown), key=itemgetter("pk")):
        old[row["call_id"]].append(row)
    new: dict[str, list[Row]] = {}
    for one, maker in makers.items():
        written, evaluation = one.written, one.evaluation
        old |= written.findings if written.verdicts is not None else {}
        written.findings = {
            (id := written.ids[call]): maker.findings(call, made[call]) if call in made else list(map(dict, old[id]))
            for call in evaluation.troubled
        }
        written.verdicts = {call: evaluation[call] for call in evaluation.troubled}
        new |= written.findings
    found = issues.assign(project.pk, [row for own in new.values() for row in own])
    columns = itemgetter(*bulk.columns(StoredFinding))
    changed = [id for id in new | old if [*map(columns, old.get(id, ()))] != [*map(columns, new.get(id, ()))]]
    change = Change(*([row for id in changed for row in side.get(id, ())] for side in (old, new)))
    for ids in bulk.chunks(id for id in changed if old.get(id)):
        StoredFinding.objects.filter(call_id__in=ids).delete()
    bulk.insert(StoredFinding, change.added)
    issues.save([found[id] for id in dict.fromkeys(row["issue_id"] for row in change.added) if id in found])
    issues.forget_times(*change)
    return change


def _charge(
    project: Project, batch: list[EvaluatedGroup], made: dict[ToolCall, Row], old: list[Row], gone: set[str]
) -> None:
    touched = {row["trace_id"] for row in (*old, *made.values())}
    for whole in (True, False):
        if groups := [one for one in batch if one.is_whole is whole]:
            traces = (member.row for one in groups for member in one.group.members)
            key_of = {row.trace_id: row.key_id for row in traces if whole or row.trace_id in touched}
            billing().charge(project, [made[call] for one in groups for call in one.new_calls], gone, key_of, whole)


def _note_for_scoring(project: Project, batch: list[EvaluatedGroup]) -> None:
    calls = [(one.written.ids[call], call, one.evaluation[call]) for one in batch for call in one.new_calls]
    sampling.ask_about_sample(project.pk, [(id, call.tool, verdict) for id, call, verdict in calls])
    marks: dict[str, list[labelling.Mark]] = {}
    for id, call, _ in calls:
        if said := call.feedback:
            marks.setdefault(said.name, []).append(labelling.Mark(id, said.right, comment=said.comment))
    for name, given in marks.items():
        labelling.mark(project.pk, given, Label.Source.FEEDBACK, name)


def _is_live(group: Group) -> bool:
    traces = (member.row for member in group.members)
    return any(row.due_ms is not None and row.priority == StoredTrace.Priority.LIVE for row in traces)
