import sys
import time
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ingestion.core.errors import Refused
from ingestion.store.privacy import database_files, jobs
from ingestion.store.privacy.models import ErasureJob
from toolguard_web.cli import base
from toolguard_web.dashboard.privacy import losses

Kind = ErasureJob.Kind
_TRIES = 10


class Command(base.Command):
    help = "Erase traces, conversations, all runs, a project, or what its rules redact, for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", metavar="NAME")
        what = parser.add_mutually_exclusive_group()
        what.add_argument("--trace", nargs="+", action="extend", metavar="ID", help="each with its whole run")
        what.add_argument("--conversation", nargs="+", action="extend", metavar="ID")
        what.add_argument("--all-runs", action="store_true", help="keep settings, keys and members")
        what.add_argument("--whole-project", action="store_true", help="keep only its charges")
        what.add_argument("--redact", action="store_true", help="keep the runs, and apply today's rules to them")
        parser.add_argument("--confirm", default="", metavar="NAME", help="for the last three: the project's name")
        parser.add_argument("--yes", action="store_true", help="for the first two: do not ask")
        parser.add_argument("--compact", action="store_true", help="rewrite the database's files; all else waits")

    def handle(self, *_: Any, project: str | None, confirm: str, compact: bool, yes: bool, **given: Any) -> None:
        kinds = dict(zip(("trace", "conversation", "all_runs", "whole_project", "redact"), Kind, strict=True))
        option = next((name for name in kinds if given[name]), None)
        if option and project:
            self._erase(project, kinds[option], given["trace"] or given["conversation"] or [], confirm, yes)
        elif option or project or not compact:
            raise CommandError(
                "Give --project, and one of --trace, --conversation, --all-runs, --whole-project and --redact."
            )
        if compact:
            if not database_files.compact():
                raise CommandError("A reader still holds the write-ahead log. Run --compact again.")
            self.stdout.write("Rewrote the database's files.")

    def _erase(self, name: str, kind: str, ids: list[str], confirm: str, yes: bool) -> None:
        project = self.project_named(name)
        try:
            lost = losses.of_erasure(project, kind, jobs.targets_of(project, kind, ids))
            self.agree(lost.all, agreed=yes or not ids, needs_an_answer=bool(lost.besides))
            if not ids and not confirm and sys.stdin.isatty():
                confirm = input(f"To go ahead, type the project's name, {project.name}: ")
            job = jobs.ask(project, kind, ids, confirm)
        except Refused as refusal:
            raise CommandError(str(refusal)) from None
        while (job := jobs.advance(job, 0.5)).state == ErasureJob.State.ERASING:
            self.progress(f"{base.counted(job.traces, 'trace')} so far")
            if kind == Kind.REDACTION and job.position >= job.last_trace:
                self.evaluate(project, lambda backlog: backlog.pending + backlog.reevaluating)
        self.progress()
        counts = (base.counted(job.runs, "run"), base.counted(job.traces, "trace"), base.counted(job.calls, "call"))
        said = "The rules changed {}, in {}." if kind == Kind.REDACTION else "Erased {}: {} and {}."
        self.stdout.write(said.format(*counts) + " The project is gone." * (kind == Kind.PROJECT))
        if ids and not job.traces:
            self.stderr.write(f"No trace in {project.name} has these ids. Check them, unless you erased them before.")
        for _ in range(_TRIES):
            if jobs.finish([job]):
                return
            time.sleep(0.5)
        self.stderr.write("A reader still holds the write-ahead log. The worker empties it as soon as it can.")
