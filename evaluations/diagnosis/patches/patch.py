"""An issue's changes as a new tool definition, a contract and lines of instruction, with what they would have done."""

import copy
import difflib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evaluations.core.contracts import paths, yamltext
from evaluations.core.statistics import Rate
from evaluations.diagnosis.patches.change import Change
from evaluations.diagnosis.patches.evidence import Evidence, Sample
from ingestion.core import jsontext

Json = dict[str, Any]


@dataclass
class Patch:
    evidence: Evidence
    changes: list[Change]

    @property
    def id(self) -> str:
        """It changes with what would be applied, so that nobody applies what they have not seen."""
        return jsontext.digest(self.contract, size=6)

    @property
    def summaries(self) -> list[str]:
        return [change.summary for change in self.changes]

    @property
    def instructions(self) -> list[str]:
        return [change.instruction for change in self.changes if change.instruction]

    @property
    def rules(self) -> list[str]:
        return [change.rule for change in self.changes if change.rule]

    @cached_property
    def caught(self) -> Rate | None:
        return self._refusals(self.evidence.failures)

    @cached_property
    def wrongly_refused(self) -> Rate | None:
        return self._refusals(self.evidence.good)

    def _refusals(self, samples: list[Sample]) -> Rate | None:
        tests = [change.refuses for change in self.changes if change.refuses]
        return Rate(sum(any(test(one) for test in tests) for one in samples), len(samples)) if tests else None

    @cached_property
    def definition(self) -> Json | None:
        """None if the traces have no definition of the tool."""
        if definition := copy.deepcopy(self.evidence.definition):
            for change in self.changes:
                _change_definition(definition, change)
        return definition

    @cached_property
    def diff(self) -> str:
        old, new = (as_text(side).splitlines() for side in (self.evidence.definition, self.definition))
        name = f"{self.evidence.tool}.json"
        return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))

    @cached_property
    def contract(self) -> str:
        """As YAML, or empty if no change is a rule."""
        self.add_to(written := {"version": 1})
        return yamltext.dump(written) if "tools" in written else ""

    def add_to(self, written: Json) -> None:
        """Adds the rules to a contracts document as warnings, which stop no call. What is already there stays."""
        for change in (change for change in self.changes if change.rule or change.contract_keys):
            tool = written.setdefault("tools", {}).setdefault(self.evidence.tool, {})
            if change.rule and change.rule not in [
                r["rule"] if isinstance(r, dict) else r for r in tool.get("invariants", ())
            ]:
                invariant = {"rule": change.rule, "message": change.rule_message[:300], "severity": "warning"}
                tool.setdefault("invariants", []).append(invariant)
            if change.contract_keys:
                tool.setdefault("arguments", {}).setdefault(
                    change.pointer, change.contract_keys | {"severity": "warning"}
                )


def as_text(definition: Json | None) -> str:
    return json.dumps(definition, indent=2, ensure_ascii=False)


def _change_definition(definition: Json, change: Change) -> None:
    root, parts = definition["parameters"], paths.parts(change.pointer)
    if (schema := _schema_at(root, parts)) is None:
        return
    schema.update(change.keywords)
    described = schema if parts else definition
    if change.sentence and change.sentence not in (before := str(described.get("description") or "").rstrip()):
        described["description"] = f"{before}{'.' * before[-1:].isalnum()} {change.sentence}".lstrip()
    if change.is_required and (parent := _schema_at(root, parts[:-1])) and parts[-1] not in parent.get("required", ()):
        parent["required"] = [*parent.get("required", ()), parts[-1]]


def _schema_at(root: Any, parts: tuple[str, ...]) -> Json | None:
    schema = _resolved(root, root)
    for part in parts:
        schema = _resolved(
            root, jsontext.at(schema, "/items" if part == "*" else jsontext.pointer(["properties", part]))
        )
    return schema


def _resolved(root: Any, schema: Any) -> Json | None:
    """Past a reference, and into the one real branch of an optional value."""
    for _ in range(4):
        if not isinstance(schema, dict):
            return None
        branches = (
            [one for one in schema["anyOf"] if one != {"type": "null"}] if isinstance(schema.get("anyOf"), list) else []
        )
        if isinstance(schema.get("$ref"), str):
            schema = jsontext.at(root, schema["$ref"].removeprefix("#"))
        elif len(branches) == 1:
            schema = branches[0]
        else:
            return schema
    return None
