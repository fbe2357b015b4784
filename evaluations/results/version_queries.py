"""How models, releases and schema versions differ."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db.models import Q

from evaluations.config.display_names import HABITS
from evaluations.core.statistics import NO_RATE, Rate
from evaluations.results.call_queries import AVOIDABLE, FAILED, calls_with_findings, count, sums
from evaluations.results.regression import LEAST_CALLS, Change, Comparison, Pair, detect, totals
from evaluations.results.scope import Scope
from ingestion.store.models import Facet

VERSIONED = ("model", "release", "schema_version")
# Each is (the calls that count, the calls it is out of). An outage is no version's fault, so it is left out.
MEASURES = {
    "invented": (Q(invented=True), Q(checked=True)),
    "invalid": (Q(invalid=True), Q(checked=True)),
    "failed": (AVOIDABLE, Q()),
}
_NEWEST_COMPARED = 5
_APART = timedelta(minutes=1)

Cell = tuple[str, str]  # a tool, and the model (or, when models are compared, the release)


@dataclass(frozen=True)
class Version:
    name: str
    first_seen: datetime | None
    calls: int
    errors: Rate
    rates: dict[str, Rate]  # over all calls
    cells: dict[str, dict[Cell, Rate]]  # by measure, over first attempts: a retry is no fresh evidence

    @property
    def tool_names(self) -> set[str]:
        return {tool for tool, _ in self.cells["failed"]}


def _beside(dimension: str) -> str:
    return "release" if dimension == "model" else "model"


def versions(scope: Scope, dimension: str) -> list[Version]:
    """Oldest first."""
    first, beside = Q(attempt=1), _beside(dimension)
    wanted = {"n": count(), "errors": count(FAILED)}
    for name, (faults, among) in MEASURES.items():
        wanted |= {
            name: count(faults),
            f"{name}_of": count(among or None),
            f"{name}_first": count(faults & first),
            f"{name}_first_of": count(among & first),
        }
    by_version: dict[str, list[dict[str, Any]]] = {}
    for row in sums(scope.call_counts().exclude(**{dimension: ""}), dimension, "tool", beside, **wanted):
        by_version.setdefault(row[dimension], []).append(row)
    seen = dict(Facet.objects.filter(project=scope.project, dimension=dimension).values_list("value", "first_seen"))

    def rate(rows: list[dict[str, Any]], faults: str, among: str) -> Rate:
        return Rate(sum(row[faults] for row in rows), sum(row[among] for row in rows))

    found = [
        Version(
            name,
            seen.get(name),
            sum(row["n"] for row in rows),
            rate(rows, "errors", "n"),
            {measure: rate(rows, measure, f"{measure}_of") for measure in MEASURES},
            {
                m: {(row["tool"], row[beside]): rate([row], f"{m}_first", f"{m}_first_of") for row in rows}
                for m in MEASURES
            },
        )
        for name, rows in by_version.items()
    ]
    return sorted(
        found, key=lambda version: (version.first_seen.timestamp() if version.first_seen else 0, version.name)
    )


def compare(dimension: str, old: Version, new: Version) -> list[Comparison]:
    """Like with like where the data allows, so that a release is not blamed for the model that came during it."""
    overlap, comparisons = _overlap(old, new), []
    for measure in MEASURES:
        before, after = (
            _pooled(version.cells[measure]) if not overlap else version.cells[measure] for version in (old, new)
        )
        tools: dict[str, list[Pair]] = {}
        for cell in sorted(before.keys() & after.keys()):
            if before[cell].total and after[cell].total:
                tools.setdefault(cell[0], []).append((before[cell], after[cell]))
        comparisons.append(Comparison(dimension, old.name, new.name, measure, tools))
    return comparisons


def _overlap(old: Version, new: Version) -> bool:
    shared = old.cells["failed"].keys() & new.cells["failed"].keys()
    return min(sum(version.cells["failed"][cell].total for cell in shared) for version in (old, new)) >= LEAST_CALLS


def filters_of_faults(dimension: str, own: Version, other: Version, measure: str, tool: str) -> dict[str, str] | None:
    """The filters that select just the faults of `own` that `compare` counted, in one tool or in all.

    None if there are no such faults, or if filters of one value each cannot tell them from the rest.
    """
    faults = [cell for cell, rate in own.cells[measure].items() if rate.count and tool in ("", cell[0])]
    theirs = [cell for cell, rate in other.cells[measure].items() if rate.total]
    width = 2 if _overlap(own, other) else 1
    compared = {cell[:width] for cell in theirs}
    counted = [cell for cell in faults if cell[:width] in compared]
    if not counted:
        return None
    filters = {dimension: own.name} | ({"tool": tool} if tool else {})
    for index, name in ((1, _beside(dimension)), (0, "tool")):
        if faults != counted and len(values := {cell[index] for cell in counted}) == 1:
            filters[name] = values.pop()
            faults = [cell for cell in faults if cell[index] == filters[name]]
    return filters if faults == counted else None


def _pooled(cells: dict[Cell, Rate]) -> dict[Cell, Rate]:
    pooled: dict[Cell, Rate] = {}
    for (tool, _), rate in cells.items():
        pooled[tool, ""] = pooled.get((tool, ""), NO_RATE) + rate
    return pooled


def _calls_of(tools: set[str], version: Version) -> int:
    return sum(rate.total for (tool, _), rate in version.cells["failed"].items() if tool in tools)


def predecessor(dimension: str, new: Version, known: list[Version]) -> Version | None:
    """Of the earlier versions that called the same tools: the busiest model, or the latest release or schema."""
    shared_calls = partial(_calls_of, new.tool_names)
    earlier = [
        old
        for old in known
        if old.first_seen
        and new.first_seen
        and old.first_seen + _APART <= new.first_seen
        and shared_calls(old) >= LEAST_CALLS
    ]
    return (max(earlier, key=shared_calls) if dimension == "model" else earlier[-1]) if earlier else None


@dataclass(frozen=True)
class Shift:
    """All that changed in one direction between two versions."""

    dimension: str
    old: Version
    new: Version
    lead: Change
    tools: list[str]

    @property
    def rates(self) -> tuple[Rate, Rate]:
        """Over all of each version's calls, as in its row of the table, if most of them were compared."""
        before, after = (version.rates[self.lead.comparison.measure] for version in (self.old, self.new))
        same_story = (after.value > before.value) == self.lead.worse
        alike = min(self.lead.before.total / max(before.total, 1), self.lead.after.total / max(after.total, 1)) > 0.5
        return (before, after) if not self.lead.tool and alike and same_story else (self.lead.before, self.lead.after)

    @property
    def is_of_first_attempts(self) -> bool:
        return self.rates != tuple(version.rates[self.lead.comparison.measure] for version in (self.old, self.new))


