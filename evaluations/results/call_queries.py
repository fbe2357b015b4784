"""Counts of calls and errors. "Errors" means calls whose status is `error`, apart from failing tests and builds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from django.db.models import BigIntegerField, Case, F, Max, Min, Q, QuerySet, Sum, Value, When
from django.db.models.functions import TruncMinute
from django.utils import timezone

from evaluations.core.causes import NOBODYS_FAULT, Cause
from evaluations.core.findings import execution
from evaluations.core.statistics import Rate
from evaluations.results import latency
from evaluations.results.scope import Scope

FAILED_TESTS = Q(cause=Cause.TEST_FAILED.value)
FAILED = Q(status="error") & ~FAILED_TESTS
SILENT = FAILED & Q(error_class=execution.ERROR_IN_RESULT.code)
AVOIDABLE = FAILED & ~Q(cause__in=[cause.value for cause in NOBODYS_FAULT])  # an outage is not
RETRY_NOT_FAILED = Q(attempt__gt=1) & ~FAILED
_OUTCOME = Case(When(FAILED_TESTS, Value("failed_test")), default=F("status"))
_MOST_CALLS_COUNTED_BY_MINUTE = 10_000
_MOST_CALLS_COUNTED_BY_HOUR = 50_000  # where the hours' rollups have expired
_MOST_DAYS_DRAWN = 400


def count(where: Q | None = None, of: str = "calls") -> Sum:
    return Sum(of, filter=where, default=0)


def calls_with_findings() -> Sum:
    """A call can have a finding twice. Only issues count their calls, so other findings count as one each."""
    return Sum(
        Case(When(issue_id="", then=F("findings")), default=F("calls"), output_field=BigIntegerField()), default=0
    )


def sums(rows: QuerySet[Any], *by: str, **what: Sum) -> list[dict[str, Any]]:
    """Sums as plain integers: PostgreSQL returns those of bigint columns as decimals."""
    named = {f"sum_{name}": total for name, total in what.items()}
    found = rows.values(*by).annotate(**named).order_by() if by else [rows.aggregate(**named)]
    return [{key: row[key] for key in by} | {name: int(row[f"sum_{name}"]) for name in what} for row in found]


@dataclass(frozen=True)
class Totals:
    calls: int
    errors: int
    failed_tests: int  # or builds; the tool did its job
    silent: int  # errors that no span reports
    not_executed: int
    empty: int
    invalid: int
    checked: int
    with_content: int
    preventable: int
    unconfirmed: int  # no failure was reported, but nothing shows that they worked
    faulty: int  # failed, or never ran because the request was wrong

    @property
    def error_rate(self) -> Rate:
        return Rate(self.errors, self.calls)

    @property
    def preventable_rate(self) -> Rate:
        return Rate(self.preventable, self.faulty)

    @property
    def unchecked(self) -> int:
        return self.calls - self.checked


def totals(scope: Scope) -> Totals:
    conditions = {
        "calls": None,
        "errors": FAILED,
        "failed_tests": FAILED_TESTS,
        "silent": SILENT,
        "not_executed": Q(status="not_executed"),
        "empty": Q(empty=True),
        "invalid": Q(invalid=True),
        "checked": Q(checked=True),
        "with_content": Q(has_content=True),
        "preventable": Q(preventable=True),
        "faulty": ~Q(error_class="") & ~FAILED_TESTS,
    }
    counts = {name: count(where) for name, where in conditions.items()} | {"unconfirmed": count(of="unconfirmed")}
    return Totals(**sums(scope.call_counts(), **counts)[0])


@dataclass
class ToolSummary:
    tool: str
    calls: int = 0
    errors: int = 0
    failed_tests: int = 0
    retries: int = 0
    classes: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    p50_ms: float | None = None
    p95_ms: float | None = None

    @property
    def error_rate(self) -> Rate:
        return Rate(self.errors, self.calls)

    @property
    def top_classes(self) -> list[tuple[str, int]]:
        return self.classes.most_common(3)

    @property
    def top_causes(self) -> list[tuple[str, int]]:
        return self.causes.most_common(3)


def tools(scope: Scope) -> list[ToolSummary]:
    """Most errors first."""
    found: dict[str, ToolSummary] = {}
    for row in sums(
        scope.call_counts(), "tool", "status", "error_class", "cause", n=count(), retries=count(Q(attempt__gt=1))
    ):
        summary = found.setdefault(row["tool"], ToolSummary(row["tool"]))
        summary.calls += row["n"]
        summary.retries += row["retries"]
        if row["cause"] == Cause.TEST_FAILED:
            summary.failed_tests += row["n"]
        elif row["status"] == "error":
            summary.errors += row["n"]
            summary.classes[row["error_class"]] += row["n"]
            summary.causes[row["cause"]] += row["n"]
    buckets: dict[str, dict[int, int]] = {}
    for row in sums(scope.latency_counts(), "tool", "latency_bucket", n=count()):
        buckets.setdefault(row["tool"], {})[row["latency_bucket"]] = row["n"]
    for tool in buckets.keys() & found.keys():
        found[tool].p50_ms, found[tool].p95_ms = (latency.percentile(buckets[tool], share) for share in (0.5, 0.95))
    return sorted(found.values(), key=lambda summary: (-summary.errors, -summary.calls, summary.tool))


def errors_by(scope: Scope, column: str) -> list[tuple[str, int]]:
    rows = sums(scope.call_counts().filter(FAILED), column, n=count())
    return sorted(((row[column], row["n"]) for row in rows), key=lambda pair: (-pair[1], pair[0]))


def errors_by_field(scope: Scope) -> list[tuple[str, int]]:
    failures = scope.finding_counts().filter(code__in=(execution.ERROR.code, execution.ERROR_IN_RESULT.code))
    rows = sums(failures.exclude(kind=Cause.TEST_FAILED), "field", n=count(of="findings"))
    return sorted(((row["field"], row["n"]) for row in rows), key=lambda pair: (not pair[0], -pair[1], pair[0]))


def error_rate_by(scope: Scope, column: str) -> list[tuple[str, Rate]]:
    rows = sums(scope.call_counts(), column, n=count(), errors=count(FAILED))
    return sorted(
        ((row[column], Rate(row["errors"], row["n"])) for row in rows), key=lambda pair: (-pair[1].count, pair[0])
    )


@dataclass(frozen=True)
class Period:
    start: date | datetime
    end: date | datetime  # the last day, or the first instant after


def days(scope: Scope) -> list[date]:
    """The days to draw: from the first with calls to the last."""
    if not scope.days_with_calls:
        return []
    first, last = scope.days_with_calls
    length = min((last - first).days + 1, _MOST_DAYS_DRAWN)
    return [last - timedelta(days=back) for back in reversed(range(length))]


def over_time(
    scope: Scope, calls: int, by: str = "outcome", where: Q | None = None, of: str = "calls"
) -> dict[Period, Counter[str]]:
    """Calls in each period by a column's value: by day, or by hour or minute where the data is that short."""
    drawn, zone = days(scope), scope.project.zone
    if 0 < len(drawn) <= 2:
        scope = scope if scope.is_exact else scope.around(drawn[0], drawn[-1])  # no other call is read
        if calls <= _MOST_CALLS_COUNTED_BY_MINUTE and (series := _by_minute(scope, by, count(where, of))):
            return series
        start = scope.since or scope.midnight(drawn[0])
        hourly = replace(scope, since=start)
        if hourly.has_rollups or not scope.has_rollups or calls <= _MOST_CALLS_COUNTED_BY_HOUR:
            rows = sums(hourly.call_counts().annotate(outcome=_OUTCOME), "hour", by, n=count(where, of))
            return _series([(3600 * row["hour"], row[by], row["n"]) for row in rows], 3600, zone)
    series = {Period(day, day): Counter[str]() for day in drawn}
    for row in sums(scope.call_counts().annotate(outcome=_OUTCOME), "day", by, n=count(where, of)):
        series.get(Period(row["day"], row["day"]), Counter())[row[by]] += row["n"]
    return series


