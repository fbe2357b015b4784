"""One proposed change, in each of the forms that it can take."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evaluations.core.contracts import paths
from evaluations.diagnosis.patches.evidence import Sample
from ingestion.core import jsontext


@dataclass(frozen=True)
class Change:
    summary: str
    pointer: str = ""  # of the argument; empty for the tool itself
    keywords: dict[str, Any] = field(default_factory=dict)  # for the argument's JSON Schema
    sentence: str = ""  # for its description
    is_required: bool = False
    rule: str = ""  # a contract's invariant
    rule_message: str = ""  # what it means when that is broken
    contract_keys: dict[str, Any] = field(default_factory=dict)  # for the argument's contract
    instruction: str = ""  # a line for AGENTS.md or the system prompt
    refuses: Callable[[Sample], bool] | None = None  # None for mere wording, which no recorded call can test


def name_of(pointer: str) -> str:
    return pointer[1:].replace("/*", "[]").replace("/", ".")


def rule_about(pointer: str, test: str, may_be_absent: bool = True) -> str:
    """A CEL rule on the value at the pointer. In `test`, VALUE stands for it.

    With no test, the rule forbids the key, or with `may_be_absent=False` requires it.
    """

    def within(holder: str, parts: tuple[str, ...]) -> str:
        if not parts:
            return test.replace("VALUE", holder, 1)
        if parts[0] == "*":
            item = f"item{len(parts)}"
            return f"{holder}.all({item}, {within(item, parts[1:])})"
        is_plain = re.fullmatch(r"[A-Za-z]\w*", parts[0], re.ASCII) and parts[0] not in _RESERVED
        inner = f"{holder}.{parts[0]}" if is_plain else f"{holder}[{jsontext.dumps(parts[0])}]"
        has = f"has({inner})" if is_plain else f"({jsontext.dumps(parts[0])} in {holder})"
        if len(parts) == 1 and not test:
            return f"!{has}" if may_be_absent else has
        return f"!{has} || {inner} == null || {within(inner, parts[1:])}"

    return within("args", paths.parts(pointer))


_RESERVED = (
    "in",
    "as",
    "if",
    "for",
    "var",
    "let",
    "null",
    "true",
    "false",
    "package",
    "namespace",
    "function",
    "loop",
    "import",
    "return",
    "const",
    "break",
    "continue",
    "else",
    "void",
    "while",
)
