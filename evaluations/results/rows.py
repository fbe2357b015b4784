"""An Evaluation as the rows that hold it."""

import functools
from collections import Counter

from evaluations.checks.first_fault import first_fault
from evaluations.checks.layers import layers_of
from evaluations.checks.reward import builtin
from evaluations.core import prices
from evaluations.core.causes import Cause
from evaluations.core.evaluation import Evaluation, Verdict
from evaluations.core.findings import TYPES, Finding, Severity, execution, schema
from evaluations.core.findings.stored import from_stored
from evaluations.core.policy import Effect, Thresholds
from evaluations.core.rewards import ASPECTS, Reward
from evaluations.results import counting, latency
from evaluations.results.columns import MIXED, Counted, Scores, facet
from evaluations.results.lineage import flows, stored
from evaluations.results.rollups import hour_of
from evaluations.results.stored_reward import as_stored
from ingestion.core import jsontext
from ingestion.core.run import ABSENT, Arguments, ToolCall
from ingestion.projects.models import Project
from ingestion.store import bulk, names, rows
from ingestion.store.bulk import Row

LAST_COUNTED_ATTEMPT = 10
_LONGEST_ERROR = 20_000
_SEVERITY_WEIGHT = {Severity.ERROR: 3, Severity.WARNING: 1, Severity.INFO: 0}
_EFFECT_WEIGHT = {Effect.READ: 1, Effect.UNKNOWN: 2, Effect.WRITE: 2, Effect.PAY: 3}
_UNRECOVERED_WEIGHT = 2
_PART_OF_PROGRAMMING = (Cause.PROGRAM_ERROR, Cause.TEST_FAILED)  # the tool did its job, and there is no advice to give
_PRICED_TOKENS = ("input_tokens", "cache_read_tokens", "output_tokens")
_UNSCORED = dict.fromkeys(bulk.columns(Scores), 0)


