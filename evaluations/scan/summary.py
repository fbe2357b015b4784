"""What a scan found, in a form that can be added up and kept for the next scan."""

import operator
from collections.abc import Callable

import msgspec

from evaluations.core import prices
from evaluations.core.causes import Cause
from evaluations.core.evaluation import Evaluation
from evaluations.core.findings import Finding, Severity, necessity
from ingestion.core import jsontext
from ingestion.core.run import Status, ToolCall

_EXAMPLE_LENGTH = 300


class Example(msgspec.Struct):
    file: str
    conversation_id: str
    call_id: str
    time_ns: int
    arguments: str
    message: str


class Issue(msgspec.Struct):
    tool: str
    code: str
    title: str
    severity: str
    hint: str
    example: Example  # the latest
    calls: int = 0
    runs: int = 0
    cost: int = 0  # in millionths of a US dollar, as are the others


class Summary(msgspec.Struct):
    runs: int = 0
    calls: int = 0
    failed: int = 0
    failed_tests: int = 0  # those of the failed calls that ran a test or a build
    not_executed: int = 0
    unconfirmed: int = 0
    not_understood: int = 0
    answers: int = 0
    unpriced: int = 0
    cost: int = 0
    failures_cost: int = 0
    retries_cost: int = 0
    loops_cost: int = 0
    oversized_cost: int = 0
    not_understood_in: list[str] = []  # the first such place in each file
    problems: list[str] = []
    issues: dict[str, Issue] = {}

    def add(self, other: "Summary") -> None:
        for name in self.__struct_fields__[:-1]:
            setattr(self, name, operator.iadd(getattr(self, name), getattr(other, name)))
        for key, theirs in other.issues.items():
            own = self.issues.setdefault(key, msgspec.structs.replace(theirs, calls=0, runs=0, cost=0))
            own.calls, own.runs, own.cost = own.calls + theirs.calls, own.runs + theirs.runs, own.cost + theirs.cost
            own.example = max(own.example, theirs.example, key=lambda example: example.time_ns)

    def top_issues(self) -> list[Issue]:
        """Errors first, and of those the ones with advice; then by what they cost and how often they came."""
        rank = list(Severity).index
        return sorted(
            self.issues.values(),
            key=lambda one: (rank(Severity(one.severity)), not one.hint, -one.cost, -one.calls, one.title),
        )


def of_run(evaluation: Evaluation, file_of: Callable[[ToolCall], str], redact: Callable[[str], str]) -> Summary:
    """All text that is kept goes through `redact`."""
    run = evaluation.run
    costs = [prices.cost_of(turn, {}) for turn in run.turns]
    summary = Summary(runs=1, calls=len(run.calls), answers=len(costs), unpriced=costs.count(None))
    summary.cost = sum(filter(None, costs))
    for call in run.calls:
        summary.not_executed += call.status is Status.NOT_EXECUTED
        summary.unconfirmed += call.is_unconfirmed
        summary.oversized_cost += prices.cost_of_excess(call, {})
    for call in reversed(evaluation.troubled):
        verdict, cost = evaluation[call], prices.share_of(call, {}) or 0
        summary.failed += call.status is Status.ERROR
        summary.failed_tests += verdict.cause == Cause.TEST_FAILED
        summary.failures_cost += cost * (call.status is Status.ERROR and verdict.cause != Cause.TEST_FAILED)
        summary.retries_cost += cost * (call.status is not Status.ERROR and bool(verdict.retry))
        summary.loops_cost += cost * verdict.has(necessity.LOOP)
        for key, finding in {_key(call, found): found for found in verdict.findings if not found.explained}.items():
            if key not in summary.issues:
                example = _example(call, finding, file_of(call), run.conversation_id, redact)
                words = redact(finding.title), finding.severity.value, redact(finding.hint)
                summary.issues[key] = Issue(call.tool, finding.code, *words, example, runs=1)
            summary.issues[key].calls += 1
            summary.issues[key].cost += cost
    return summary


def _key(call: ToolCall, finding: Finding) -> str:
    return jsontext.digest(call.tool, finding.code, finding.field, *finding.group, size=8)


def _example(
    call: ToolCall, finding: Finding, file: str, conversation_id: str, redact: Callable[[str], str]
) -> Example:
    sent = call.arguments_text or ("" if call.arguments is None else jsontext.dumps(call.arguments))
    arguments, message = (jsontext.storable(redact(text[:5000]), _EXAMPLE_LENGTH) for text in (sent, finding.message))
    return Example(file, conversation_id, call.call_id, call.start, arguments, message)
