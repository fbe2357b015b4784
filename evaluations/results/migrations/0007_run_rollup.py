import datetime
import itertools
import zoneinfo
from typing import Any

from django.db import migrations, models
from django.db.models.functions import TruncDate

from evaluations.results import rollups

OF_USE = ("answers", "unpriced", "input_tokens", "cache_read_tokens", "output_tokens", "cost")


def count_runs(apps: Any, _: Any) -> None:
    Run, Rollup = apps.get_model("findings", "EvaluatedRun"), apps.get_model("findings", "RunRollup")
    for id, zone in apps.get_model("projects", "Project").objects.values_list("pk", "time_zone"):
        runs = Run.objects.filter(project_id=id)
        runs.update(day=TruncDate("started_at", tzinfo=zoneinfo.ZoneInfo(zone)))
        rows = runs.values(
            *("id", "project_id", "day", "facets", "outcome_sent", "ended_badly", "calls", "errors", "retries"),
            *(f"model_uses__{name}" for name in ("model", *OF_USE)),
        )
        rollups.take_difference(Rollup, ("runs", *OF_USE), [], as_counted(rows.order_by("id").iterator()))


def as_counted(rows: Any) -> Any:
    for _, own in itertools.groupby(rows, lambda row: row["id"]):
        for place, row in enumerate(sorted(own, key=lambda row: row["model_uses__model"])):
            yield row | {name: row[f"model_uses__{name}"] or 0 for name in OF_USE} | {
                "model": row["model_uses__model"] or "",
                "calls": min(row["calls"], 1),
                "errors": min(row["errors"], 1),
                "retries": min(row["retries"], 3),
                "runs": int(place == 0),
            }


class Migration(migrations.Migration):
    dependencies = [("findings", "0006_diagnoses")]

    operations = [
        migrations.RemoveIndex("evaluatedcall", "call_cell"),
        migrations.AddIndex("evaluatedcall", models.Index(fields=["cell", "started_at"], name="call_cell")),
        migrations.AddField("evaluatedrun", "day", models.DateField(default=datetime.date.min), preserve_default=False),
        migrations.CreateModel(
            "RunRollup",
            [
                (
                    "project",
                    models.ForeignKey(
                        "projects.project", models.CASCADE, db_constraint=False, db_index=False, related_name="+"
                    ),
                ),
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("day", models.DateField()),
                ("facets", models.TextField()),
                ("model", models.CharField(max_length=200)),
                *((name, models.SmallIntegerField()) for name in ("calls", "errors", "retries")),
                *((name, models.BooleanField()) for name in ("outcome_sent", "ended_badly")),
                *((name, models.BigIntegerField()) for name in ("runs", *OF_USE)),
            ],
            options={"indexes": [models.Index(fields=["project", "day"], name="run_rollup_day")]},
        ),
        migrations.RunPython(count_runs, migrations.RunPython.noop),
    ]
