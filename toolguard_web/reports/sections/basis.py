"""The versions and sample sizes that the other sections rest on."""

from importlib.metadata import version

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evaluations.calibration import fits, loading
from evaluations.calibration.wording import SOURCES
from evaluations.checks.reward import builtin
from evaluations.config.contracts.models import versions as contract_versions
from evaluations.scoring import queries as scoring
from evaluations.scoring.models import Scorer
from evaluations.scoring.policy import load_policy
from toolguard_web.reports.columns import first, second
from toolguard_web.reports.document import Column, Kind, Section, Shape
from toolguard_web.reports.sections.subject import Subject, table
from toolguard_web.reports.wording import say


def basis(subject: Subject) -> Section:
    scope, totals = subject.scope, subject.totals
    runs = scope.count_runs()
    samples = {
        "runs": (_("Runs"), runs),
        "calls": (_("Calls"), totals.calls),
        "with_content": (_("Calls with arguments or a result"), totals.with_content),
        "checked": (_("Calls checked against a schema"), totals.checked),
        "scored": (_("Calls with a reliable score"), scoring.summaries(scope)[0].scored),
        "labelled": (_("Calls with a label"), scoring.labels(scope).count()),
    }
    names = {key: name for key, (name, _count) in samples.items()}
    sizes = Shape(
        "samples",
        _("Sample sizes"),
        [
            Column("sample", _("What was counted"), Kind.TEXT, first, words=names),
            Column("size", _("Count"), read=second),
        ],
    )
    parts = Shape(
        "versions",
        _("Versions in use"),
        [Column("part", _("Component"), Kind.TEXT, first), Column("version", _("Version"), Kind.NAME, second)],
    )
    words = ngettext("This report is based on one call", "This report is based on %(calls)s calls", totals.calls)
    return Section(
        "basis",
        _("Versions and sample sizes"),
        say(words, calls=totals.calls),
        say(
            _(
                "The range after a rate is its 95%% interval: the true rate is very likely inside it. "
                "Days start at midnight in %(zone)s. Older calls may have been evaluated by earlier versions."
            ),
            zone=scope.project.time_zone,
        ),
        tables=[
            table(sizes, [(key, count) for key, (_name, count) in samples.items()], len(samples)),
            table(parts, _versions(scope.project.pk), 20),
        ],
    )


def _versions(project_id: int) -> list[tuple[str, str]]:
    contracts = contract_versions(project_id).values_list("number", flat=True).first()
    found = [
        ("ToolGuard", version("toolguard-server")),
        (_("Reward model"), builtin.version(load_policy(project_id))),
        (_("Contracts"), f"v{contracts}" if contracts else ""),
    ]
    for name, model in Scorer.objects.filter(project_id=project_id, enabled=True).values_list("name", "model"):
        found.append((say(_("Scorer %(name)s"), name=name), model))
    for source in loading.sources(project_id):
        if fit := fits.versions(project_id, source).values("number", "method", "labels").first():
            told = say(_("v%(number)s (%(method)s, %(labels)s labels)"), **fit)
            found.append((say(_("Calibration: %(source)s"), source=SOURCES[source]), told))
    return found
