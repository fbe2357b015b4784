from functools import cached_property
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from evaluations.checks.pipeline import FINDING_TYPES
from evaluations.core.findings import Finding, Severity, execution
from evaluations.results.columns import Costs, Counted, FromSource, Outcome, Scores
from ingestion.core import jsontext
from ingestion.core.run import ABSENT
from ingestion.store import bulk
from ingestion.store.models import Call, InProject, RunTag, StoredRun, name_field


class EvaluatedRun(FromSource):
    """A run as lists show it: what evaluation found, beside the facts that it is filtered by."""

    id = models.BigIntegerField(primary_key=True)  # that of its StoredRun
    facts = models.ForeignObject(StoredRun, models.DO_NOTHING, ["id"], ["id"], null=True, related_name="evaluated")
    trace_id = models.CharField(max_length=32)
    conversation_id = name_field()
    name = name_field()
    question = name_field()
    model = name_field()
    day = models.DateField()  # on which it began, in the project's time zone
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()
    imported = models.BooleanField()
    traces = models.IntegerField()
    spans = models.IntegerField()
    calls = models.IntegerField()
    errors = models.IntegerField()
    findings = models.IntegerField()
    retries = models.IntegerField()
    tokens = models.BigIntegerField()
    cost = models.BigIntegerField(null=True)  # of the answers with a known cost, in millionths of a US dollar
    unpriced = models.IntegerField(default=0)  # answers
    unconfirmed = models.IntegerField(default=0)  # calls
    first_error = models.CharField(max_length=300)
    outcome_sent = models.BooleanField()
    ended_badly = models.BooleanField()  # by its own outcome if sent, else by an error that was never recovered
    score = models.FloatField(null=True)  # the lowest of its calls' that is not in doubt
    facets = models.TextField()  # a token for each agent, tool, model and so on among its calls
    suspect_id = models.CharField(max_length=24)  # the call where it most likely first went wrong

    class Meta:
        indexes = [
            # With all that pages count runs by, so that counting reads no row.
            models.Index(
                fields=["project", "started_at", "id", "calls", "errors", "retries", "outcome_sent", "ended_badly"],
                name="run_time",
            ),
            models.Index(fields=["project", "conversation_id"], name="run_conversation"),
            models.Index(fields=["project", "question", "started_at"], name="run_question"),
        ]

    @cached_property
    def tags(self) -> list[tuple[str, str]]:
        return list(RunTag.objects.filter(run_id=self.pk).order_by("pk").values_list("key", "value"))


class ModelUse(InProject):
    """One model's answers in one run, whether or not they called a tool."""

    run = models.ForeignKey(EvaluatedRun, models.DO_NOTHING, db_constraint=False, related_name="model_uses")
    model = name_field()
    answers = models.IntegerField()
    unpriced = models.IntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost = models.BigIntegerField()


class EvaluatedCall(Counted, Outcome, Costs, Scores):
    """What evaluation found of a Call, beside the facts that it is filtered by. It holds no long text."""

    id = models.CharField(primary_key=True, max_length=24)
    facts = models.ForeignObject(Call, models.DO_NOTHING, ["id"], ["id"], related_name="+")
    run = models.ForeignKey(EvaluatedRun, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    trace_id = models.CharField(max_length=32)
    sequence = models.IntegerField()  # in its run
    started_at = models.DateTimeField()
    duration_ms = models.FloatField(null=True)
    latency_bucket = models.SmallIntegerField(null=True)
    error = models.CharField(max_length=300)
    retry_of = models.CharField(max_length=24)
    flows = models.TextField()  # the keys of the ways by which its arguments came
    cell = models.BigIntegerField()  # the rollup's row that counts it, by which rare calls are found

    class Meta:
        indexes = [
            models.Index(fields=["project", "started_at", "run", "sequence"], name="call_time"),
            models.Index(fields=["project", "tool", "started_at"], name="call_tool"),
            models.Index(fields=["run", "sequence"], name="call_place"),
            models.Index(fields=["cell", "started_at"], name="call_cell"),
            models.Index(
                fields=["project", "score_overall", "started_at", "tool", "error_class"],
                condition=models.Q(scored_low=1),
                name="call_low_score",
            ),
        ]


class CallAnalysis(InProject):
    """The rest of a call's evaluation as JSON: its lineage, its reward, and what could not be judged."""

    call = models.OneToOneField(
        EvaluatedCall, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="analysis"
    )
    detail = models.TextField()


def finding_from(code: str, variant: str, parameters: str, severity: str, **more: Any) -> Finding:
    return Finding(FINDING_TYPES[code].variants[variant], jsontext.loads(parameters), Severity(severity), **more)


class Issue(InProject):
    """Findings of one tool, code, field, variant and subject. Its counts are in FindingRollup."""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        RESOLVED = "resolved", _("Resolved")
        MUTED = "muted", _("Muted")

    id = models.CharField(primary_key=True, max_length=16)
    tool = name_field()
    code = models.CharField(max_length=40)
    kind = models.CharField(max_length=20)
    field = name_field()
    key = models.CharField(
        max_length=16, db_index=True
    )  # a digest of what groups it; its id too, unless format 1 made it
    variant = models.CharField(max_length=30)
    parameters = models.TextField()  # JSON: the subject
    severity = models.CharField(max_length=8)
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    reopens_after = models.DateTimeField(null=True)  # a finding on a later call opens it again
    reopened_at = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)  # the last time; it stays if the issue reopens

    class Meta:
        indexes = [models.Index(fields=["project", "tool", "code"], name="issue_tool")]

    @cached_property
    def finding(self) -> Finding:
        return finding_from(self.code, self.variant, self.parameters, self.severity)

    @property
    def title(self) -> str:
        return self.finding.title


