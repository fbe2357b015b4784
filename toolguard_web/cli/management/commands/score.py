import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from evaluations.checks.reward import measures
from evaluations.core.rewards import Reward
from evaluations.results.stored_reward import as_json
from evaluations.scoring.candidates import Unscorable, assess_candidates
from ingestion.core import jsontext
from ingestion.core.compression import BROKEN
from ingestion.core.errors import Refused
from ingestion.formats.documents import Document, documents
from ingestion.formats.importer import seekable
from toolguard_web.cli import base

_MOST_COMPLAINTS = 20


class Command(BaseCommand):
    help = "Score the candidate answers in a file with the built-in reward model."
    requires_system_checks = []
    suppressed_base_arguments = base.Command.suppressed_base_arguments

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file",
            type=Path,
            metavar="FILE",
            help='JSON Lines, gzipped or not: {"messages", "tools", "candidates": [{"calls", "correct"}]}. '
            "Scores go to standard output; if candidates have `correct`, measures go to standard error.",
        )

    def handle(self, *_: Any, file: Path, **__: Any) -> None:
        try:
            self._score(file)
        except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def _score(self, file: Path) -> None:
        marked, scored, skipped = [], 0, 0
        for document in _documents(file):
            try:
                assessed = _assess(document)
            except Unscorable as problem:
                skipped += 1
                if skipped <= _MOST_COMPLAINTS:
                    self.stderr.write(f"{file}, {document.where}: {problem}")
                continue
            scored += 1
            row = document.value
            scores = [as_json(reward) for reward, _valid in assessed]
            self.stdout.write(jsontext.dumps({"id": row.get("id", document.where), "scores": scores}))
            marked.append(_marked(row["candidates"], assessed))
        if any(marked):
            self.stderr.write(_summary(measures.of_candidates(marked)), style_func=str)
        if skipped:
            raise CommandError(f"{skipped:,} of {scored + skipped:,} rows could not be scored; see above.")
        if not scored:
            raise CommandError(f"{file} holds no rows.")


def _documents(path: Path) -> Iterator[Document]:
    try:
        with path.open("rb") as file:
            yield from documents(seekable(file))
    except (*BROKEN, OSError, Refused) as error:
        raise CommandError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _assess(document: Document) -> list[tuple[Reward, bool]]:
    row = document.value
    if document.problem or not isinstance(row, dict):
        raise Unscorable(document.problem or "a row must be a JSON object with `messages`, `tools` and `candidates`")
    return assess_candidates(row.get("messages"), row.get("tools"), row.get("candidates"))


def _marked(candidates: list[dict[str, Any]], assessed: list[tuple[Reward, bool]]) -> list[measures.Scored]:
    """An answer key's style differs from a model's, so it is not measured."""
    return [
        measures.Scored(reward.overall, bool(candidate["correct"]), valid, _outputs(candidate))
        for candidate, (reward, valid) in zip(candidates, assessed, strict=True)
        if candidate.get("correct") in (True, False) and candidate.get("origin") != "reference"
    ]


def _outputs(candidate: dict[str, Any]) -> int:
    return len(models) if isinstance(models := candidate.get("models"), list) and models else 1


def _summary(figures: dict[str, float | None]) -> str:
    def figure(name: str) -> str:
        return "n/a" if figures[name] is None else f"{figures[name]:.3f}"

    return (
        f"{figures['candidates']:,} marked candidates: pairs {figure('pairs')} ({figures['pair_rows']:,} rows), "
        f"hard pairs {figure('hard_pairs')} ({figures['hard_pair_rows']:,} rows), "
        f"AUROC {figure('auroc')}, ECE {figure('ece')}"
    )