class RunRows:
    """Makes the rows of one evaluated run."""

    def __init__(
        self, project: Project, run_id: int, evaluation: Evaluation, ids: dict[ToolCall, str], refused: set[names.Name]
    ) -> None:
        self._project, self._zone, self._run_id = project, project.zone, run_id
        self._evaluation, self._ids, self._refused = evaluation, ids, refused
        self.ways: set[flows.Way] = set()

    def facts(self, call: ToolCall) -> Row:
        real = (
            {name: value for name, value in names.of_call(call).items() if (name, value) in self._refused}
            if self._refused
            else {}
        )
        return rows.call_row(self._project.pk, self._run_id, self._ids[call], call, real)

    def call(self, call: ToolCall, sequence: int) -> Row:
        evaluation, verdict, started = self._evaluation, self._evaluation[call], rows.moment(call.start)
        counted = names.admitted(names.of_call(call), self._refused)
        row: Row = {
            "id": self._ids[call],
            "project_id": self._project.pk,
            "run_id": self._run_id,
            "trace_id": call.trace_id,
            "sequence": sequence,
            "day": started.astimezone(self._zone).date(),
            "hour": hour_of(started),
            "started_at": started,
            "duration_ms": call.duration_ms,
            "latency_bucket": latency.bucket(call.duration_ms),
            "status": call.status.value,
            "guard": call.guarded.decision if call.guarded else "",
            "guard_shadow": bool(call.guarded and call.guarded.shadow),
            "error": jsontext.storable(call.failure.message or call.failure.type, 300) if call.failure else "",
            "has_content": call.arguments_state is not Arguments.ABSENT or call.result is not ABSENT,
            **counted,
            **_costs(call, evaluation.policy.prices),
            **_outcome(evaluation, verdict, self._ids),
            **_scores(verdict.reward, evaluation.policy.thresholds(call.source.environment, call.tool)),
        }
        row["layers"] = layers_of(call, verdict, bool(row["scored_low"]))
        self.ways.update(own := flows.ways_of(call, verdict.lineage, self._counted_tool))
        return row | {"cell": counting.cell_of(row), "flows": flows.as_text(own)}

    def _counted_tool(self, call: ToolCall) -> str:
        return names.OTHER if ("tool", call.tool) in self._refused else call.tool

    def analysis(self, call: ToolCall) -> Row:
        detail = _detail(self._evaluation[call], self._ids) | _guard_reason(call)
        if call.failure:
            detail |= {"error_type": call.failure.type, "error_message": call.failure.message[:_LONGEST_ERROR]}
        kept = {key: value for key, value in detail.items() if value}
        return {"project_id": self._project.pk, "call_id": self._ids[call], "detail": jsontext.dumps(kept)}

    def findings(self, call: ToolCall, row: Row) -> list[Row]:
        verdict = self._evaluation[call]
        return [_finding_row(finding, verdict, row, self._ids) for finding in verdict.findings]

    @functools.cached_property
    def model_uses(self) -> list[Row]:
        sums: dict[str, Counter[str]] = {}
        for turn in self._evaluation.run.turns:
            own, cost = sums.setdefault(turn.model, Counter()), prices.cost_of(turn, self._evaluation.policy.prices)
            own["answers"] += 1
            own["unpriced"] += cost is None
            own["cost"] += cost or 0
            for kind in () if turn.tokens_estimated else _PRICED_TOKENS:
                own[kind] += getattr(turn, kind)
        common = dict.fromkeys(_PRICED_TOKENS, 0) | {"project_id": self._project.pk, "run_id": self._run_id}
        return [common | dict(own) | {"model": model} for model, own in sums.items()]

    def run(self, facts: Row, traces: int, mentions: names.Mentions) -> Row:
        evaluation, run = self._evaluation, self._evaluation.run
        own = names.admitted(names.of_source(run.source) | {"model": mentions.model}, self._refused)
        facets = {(name, own[name]) for name in names.SOURCE_FILTERS}
        for call in mentions.distinct.values():
            facets.update(names.admitted(names.of_call(call), self._refused).items())
        facets |= {(MIXED, name) for name in names.SOURCE_FILTERS if sum(name == its for its, _ in facets) > 1}
        questions = (said.text for turn in run.turns for said in turn.said if said.role == "user" and said.text)
        verdicts = [evaluation[call] for call in evaluation.troubled]
        failed = [call for call in evaluation.troubled if call.failure and evaluation[call].cause != Cause.TEST_FAILED]
        first, prefix = (failed[0].failure, f"{failed[0].tool}: ") if failed else (run.failure, "")
        unpriced = sum(use["unpriced"] for use in self.model_uses)
        suspect = first_fault(evaluation)
        return (
            facts
            | own
            | {
                "name": run.name,
                "day": facts["started_at"].astimezone(self._zone).date(),
                "question": jsontext.storable(" ".join(next(questions, "")[:1000].split())),
                "facets": " ".join(sorted(facet(*pair) for pair in facets)),
                "traces": traces,
                "tokens": sum([turn.input_tokens + turn.output_tokens for turn in run.turns]),
                "cost": sum(use["cost"] for use in self.model_uses) if unpriced < len(run.turns) else None,
                "unpriced": unpriced,
                "unconfirmed": sum([call.is_unconfirmed for call in run.calls]),
                "errors": len(failed),
                "first_error": jsontext.storable(prefix + (first.message or first.type or "failed"), 300)
                if first
                else "",
                "score": builtin.lowest_score(evaluation),
                "suspect_id": self._ids[suspect] if suspect else "",
                "findings": sum(
                    not f.explained and f.severity is not Severity.INFO for v in verdicts for f in v.findings
                ),
                "retries": sum(bool(verdict.retry) for verdict in verdicts),
                "outcome_sent": run.success is not None,
                "ended_badly": evaluation.ended_badly,
            }
        )


