"""Which calls a page, an API route or a report is about. Every query starts here, and so stays in its project."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet, Sum, Value

from evaluations.results import rollups
from evaluations.results.columns import MIXED, facet
from evaluations.results.models import (
    CallRollup,
    EvaluatedCall,
    EvaluatedRun,
    FindingRollup,
    LatencyRollup,
    ModelUse,
    RunRollup,
    StoredFinding,
)
from ingestion.dialects import tags
from ingestion.projects.models import Project
from ingestion.store.models import RunTag, StoredTrace
from ingestion.store.names import DIMENSIONS, SOURCE_FILTERS

__all__ = ["DIMENSIONS", "SOURCE_FILTERS", "Scope"]

_END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)
_ZONE_MARGIN = timedelta(days=1)  # a rollup's days were counted in the time zone of that time


@dataclass(frozen=True)
class Scope:
    """Whole days and recent whole hours are counted from rollups; any other window, or a tag, from the calls."""

    project: Project
    first_day: date | None = None
    last_day: date | None = None
    since: datetime | None = None
    until: datetime | None = None
    filters: dict[str, str] = field(default_factory=dict)

    def narrowed(self, **filters: str) -> "Scope":
        return replace(self, filters=self.filters | filters)

    @property
    def columns(self) -> dict[str, str]:
        """The filters that are columns of calls. The others are tags of runs."""
        return {name: value for name, value in self.filters.items() if not tags.is_key(name)}

    def lookups(self, of: str = "run_id") -> dict[str, Any]:
        """All the filters, for a table of calls or findings; with `of="trace_id"`, for one that has no run."""
        runs = self._tagged_runs()
        if runs is not None and of == "trace_id":
            runs = StoredTrace.objects.filter(run_id__in=runs).values("trace_id")
        return self.columns if runs is None else self.columns | {f"{of}__in": runs}

    def _tagged_runs(self) -> Any:
        runs = None
        for key in filter(tags.is_key, self.filters):
            own = RunTag.objects.filter(project=self.project, key=key, value=self.filters[key]).values("run_id")
            runs = own if runs is None else own.filter(run_id__in=runs)
        return runs

    @property
    def is_exact(self) -> bool:
        return bool(self.since or self.until)

    @property
    def has_rollups(self) -> bool:
        if self.columns != self.filters:
            return False
        ends = [end for end in (self.since, self.until) if end]
        whole = not any(end.timestamp() % 3600 for end in ends)
        return not ends or bool(whole and self.since and rollups.hour_of(self.since) >= rollups.first_hour_kept())

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time.min, self.project.zone)

    @property
    def when(self) -> Q:
        """At most one bound for each end, since SQLite would use only the first of two."""
        starts = [*filter(None, (self.since, self.first_day and self.midnight(self.first_day)))]
        ends = [*filter(None, (self.until, self.last_day and self.midnight(self.last_day + timedelta(days=1))))]
        ends += [_END_OF_TIME] if self.since else []  # SQLite takes a range with two ends to be narrow, as these are
        return (Q(started_at__gte=max(starts)) if starts else Q()) & (Q(started_at__lt=min(ends)) if ends else Q())

    def within(self, first: date, last: date) -> "Scope":
        return replace(self, first_day=max(first, self.first_day or first), last_day=min(last, self.last_day or last))

    def around(self, first: date, last: date) -> "Scope":
        """Narrowed to the time in which lies all that rollups count on these days."""
        return self.within(first - _ZONE_MARGIN, last + _ZONE_MARGIN)

    def rollup(self, model: Any) -> QuerySet[Any]:
        days = (self.first_day or date.min, self.last_day or date.max)
        cells: QuerySet[Any] = model.objects.filter(project=self.project, day__range=days)
        if model is RunRollup:
            return cells.filter(self._has_facets)
        cells = cells.filter(**self.columns)
        if not self.since:
            return cells.filter(hour=rollups.WHOLE_DAY)
        cells = cells.filter(hour__gte=rollups.hour_of(self.since))
        return cells.filter(hour__lt=rollups.hour_of(self.until)) if self.until else cells

    @property
    def whole_days_around(self) -> "Scope":
        first, last = (
            self.since.date() if self.since else self.first_day,
            self.until.date() if self.until else self.last_day,
        )
        days = first and first - _ZONE_MARGIN, last and last + _ZONE_MARGIN
        return Scope(self.project, *days, filters=self.filters)

    def days_around(self, model: Any) -> QuerySet[Any]:
        """Whole days' cells that count all that is in the scope, and perhaps more."""
        return self.whole_days_around.rollup(model)

    def in_time(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Narrows any table that has `started_at` to the project and the time, but not by the filters."""
        return rows.filter(self.when, project=self.project)

    def calls(self) -> QuerySet[EvaluatedCall]:
        return self.in_time(EvaluatedCall.objects.filter(**self.lookups()))

    def few_calls(self) -> QuerySet[EvaluatedCall]:
        """The same calls, fetched by their rollups' cells. That is quicker where a filter leaves few of many."""
        if not self.columns or self.is_exact or not self.has_rollups:
            return self.calls()
        return EvaluatedCall.objects.filter(self.when, cell__in=self.days_around(CallRollup).values("pk"))

    def of_calls(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Narrows rows that each belong to a call. They are far fewer than the calls, so each looks its own up."""
        return rows.filter(Exists(self.calls().filter(pk=OuterRef("call_id"))))

    def findings(self) -> QuerySet[StoredFinding]:
        return self.in_time(StoredFinding.objects.filter(**self.lookups()))

    def runs(self) -> QuerySet[EvaluatedRun]:
        """A run may pass through several agents and services, so any one of its calls can match."""
        if (tagged := self._tagged_runs()) is not None:
            return replace(self, filters=self.columns).runs().filter(pk__in=tagged)
        runs = self.in_time(EvaluatedRun.objects.filter(self._has_facets))
        if len(self.filters) < 2 or self._version_implies_the_rest():
            return runs
        matches = Q(Exists(EvaluatedCall.objects.filter(run=OuterRef("pk"), **self.filters)))
        of_calls = self.filters.keys() - SOURCE_FILTERS
        if not of_calls:
            return runs.filter(Q(**self.filters) | matches)
        return runs.filter(self._is_unmixed | matches if len(of_calls) == 1 else matches)

    @property
    def _has_facets(self) -> Q:
        return Q(*(Q(facets__contains=facet(*pair)) for pair in self.columns.items()))

    @property
    def _is_unmixed(self) -> Q:
        return Q(*(~Q(facets__contains=facet(MIXED, name)) for name in self.filters.keys() & SOURCE_FILTERS))

    @cached_property
    def call_total(self) -> int:
        """Of the whole project in about this time, whatever the filters."""
        cells = replace(self, filters={}).days_around(CallRollup)
        return int(cells.aggregate(n=Sum("calls", default=0))["n"])

    @cached_property
    def days_with_calls(self) -> tuple[date, date] | None:
        """The first and the last."""
        ends = self.call_counts().aggregate(first=Min("day"), last=Max("day"))
        return (ends["first"], ends["last"]) if ends["first"] else None

    @cached_property
    def has_run_rollups(self) -> bool:
        """They hold whole days and a run's facets, which do not tell whether one call meets several filters."""
        if self.is_exact or not self.has_rollups:
            return False
        if len(self.filters) < 2 or self._version_implies_the_rest():
            return True
        of_calls = self.filters.keys() - SOURCE_FILTERS
        return len(of_calls) < 2 and not self.rollup(RunRollup).exclude(self._is_unmixed).exists()

    def _version_implies_the_rest(self) -> bool:
        """A schema version is nearly always one tool's, and then no run's calls need be read to match both."""
        if not (version := self.filters.get("schema_version")):
            return False
        cells = Scope(self.project, filters={"schema_version": version}).rollup(CallRollup)
        return not cells.exclude(**self.filters).exists()

    def run_counts(self) -> QuerySet[Any]:
        """Rows to sum `runs` over."""
        return self.rollup(RunRollup) if self.has_run_rollups else self.runs().annotate(runs=Value(1))

    def count_runs(self, **where: Any) -> int:
        return int(self.run_counts().filter(**where).aggregate(n=Sum("runs", default=0))["n"])

    def model_uses(self) -> QuerySet[Any]:
        """Rows to sum the answers, tokens and cost of each `model` over."""
        if self.has_run_rollups:
            return self.rollup(RunRollup).filter(answers__gt=0)
        return ModelUse.objects.filter(project=self.project, run__in=self.runs().values("pk"))

    def call_counts(self) -> QuerySet[Any]:
        """Rows to sum `calls` and the cost columns over."""
        return self.rollup(CallRollup) if self.has_rollups else self.calls().annotate(calls=Value(1))

    def finding_counts(self) -> QuerySet[Any]:
        return self.rollup(FindingRollup) if self.has_rollups else self.findings().annotate(findings=Value(1))

    def latency_counts(self) -> QuerySet[Any]:
        return self.rollup(LatencyRollup) if self.has_rollups else self.call_counts().exclude(latency_bucket=None)