Successions = dict[tuple[str, str], tuple[Version, Version]]  # the old and the new, by dimension and the new name


def successions(scope: Scope, peers: bool = False) -> Successions:
    """The newest versions that have an earlier one to be compared with.

    With `peers`, models that appeared together, as those of one file do, are compared with the busiest of them.
    """
    pairs: Successions = {}
    for dimension in VERSIONED:
        known = versions(scope, dimension)
        busy = [version for version in known if version.calls >= LEAST_CALLS]
        # Every tool has its own schema versions, so there the newest of each counts.
        newest = (
            {min(v.tool_names): v for v in busy}.values() if dimension == "schema_version" else busy[-_NEWEST_COMPARED:]
        )
        for new in newest:
            if old := predecessor(dimension, new, busy):
                pairs[dimension, new.name] = old, new
        if peers and dimension == "model":
            pairs |= _peers([version for version in busy if not predecessor(dimension, version, busy)])
    return pairs


def _peers(models: list[Version]) -> Successions:
    """The reference is chosen by its calls, since choosing it by its faults would bias the test."""
    ranked = sorted(models, key=lambda model: (-model.calls, model.name))[: 1 + _NEWEST_COMPARED]
    pairs: Successions = {}
    for place, model in enumerate(ranked):
        alike = (busier for busier in ranked[:place] if _calls_of(model.tool_names, busier) >= LEAST_CALLS)
        if reference := next(alike, None):
            pairs["model", model.name] = reference, model
    return pairs


def shifts(pairs: Successions) -> list[Shift]:
    """Changes for the worse first."""
    changes: dict[tuple[str, str, bool], list[Change]] = {}
    for change in detect([c for (dimension, _), pair in pairs.items() for c in compare(dimension, *pair)]):
        changes.setdefault((change.comparison.dimension, change.comparison.new, change.worse), []).append(change)
    found = [
        Shift(dimension, *pairs[dimension, new], _lead(alike), list(dict.fromkeys(c.tool for c in alike if c.tool)))
        for (dimension, new, _), alike in changes.items()
    ]
    return sorted(found, key=lambda shift: (not shift.lead.worse, -shift.lead.log_evidence))


def _lead(changes: list[Change]) -> Change:
    """The most specific measure that is not much weaker than the strongest; over all tools, unless one is the cause."""
    strong = [change for change in changes if change.log_evidence >= changes[0].log_evidence * 0.6]
    measure = min((change.comparison.measure for change in strong), key=list(MEASURES).index)
    return next(change for change in strong if change.comparison.measure == measure)


@dataclass(frozen=True)
class Habit:
    kind: str
    tool: str
    field: str
    counts: Counter[str]  # by version

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def commonest(self) -> list[tuple[str, int]]:
        return self.counts.most_common(4)


def habits(scope: Scope, dimension: str) -> list[Habit]:
    """Each bad habit with where it shows, commonest first."""
    rows = sums(
        scope.finding_counts().filter(kind__in=HABITS), "kind", "tool", "field", dimension, n=calls_with_findings()
    )
    found: dict[tuple[str, str, str], Counter[str]] = {}
    for row in rows:
        found.setdefault((row["kind"], row["tool"], row["field"]), Counter())[row[dimension]] += row["n"]
    return sorted(
        (Habit(*key, counts) for key, counts in found.items()),
        key=lambda habit: (-habit.total, habit.tool, habit.field),
    )


def side_by_side(
    dimension: str, old: Version, new: Version, measure: str
) -> list[tuple[str, Rate, Rate, Change | None]]:
    """A row for all shared tools together, then one for each tool, with the change if there is one."""
    comparisons = compare(dimension, old, new)
    changes = {change.tool: change for change in detect(comparisons) if change.comparison.measure == measure}
    pairs = next(comparison.tools for comparison in comparisons if comparison.measure == measure)
    rows = [(tool, *totals(own), changes.get(tool)) for tool, own in pairs.items()]
    rows.sort(
        key=lambda row: (row[3] is None, -abs(row[2].value - row[1].value) * min(row[1].total, row[2].total), row[0])
    )
    overall = ("", sum((row[1] for row in rows), NO_RATE), sum((row[2] for row in rows), NO_RATE), changes.get(""))
    return [overall, *rows] if len(rows) > 1 else rows