def _by_minute(scope: Scope, by: str, total: Sum) -> dict[Period, Counter[str]]:
    """Empty unless the calls lie within an hour and a half."""
    calls = scope.few_calls().annotate(calls=Value(1), outcome=_OUTCOME)
    ends = calls.aggregate(first=Min("started_at"), last=Max("started_at"))
    if not ends["first"] or ends["last"] - ends["first"] >= timedelta(minutes=90):
        return {}
    rows = sums(calls.annotate(minute=TruncMinute("started_at", tzinfo=UTC)), "minute", by, n=total)
    return _series([(int(row["minute"].timestamp()), row[by], row["n"]) for row in rows], 60, scope.project.zone)


def _series(counts: list[tuple[int, str, int]], step: int, zone: tzinfo) -> dict[Period, Counter[str]]:
    """From counts by the second at which their period begins."""
    if not counts:
        return {}
    last = max(start for start, _, _ in counts)
    first = min(last - 11 * step, *(start for start, _, _ in counts))  # a lone bar would fill the chart
    # One offset throughout, so that no hour comes twice when clocks go back.
    fixed = timezone.get_fixed_timezone(datetime.fromtimestamp(last, zone).utcoffset() or 0)
    periods = {start: Counter[str]() for start in range(first, last + 1, step)}
    for start, value, number in counts:
        periods[start][value] += number
    return {
        Period(datetime.fromtimestamp(start, fixed), datetime.fromtimestamp(start + step, fixed)): found
        for start, found in periods.items()
    }
