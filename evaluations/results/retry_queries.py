"""What retries did. A chain begins at a failed first attempt; a retry worked if its status is `ok`."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date

from django.db.models import Q, Value
from django.db.models.functions import Least

from evaluations.config.models import load_settings
from evaluations.core.causes import Cause
from evaluations.core.effects import Effect
from evaluations.core.findings import necessity, retry, selection
from evaluations.core.statistics import Rate
from evaluations.results import run_queries
from evaluations.results.call_queries import calls_with_findings, count, sums
from evaluations.results.models import CallRollup, EvaluatedCall, RunRollup
from evaluations.results.retry_advice import Advice, Tries, advise
from evaluations.results.scope import Scope

RETRY = Q(attempt__gt=1)
WORKED = RETRY & Q(status="ok")
BEGINS_CHAIN = Q(attempt=1) & ~Q(error_class="")
MOST_RETRIES_SHOWN = RunRollup.MOST["retries"]
_HARMS = (retry.BLIND, retry.OVER_BUDGET, retry.CONTEXT_GROWTH, retry.STALE_ERROR)
HARMFUL_RETRIES = [kind.code for kind in (*_HARMS, selection.CONFUSED_TOOL, necessity.LOOP, necessity.DUPLICATE_WRITE)]


@dataclass(frozen=True)
class Summary:
    calls: int
    retries: int
    recovered: int
    chains: int
    never_retried: int
    tokens: int
    retry_tokens: int
    busy_ms: int
    retry_ms: int
    outer_attempts: int
    inner_attempts: int

    @property
    def worked(self) -> Rate:
        return Rate(self.recovered, self.retries)

    @property
    def chains_recovered(self) -> Rate:
        return Rate(self.recovered, self.chains)

    @property
    def call_amplification(self) -> float | None:
        return _ratio(self.calls, self.calls - self.retries)

    @property
    def token_amplification(self) -> float | None:
        return _ratio(self.tokens, self.tokens - self.retry_tokens)

    @property
    def time_amplification(self) -> float | None:
        return _ratio(self.busy_ms, self.busy_ms - self.retry_ms)


def _ratio(whole: int, part: int) -> float | None:
    return whole / part if part > 0 else None


_SUMMED = {
    "calls": count(),
    "retries": count(RETRY),
    "recovered": count(WORKED),
    "chains": count(BEGINS_CHAIN),
    "never_retried": count(BEGINS_CHAIN & Q(retried=False)),
    "tokens": count(of="tokens"),
    "retry_tokens": count(RETRY, "tokens"),
    "busy_ms": count(of="busy_ms"),
    "retry_ms": count(RETRY, "busy_ms"),
    "outer_attempts": count(of="outer_attempts"),
    "inner_attempts": count(of="inner_attempts"),
}


def summary(scope: Scope) -> Summary:
    return Summary(**sums(scope.call_counts(), **_SUMMED)[0])


def by_tool(scope: Scope) -> dict[str, Summary]:
    """The tools that were retried, at any layer; most retries first."""
    found = {row.pop("tool"): Summary(**row) for row in sums(scope.call_counts(), "tool", **_SUMMED)}
    retried = [(tool, row) for tool, row in found.items() if row.retries or row.inner_attempts > row.calls]
    return dict(sorted(retried, key=lambda pair: (-pair[1].retries, pair[0])))


@dataclass(frozen=True)
class Layers:
    """From what the agent meant to do to what reached the service."""

    tool: str
    intents: int
    calls: int
    outer: int
    inner: int

    @property
    def product(self) -> float:
        return self.inner / self.intents


def layers(tools: dict[str, Summary]) -> list[Layers]:
    found = [
        Layers(tool, row.calls - row.retries, row.calls, row.outer_attempts, row.inner_attempts)
        for tool, row in tools.items()
        if row.inner_attempts > row.calls > row.retries
    ]
    return sorted(found, key=lambda row: -row.product)


def worked_by(scope: Scope, column: str) -> list[tuple[str | int, Rate]]:
    rows = sums(scope.call_counts().filter(RETRY), column, n=count(), worked=count(WORKED))
    rates = [(row[column], Rate(row["worked"], row["n"])) for row in rows]
    return sorted(rates, key=lambda pair: pair[0] if column == "attempt" else (-pair[1].total, pair[0]))


def advice(scope: Scope) -> list[tuple[str, str, Advice]]:
    """For each tool and cause; the largest saving first."""
    by = ("tool", "retry_cause", "attempt", "retry_kind")
    tries: dict[tuple[str, str], list[Tries]] = {}
    for row in sums(scope.call_counts().filter(RETRY), *by, n=count(), worked=count(WORKED), spent=count(of="tokens")):
        attempt = Tries(row["attempt"], row["retry_kind"], Rate(row["worked"], row["n"]), row["spent"])
        tries.setdefault((row["tool"], row["retry_cause"]), []).append(attempt)
    policy = load_settings(scope.project.pk)
    found = [
        (
            tool,
            cause,
            replace(
                advise(cause, rows), needs_key=cause == Cause.TIMEOUT and policy.effect(tool, None) is not Effect.READ
            ),
        )
        for (tool, cause), rows in tries.items()
    ]
    return sorted(found, key=lambda row: (-row[2].calls_saved, -row[2].worked.total, row[0], row[1]))


@dataclass(frozen=True)
class Endings:
    """The share of runs that ended badly, by their number of retries. The last number means "or more"."""

    outcome_sent: bool
    by_retries: dict[int, Rate]

    @property
    def overall(self) -> Rate:
        return sum(self.by_retries.values(), Rate(0, 0))


def endings(scope: Scope) -> list[Endings]:
    """Runs that sent an outcome are kept apart from those judged by their errors; the larger group first."""
    found: dict[bool, dict[int, Rate]] = {}
    for (sent, tried, is_bad), runs in sorted((+_runs_by_ending(scope)).items()):
        rates = found.setdefault(sent, {})
        rates[tried] = rates.get(tried, Rate(0, 0)) + Rate(runs * is_bad, runs)
    return sorted((Endings(sent, rates) for sent, rates in found.items()), key=lambda endings: -endings.overall.total)


def _runs_by_ending(scope: Scope) -> Counter[tuple[bool, int, bool]]:
    """By whether the outcome was sent, the number of retries, and whether it ended badly."""
    is_by_call = scope.has_run_rollups and run_queries.narrows_calls(scope)
    tried = Value(0) if is_by_call else Least(run_queries.own(scope, "retries"), Value(MOST_RETRIES_SHOWN))
    runs = scope.run_counts().filter(calls__gt=0).annotate(tried=tried)
    found = Counter(
        {
            (row["outcome_sent"], row["tried"], row["ended_badly"]): row["n"]
            for row in sums(runs, "outcome_sent", "tried", "ended_badly", n=count(of="runs"))
        }
    )
    if is_by_call:  # rollups do not know which calls of a run were retries, but those calls are few
        cells = replace(scope, last_day=None).days_around(CallRollup).filter(RETRY)
        days = (scope.first_day or date.min, scope.last_day or date.max)
        retries = EvaluatedCall.objects.filter(cell__in=cells.values("pk"), run__day__range=days)
        for (_, sent, is_bad), n in Counter(
            retries.values_list("run", "run__outcome_sent", "run__ended_badly")
        ).items():
            found[sent, 0, is_bad] -= 1
            found[sent, min(n, MOST_RETRIES_SHOWN), is_bad] += 1
    return found


def harmful_retries(scope: Scope) -> dict[str, int]:
    rows = sums(scope.finding_counts().filter(code__in=HARMFUL_RETRIES), "code", n=calls_with_findings())
    return dict.fromkeys(HARMFUL_RETRIES, 0) | {row["code"]: row["n"] for row in rows}


def confusions(scope: Scope) -> dict[tuple[str, str], Counter[str]]:
    """For each tool called and tool meant, how often in a clean context and after a failure."""
    counted = scope.finding_counts().filter(code=selection.CONFUSED_TOOL.code)
    found: dict[tuple[str, str], Counter[str]] = {}
    for row in sums(counted, "tool", "other_tool", "kind", n=calls_with_findings()):
        found.setdefault((row["tool"], row["other_tool"]), Counter())[row["kind"]] += row["n"]
    return dict(sorted(found.items(), key=lambda pair: -pair[1].total()))