def _costs(call: ToolCall, own: prices.Prices) -> Row:
    """The calls of one answer share its tokens and its time."""
    turn, sharing = call.turn, call.asked_together
    thinking_ms = (turn.end - turn.start) / 1e6 / sharing if turn else 0
    cost, is_oversized = prices.share_of(call, own), bool(prices.excess_tokens(call))
    return {
        "priced": int(cost is not None),
        "cost": cost or 0,
        "oversized": int(is_oversized),
        "oversized_cost": prices.cost_of_excess(call, own) if is_oversized else 0,
        "unconfirmed": int(call.is_unconfirmed),
        "tokens": (turn.input_tokens + turn.output_tokens) // sharing if turn else 0,
        "busy_ms": round(thinking_ms + (call.duration_ms or 0)),
        "outer_attempts": call.layers[0] if call.layers else 1,
        "inner_attempts": call.layers[-1] if call.layers else 1,
    }


def _outcome(evaluation: Evaluation, verdict: Verdict, ids: dict[ToolCall, str]) -> Row:
    retry = verdict.retry
    return {
        "error_class": verdict.error_class,
        "cause": str(verdict.cause),
        "empty": verdict.empty,
        "checked": not verdict.unjudged,
        "invalid": verdict.invalid,
        "invented": verdict.has(schema.UNKNOWN_KEY),
        "preventable": bool(verdict.error_class)
        and TYPES[verdict.error_class].strict_mode_prevents
        and all(f.kind != "cut_off" for f in verdict.findings),
        "attempt": min(retry.attempt, LAST_COUNTED_ATTEMPT) if retry else 1,
        "retry_kind": retry.kind if retry else "",
        "retry_cause": str(evaluation[retry.first].cause) if retry else "",
        "retried": verdict.retried,
        "retry_of": ids[retry.of] if retry else "",
    }


def _scores(reward: Reward | None, thresholds: Thresholds) -> Row:
    if reward is None or reward.doubt:
        return _UNSCORED
    return {f"score_{name}": round(1000 * getattr(reward, name)) for name in ("overall", *ASPECTS)} | {
        "scored": 1,
        "scored_low": int(100 * reward.overall < thresholds.low_score_percent),
    }


def _detail(verdict: Verdict, ids: dict[ToolCall, str]) -> Row:
    retry = verdict.retry
    return {
        "effect": verdict.effect,
        "unjudged": verdict.unjudged,
        "recovered": verdict.recovered,
        "retry": retry and {"attempt": retry.attempt, "confidence": round(retry.confidence, 2), "why": retry.why},
        "contract_version": verdict.contract_version,
        "unjudged_rules": [(jsontext.storable(skipped.rule), skipped.why) for skipped in verdict.unjudged_rules[:20]],
        "reward": verdict.reward and as_stored(verdict.reward),
        "unscored": verdict.unscored,
        **stored.as_detail(verdict.lineage, ids),
    }


def _guard_reason(call: ToolCall) -> Row:
    """Where no content is stored the guard's own words are gone, so the title of its first finding stands in."""
    said = call.guarded
    if said and not said.reason and said.findings and (first := from_stored(said.findings[0])):
        return {"guard": {"reason": first.title, "changes": said.changes}}
    return {}


def _finding_row(finding: Finding, verdict: Verdict, call: Row, ids: dict[ToolCall, str]) -> Row:
    weight = _SEVERITY_WEIGHT[finding.severity] * _EFFECT_WEIGHT[verdict.effect]
    if finding.family == execution.FAMILY and finding.kind in _PART_OF_PROGRAMMING:
        weight = min(weight, 1)
    return {name: call[name] for name in (*bulk.columns(Counted), "run_id", "started_at")} | {
        "call_id": call["id"],
        "call_cost": call["cost"],
        "code": finding.code,
        "kind": finding.kind,
        "severity": finding.severity.value,
        "field": finding.field,
        "path": jsontext.storable(finding.path, 1000),
        "other_tool": finding.other_tool,
        "variant": finding.variant.name,
        "parameters": jsontext.dumps(finding.parameters),
        "finding": finding,
        "expected": "" if finding.expected is ABSENT else jsontext.dumps(finding.expected),
        "related_id": ids[finding.related] if finding.related else "",
        "explained": finding.explained,
        "weight": weight if verdict.recovered else weight * _UNRECOVERED_WEIGHT,
    }
