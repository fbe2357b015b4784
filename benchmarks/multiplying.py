"""Multiplies a project's rows in SQL, which is many times faster than copying them through Python."""

from collections.abc import Iterable

from django.db import connection, models, transaction

from evaluations.results.lineage.models import FlowRollup
from evaluations.results.models import CallRollup, FindingRollup, LatencyRollup, RunRollup
from ingestion.store.models import StoredTrace
from toolguard_web.billing.models import DailyUsage, UsageEntry

_IDS = {"id", "run_id", "trace_id", "call_id", "retry_of", "related_id", "suspect_id", "ref", "conversation_id"}
_TOTALS = {model: model.MEASURES for model in (RunRollup, CallRollup, FindingRollup, LatencyRollup, FlowRollup)}


def _copy_of(field: "models.Field[object, object]", step: int, copy: int, place: int) -> str:
    column = f'"{field.column}"'
    if field.column not in _IDS:
        return column
    if isinstance(getattr(field, "target_field", field), models.CharField):
        marked = f"substr({column}, 1, {place}) || 'fff{copy:03x}' || substr({column}, {place + 7})"
        return f"CASE WHEN {column} = '' THEN '' ELSE {marked} END"
    return f"{column} + {step}"


def multiply(project_id: int, tables: Iterable[type[models.Model]], times: int, place: int) -> None:
    """A copy's ids differ from the original's in six characters from `place`, so each round needs its own."""
    last = StoredTrace.objects.latest("pk").pk
    with transaction.atomic(), connection.cursor() as cursor:
        for model in (*tables, StoredTrace, UsageEntry):
            table, indexes = model._meta.db_table, _drop_indexes(model)
            fields = [f for f in model._meta.concrete_fields if f is not model._meta.auto_field or model is StoredTrace]
            cursor.execute(f"CREATE TEMPORARY TABLE original AS SELECT * FROM {table} WHERE project_id = {project_id}")
            for copy in range(1, times):
                names = ", ".join(f'"{field.column}"' for field in fields)
                values = ", ".join(_copy_of(field, copy * last, copy, place) for field in fields)
                cursor.execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM original")
            for statement in ("DROP TABLE original", *indexes):
                cursor.execute(statement)
        for totals, measures in {**_TOTALS, DailyUsage: ("units", "micros")}.items():
            totals._default_manager.filter(project_id=project_id).update(**{m: models.F(m) * times for m in measures})


def _drop_indexes(model: type[models.Model]) -> list[str]:
    """Returns the statements that make them again. Those of constraints stay."""
    query = {
        "sqlite": "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL AND tbl_name = %s",
        "postgresql": "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s AND indexdef !~ 'UNIQUE'",
    }
    with connection.cursor() as cursor:
        cursor.execute(query[connection.vendor], [model._meta.db_table])
        for name, _ in (found := cursor.fetchall()):
            cursor.execute(f'DROP INDEX "{name}"')
    return [statement for _, statement in found]
