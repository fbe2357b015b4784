"""The newest rows of a list, found without passing the many rows that cannot match.

Walking back through time is quick only while matches are common. So after one look at the latest rows, a large project
follows leads: the calls, findings or indexed runs that meet the rarest of the conditions.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

from django.db.models import Model, QuerySet

from evaluations.results import run_queries
from evaluations.results.call_queries import count, sums
from evaluations.results.models import EvaluatedCall, EvaluatedRun, StoredFinding
from evaluations.results.scope import Scope
from ingestion.store import bulk
from ingestion.store.models import StoredRun
from toolguard_web.search import lists, word_index

_LATEST = 2_000
_AHEAD = 450  # beyond the rows that are needed, so that a first page can count to 500
_GROWTH = 4
_IDS_AT_ONCE = 1_000  # for many more, SQLite would rather walk through time
_CLOCKS_DIFFER = timedelta(hours=1)  # a call that the guard stopped has the server's time, and its run the agent's
_ORDER: dict[type[Model], tuple[str, ...]] = {EvaluatedCall: lists.CALL_ORDER, EvaluatedRun: ("started_at", "pk")}
# For a list's table and a lead's, the columns that join them.
_JOINS: dict[tuple[type[Model], type[Model]], tuple[str, str]] = {
    (EvaluatedCall, EvaluatedCall): ("pk", "pk"),
    (EvaluatedCall, StoredFinding): ("pk", "call_id"),
    (EvaluatedCall, StoredRun): ("run_id", "pk"),
    (EvaluatedRun, EvaluatedCall): ("pk", "run_id"),
    (EvaluatedRun, StoredFinding): ("pk", "run_id"),
    (EvaluatedRun, StoredRun): ("pk", "pk"),
}


class Newest(NamedTuple):
    model: Any
    ids: list[Any]  # newest first, and at least as many as were needed, if there are so many
    are_all: bool

    @property
    def total(self) -> lists.Total:
        """As many as were met on the way, as a round number if there are more."""
        return lists.Total(len(self.ids) if self.are_all else (len(self.ids) - 1) // 50 * 50, self.are_all)

    def rows(self, ids: list[Any]) -> QuerySet[Any]:
        return _newest_first(self.model.objects.filter(pk__in=ids))


@dataclass(frozen=True)
class _Leads:
    rows: QuerySet[Any]
    time: str = "started_at"  # of a lead; what it leads to began no later
    by_day: dict[date, int] = field(default_factory=dict)  # how many there are, newest first


def calls(scope: Scope, wanted: Mapping[str, Any], needed: int) -> Newest:
    found = lists.calls(scope, wanted, listed=True)
    if not lists.is_large(scope) or lists.has_own_index(scope, wanted):
        return first(found, needed + _AHEAD)
    return _search(scope, found, needed, lambda: _leads(scope, wanted))


def runs(scope: Scope, wanted: Mapping[str, Any], needed: int) -> Newest:
    found, of_calls = lists.runs(scope, wanted), lists.asked_of_calls(wanted)
    asked = {**of_calls, "q": wanted.get("q")}
    if not lists.is_large(scope) or lists.has_own_index(scope, asked):
        return first(found, needed + _AHEAD)

    def leads() -> _Leads | None:
        if scope.last_day or scope.until:  # a run's calls may come any time after its start
            return None
        needs_a_call = any(asked.values()) or run_queries.narrows_calls(scope)
        return _leads(scope.whole_days_around, asked) if needs_a_call else None

    return _search(scope, found, needed, leads)


def _newest_first(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.order_by(*(f"-{column}" for column in _ORDER[rows.model]))


def first(found: QuerySet[Any], number: int) -> Newest:
    ids = list(_newest_first(found).values_list("pk", flat=True)[:number])
    return Newest(found.model, ids, len(ids) < number)


def _search(scope: Scope, found: QuerySet[Any], needed: int, find_leads: Callable[[], _Leads | None]) -> Newest:
    everything, hoped_for = found.model._default_manager.all(), needed + _AHEAD
    if not (edge := _edge(scope.in_time(everything), "started_at", _LATEST)):
        return first(found, hoped_for)
    # The edge comes first, since SQLite uses only the first of two lower bounds.
    latest = first(everything.filter(started_at__gte=edge) & found, hoped_for)
    if len(latest.ids) >= needed:
        return latest._replace(are_all=False)
    if not (leads := find_leads()):
        return first(found, needed)
    own, theirs = _JOINS[found.model, leads.rows.model]
    is_same_time = found.model is EvaluatedCall and leads.rows.model is not StoredRun
    keys: set[tuple[Any, ...]] = set()
    for window, edge in _windows(scope, leads, hoped_for, timedelta(0) if is_same_time else _CLOCKS_DIFFER):
        for ids in bulk.chunks(set(window.values_list(theirs, flat=True)), _IDS_AT_ONCE):
            matching = found.filter(**{f"{own}__in": ids}).order_by()
            keys.update(matching.values_list(*dict.fromkeys((*_ORDER[found.model], "pk"))))
        certain = sorted((key for key in keys if not edge or key[0] >= edge), reverse=True)
        if len(certain) >= needed:
            break
    return Newest(found.model, [key[-1] for key in certain], are_all=not edge)


def _edge(rows: QuerySet[Any], time: str, number: int) -> datetime | None:
    """The time since which there are more than so many rows."""
    return next(iter(rows.order_by(f"-{time}").values_list(time, flat=True)[number : number + 1]), None)


def _windows(
    scope: Scope, leads: _Leads, number: int, margin: timedelta
) -> Iterator[tuple[QuerySet[Any], datetime | None]]:
    """Ever older leads, with the time since which every match has then been led to. The last have no time."""
    everything = leads.rows.model._default_manager.all()
    older = leads.rows
    while True:
        totals = zip(leads.by_day, accumulate(leads.by_day.values()), strict=True)
        since = next((scope.midnight(day) for day, total in totals if total > number), None)  # no older one is sorted
        recent = everything.filter(started_at__gte=since) & leads.rows if since else leads.rows
        if not (edge := _edge(recent, leads.time, number) or since):
            yield older, None
            return
        yield everything.filter(**{f"{leads.time}__gte": edge - margin}) & older, edge
        older, number = everything.filter(**{f"{leads.time}__lt": edge - margin}) & leads.rows, number * _GROWTH


def _leads(scope: Scope, wanted: Mapping[str, Any]) -> _Leads | None:
    if text := wanted.get("q"):
        holding = word_index.holding(scope.project.pk, text) if lists.searches_whole_words(scope) else None
        return None if holding is None else _Leads(holding, "ended_at")
    choices = []
    if (cells := lists.finding_cells(scope, wanted)) is not None:
        choices.append(_Leads(lists.findings_in(scope, wanted, cells), by_day=_by_day(cells, "findings")))
    if (cells := lists.call_cells(scope, wanted)) is not None:
        in_cells = EvaluatedCall.objects.filter(scope.when, cell__in=cells.values("pk"))
        choices.append(_Leads(in_cells, by_day=_by_day(cells, "calls")))
    return min(choices, key=lambda leads: sum(leads.by_day.values()), default=None)


def _by_day(cells: QuerySet[Any], measure: str) -> dict[date, int]:
    return dict(sorted(((row["day"], row["n"]) for row in sums(cells, "day", n=count(of=measure))), reverse=True))