class FindingCounts(Counted):
    issue_id = models.CharField(max_length=16)  # empty where another finding on the call explains this one
    code = models.CharField(max_length=40)
    kind = models.CharField(max_length=20)
    field = name_field()  # the path, with * for indexes and ids
    other_tool = name_field()
    # An issue counts a call, and a run, at its first finding there.
    calls = models.BigIntegerField()
    runs = models.BigIntegerField()
    impact = models.BigIntegerField()
    cost = models.BigIntegerField(default=0)  # of the call, where `calls` counts it

    class Meta:
        abstract = True


class StoredFinding(FindingCounts):
    call = models.ForeignKey(EvaluatedCall, models.DO_NOTHING, db_constraint=False, related_name="findings")
    run = models.ForeignKey(EvaluatedRun, models.DO_NOTHING, db_constraint=False, related_name="+")
    started_at = models.DateTimeField()
    severity = models.CharField(max_length=8)
    path = models.TextField()
    variant = models.CharField(max_length=30)
    parameters = models.TextField()  # JSON
    expected = models.TextField()  # JSON, or empty
    related_id = models.CharField(max_length=24)

    class Meta:
        indexes = [
            models.Index(fields=["issue_id", "started_at"], name="finding_issue"),
            models.Index(fields=["project", "started_at"], name="finding_time"),
            models.Index(fields=["project", "code", "started_at"], name="finding_code"),
        ]

    @cached_property
    def finding(self) -> Finding:
        expected = jsontext.loads(self.expected) if self.expected else ABSENT
        stored = self.code, self.variant, self.parameters, self.severity
        return finding_from(*stored, kind=self.kind, path=self.path, expected=expected, other_tool=self.other_tool)

    @property
    def message(self) -> str:
        return self.finding.message

    @property
    def hint(self) -> str:
        return self.finding.hint

    @property
    def rule(self) -> str:
        return self.finding.rule

    @property
    def is_failure(self) -> bool:
        return self.finding.family == execution.FAMILY and self.finding.variant is not execution.MASKED


class FindingRollup(FindingCounts):
    MEASURES = ("findings", "calls", "runs", "impact", "cost")

    id = models.BigIntegerField(primary_key=True)
    findings = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "hour", "day"], name="finding_rollup_day")]


class CallRollup(Counted, Outcome, Costs, Scores):
    MEASURES = ("calls", *bulk.columns(Costs), *bulk.columns(Scores))

    id = models.BigIntegerField(primary_key=True)
    calls = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "hour", "day"], name="call_rollup_day")]


class RunRollup(InProject):
    """Whole days of EvaluatedRun and ModelUse. A run with several models counts in the cell of only one of them."""

    OF_MODEL_USE = ("answers", "unpriced", "input_tokens", "cache_read_tokens", "output_tokens", "cost")
    MEASURES = ("runs", *OF_MODEL_USE)
    MOST = {"calls": 1, "errors": 1, "retries": 3}  # higher numbers count as these

    id = models.BigIntegerField(primary_key=True)
    day = models.DateField()
    facets = models.TextField()
    model = name_field()
    calls = models.SmallIntegerField()
    errors = models.SmallIntegerField()
    retries = models.SmallIntegerField()
    outcome_sent = models.BooleanField()
    ended_badly = models.BooleanField()
    runs = models.BigIntegerField()
    answers = models.BigIntegerField()
    unpriced = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "day"], name="run_rollup_day")]


class LatencyRollup(Counted):
    MEASURES = ("calls",)

    id = models.BigIntegerField(primary_key=True)
    latency_bucket = models.SmallIntegerField()
    calls = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "hour", "day"], name="latency_rollup_day")]
