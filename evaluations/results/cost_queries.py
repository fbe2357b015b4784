"""What the models' answers cost, and how much of that went on calls that did no good. In millionths of a US dollar.

Totals are those of whole runs, on the day that each began. A call costs its share of the answer that asked for it.
"""

from dataclasses import dataclass

from django.db.models import Count, F, Sum

from evaluations.core.findings import necessity
from evaluations.core.statistics import Rate
from evaluations.results import run_queries
from evaluations.results.call_queries import FAILED, RETRY_NOT_FAILED, calls_with_findings, count, sums
from evaluations.results.models import RunRollup
from evaluations.results.scope import Scope
from ingestion.store.models import RunTag

MOST_ROWS = 200


@dataclass(frozen=True)
class ModelCost:
    model: str
    answers: int
    unpriced: int
    input_tokens: int
    cache_read_tokens: int
    output_tokens: int
    cost: int | None  # None if no answer's is known

    @property
    def cached(self) -> Rate:
        return Rate(min(self.cache_read_tokens, self.input_tokens), self.input_tokens)


@dataclass(frozen=True)
class Waste:
    """The calls of one kind, and what they cost."""

    calls: int
    cost: int | None


@dataclass(frozen=True)
class Costs:
    models: list[ModelCost]
    failures: Waste
    retries: Waste  # those that did not fail too
    loops: Waste
    oversized: Waste

    @property
    def total(self) -> int | None:
        known = [row.cost for row in self.models if row.cost is not None]
        return sum(known) if known else None

    @property
    def unpriced(self) -> int:
        return sum(row.unpriced for row in self.models)


def costs(scope: Scope) -> Costs:
    uses = scope.model_uses()
    uses = uses.filter(model=scope.filters["model"]) if "model" in scope.filters else uses
    rows = sums(uses, "model", **{name: count(of=name) for name in RunRollup.OF_MODEL_USE})
    for row in rows:
        row["cost"] = row["cost"] if row["unpriced"] < row["answers"] else None
    models = sorted((ModelCost(**row) for row in rows), key=lambda row: (-(row.cost or 0), -row.answers, row.model))
    return Costs(models, **wastes(scope))


def wastes(scope: Scope) -> dict[str, Waste]:
    """From the rollups, so these take no longer in a large project."""
    (own,) = sums(
        scope.call_counts(),
        failures=count(FAILED),
        failures_cost=count(FAILED, "cost"),
        retries=count(RETRY_NOT_FAILED),
        retries_cost=count(RETRY_NOT_FAILED, "cost"),
        oversized=count(of="oversized"),
        oversized_cost=count(of="oversized_cost"),
    )
    loops = scope.finding_counts().filter(code=necessity.LOOP.code)
    own |= sums(loops, loops=calls_with_findings(), loops_cost=count(of="cost"))[0]
    kinds = ("failures", "retries", "loops", "oversized")
    return {kind: Waste(own[kind], own[f"{kind}_cost"] or (None if own[kind] else 0)) for kind in kinds}


@dataclass(frozen=True)
class ToolCost:
    tool: str
    calls: int
    errors: int
    cost: int | None
    failures_cost: int | None


def by_tool(scope: Scope) -> list[ToolCost]:
    measures = {"priced": count(of="priced"), "cost": count(of="cost"), "lost": count(FAILED, "cost")}
    found = [
        ToolCost(row["tool"], row["n"], row["errors"], *((row["cost"], row["lost"]) if row["priced"] else (None, None)))
        for row in sums(scope.call_counts(), "tool", n=count(), errors=count(FAILED), **measures)
    ]
    return sorted(found, key=lambda row: (-(row.cost or 0), -row.calls, row.tool))[:MOST_ROWS]


@dataclass(frozen=True)
class Group:
    """The runs that have one value of a tag."""

    key: str
    value: str
    runs: int
    calls: int
    errors: int
    unpriced: int
    cost: int | None

    @property
    def error_rate(self) -> Rate:
        return Rate(self.errors, self.calls)

    @property
    def cost_per_run(self) -> int | None:
        return None if self.cost is None else self.cost // self.runs


def tag_keys(scope: Scope) -> list[str]:
    """Those of the project's latest runs, the user first and the metadata last."""
    latest = scope.runs().order_by("-started_at").values("pk")[:1000]
    keys = RunTag.objects.filter(run_id__in=latest).values_list("key", flat=True).distinct()
    return sorted(keys, key=lambda key: ("." in key, key != "user_id", key))[:30]


def by_tag(scope: Scope, key: str) -> list[Group]:
    """The values with the most calls."""
    tagged = RunTag.objects.filter(project=scope.project, key=key, run_id__in=scope.runs().values("pk"))
    totals = {name: Sum(run_queries.own(scope, name, "run__evaluated__")) for name in ("calls", "errors")}
    totals |= {name: Sum(f"run__evaluated__{name}") for name in ("unpriced", "cost")}
    rows = tagged.values_list("value").annotate(runs=Count("*"), **totals).order_by(F("calls").desc(), "value")
    return [
        Group(key, value, runs, int(calls), int(errors), int(unpriced), None if cost is None else int(cost))
        for value, runs, calls, errors, unpriced, cost in rows[:MOST_ROWS]
    ]
