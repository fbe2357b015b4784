"""Proposes a tool's contract from its schema, its words and its history. A person accepts each part."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.core import signing
from django.utils.translation import gettext as _

from evaluations.checks.contracts import unit_hints
from evaluations.core.contracts import paths
from evaluations.core.contracts.units import CURRENCIES, Units
from evaluations.core.findings import shown
from evaluations.core.policy import Effect, Policy
from evaluations.core.words import words
from evaluations.results.calls import CallDetail
from evaluations.results.contracts.observed_fields import Seen, SeenField
from evaluations.results.models import EvaluatedCall
from ingestion.core import jsontext
from ingestion.redaction import is_hidden

_ENOUGH = 20  # calls, before history is taken for evidence
_NEARLY_ALWAYS = 0.9
_MOST_KNOWN_VALUES = 12
_ROOM_ABOVE = 3  # times the 99th percentile
_FIELDS = 40
_MONEY = {"price", "amount", "total", "cost", "fee", "balance"}


def _signer() -> signing.Signer:
    return signing.Signer(salt="contract proposal")


@dataclass(frozen=True)
class Proposal:
    place: tuple[str, ...]  # within the tool's contract
    value: Any
    evidence: str
    units: dict[str, str] = field(default_factory=dict)  # that it needs defined

    @property
    def signed(self) -> str:
        return _signer().sign_object([self.place, self.value, self.evidence, self.units], compress=True)

    @classmethod
    def from_signed(cls, text: str) -> "Proposal | None":
        try:
            place, *rest = _signer().unsign_object(text)
        except signing.BadSignature:
            return None
        return cls(tuple(place), *rest)

    def is_settled_in(self, contract: dict[str, Any]) -> bool:
        found = jsontext.at(contract, jsontext.pointer(self.place))
        return found is not jsontext.NOT_JSON

    def accept(self, written: dict[str, Any], tool: str) -> None:
        """What a person has written stands."""
        part = written.setdefault("tools", {}).setdefault(tool, {})
        for key in self.place[:-1]:
            part = part.setdefault(key, {})
        part.setdefault(self.place[-1], self.value)
        for name, size in self.units.items():
            written.setdefault("units", {}).setdefault(name, size)


def propose(seen: Seen, policy: Policy, contract: dict[str, Any]) -> list[Proposal]:
    """Only what the contract does not say yet."""
    effect, annotated = policy.effect(seen.tool, seen.spec), seen.spec and seen.spec.annotations
    guessed = _("Guessed from its name and annotations.") if annotated else _("Guessed from its name.")
    found = [
        Proposal(("effect",), effect.value, _("As set under Tool effects.") if seen.tool in policy.effects else guessed)
    ]
    found = [] if effect is Effect.UNKNOWN else found
    found += _measures(seen, policy.contracts.units if policy.contracts else Units())
    sources = _Sources(seen)
    for argument in list(seen.arguments.values())[:_FIELDS]:
        found += sources.usual(argument) or [*_known_values(argument)]
        found += _range(argument)
    if effect is not Effect.READ:
        found += _order(seen)
    return [proposal for proposal in found if not proposal.is_settled_in(contract)]


def _measures(seen: Seen, units: Units) -> Iterator[Proposal]:
    about = seen.spec.description if seen.spec else ""
    packs = unit_hints.packs(" ".join([about, *(f.description for f in seen.arguments.values())]), units)
    spans = [(p[1:], span) for p in seen.arguments if p.count("/") == 1 and (span := unit_hints.time_unit(p[1:]))]
    for side, fields in (("arguments", seen.arguments), ("result", seen.result)):
        numeric = [found for found in fields.values() if found.is_number and words(found.pointer)[-1:] != ("id",)]
        for found in numeric[:_FIELDS]:
            name, said = paths.name_of(found.pointer), found.description if side == "arguments" else about
            unit = _currency(found, fields) or unit_hints.unit_of(name, said, units, set(packs))
            if unit:
                pack = packs.get(unit.value)
                needs = {unit.value: pack.value} if pack else {}
                yield Proposal(
                    (side, found.pointer, "unit"), unit.value, pack.evidence if pack else unit.evidence, needs
                )
            if unit_hints.time_unit(name):
                continue
            if window := unit_hints.window_of(name, said):
                yield Proposal((side, found.pointer, "window"), window.value, window.evidence)
            elif side == "result" and len(spans) == 1 and "*" not in found.pointer and " " not in spans[0][0]:
                evidence = _("The tool is asked for a length of time, `%(name)s`.") % {"name": spans[0][0]}
                yield Proposal((side, found.pointer, "window"), f"args.{spans[0][0]} {spans[0][1]}", evidence)


def _currency(found: SeenField, fields: dict[str, SeenField]) -> unit_hints.Hint | None:
    beside = fields.get(found.pointer.rpartition("/")[0] + "/currency")
    codes = {str(value).upper() for value in beside.values} if beside else set()
    if len(codes) == 1 and codes <= set(CURRENCIES) and _MONEY & set(words(found.pointer)[-1:]):
        return unit_hints.Hint(code := codes.pop(), _("The `currency` beside it was always %(code)s.") % {"code": code})
    return None


def _range(found: SeenField) -> Iterator[Proposal]:
    if not found.is_number or len(found.values) < _ENOUGH or len(set(found.values)) < 5:
        return
    if words(found.pointer)[-1:] in (("id",), ("page",), ("offset",), ("year",)):
        return
    values = sorted(found.values)
    high = values[int(0.99 * (len(values) - 1))]
    span = {"count": f"{len(values):,}", "low": f"{values[0]:g}", "high": f"{values[-1]:g}"}
    if values[0] >= 0 and "minimum" not in found.schema:
        yield Proposal(
            ("arguments", found.pointer, "min"), 0, _("%(count)s values ran from %(low)s to %(high)s.") % span
        )
    if high > 0 and "maximum" not in found.schema:
        scale = 10 ** math.floor(math.log10(_ROOM_ABOVE * high))
        most = math.ceil(_ROOM_ABOVE * high / scale) * scale
        evidence = (
            _("%(count)s values ran from %(low)s to %(high)s; this leaves room above them.")
            if values[-1] <= most
            else _("Of %(count)s values, this would refuse %(above)s. The largest was %(high)s.")
        )
        above = f"{sum(value > most for value in values):,}"
        yield Proposal(("arguments", found.pointer, "max"), most, evidence % (span | {"above": above}))


def _known_values(found: SeenField) -> Iterator[Proposal]:
    if "enum" in found.schema or not all(isinstance(v, str) and len(v) < 60 and not is_hidden(v) for v in found.values):
        return
    common = {value: number for value, number in Counter(found.values).most_common() if number >= 5}
    covered = sum(common.values())
    if 2 <= len(common) <= _MOST_KNOWN_VALUES and covered >= max(0.97 * len(found.values), 2 * _ENOUGH):
        evidence = _("%(count)s of %(total)s values were one of these.") % _share(covered, len(found.values))
        yield Proposal(("arguments", found.pointer, "one_of"), sorted(common), evidence)


class _Sources:
    def __init__(self, seen: Seen) -> None:
        self._seen = seen
        ids = {origin.call for call in seen.calls for origin in call.lineage.origins[:10] if origin.call}
        stored = EvaluatedCall.objects.filter(pk__in=ids).select_related("facts", "analysis")
        self._calls = {call.pk: CallDetail(call) for call in stored}

    def usual(self, found: SeenField) -> list[Proposal]:
        pairs = [
            (f"{source.call.tool}{jsontext.field_of(origin.source_path)}", call, origin.path, source)
            for call in self._seen.calls
            for origin in call.lineage.origins
            if origin.via == "copy" and paths.matches(found.pointer, origin.path)
            if (source := self._calls.get(origin.call))
        ]
        for name, number in Counter(pair[0] for pair in pairs).most_common(1):
            if number >= max(_ENOUGH, _NEARLY_ALWAYS * len(found.values)):
                evidence = _("%(count)s of %(total)s values were copied from there.") % _share(
                    number, len(found.values)
                )
                usual = [pair[1:] for pair in pairs if pair[0] == name]
                return [Proposal(("arguments", found.pointer, "from"), name, evidence), *self._same(found, usual)]
        return []

    def _same(self, found: SeenField, pairs: list[tuple[CallDetail, str, CallDetail]]) -> Iterator[Proposal]:
        agreed = Counter(
            name
            for call, path, source in pairs
            for name, value in (source.arguments.items() if isinstance(source.arguments, dict) else ())
            if name != paths.name_of(path) and paths.nearby(call.arguments, path, name) == value
        )
        if names := [name for name, number in agreed.items() if number >= _NEARLY_ALWAYS * len(pairs)]:
            said = _("The two calls had the same value in %(count)s of %(total)s cases.")
            evidence = said % _share(agreed[names[0]], len(pairs))
            yield Proposal(("arguments", found.pointer, "same"), names, evidence)


def _order(seen: Seen) -> Iterator[Proposal]:
    first = {call.call.run_id: call.call.sequence for call in sorted(seen.calls, key=lambda c: -c.call.sequence)}
    if len(first) < _ENOUGH:
        return
    earlier = EvaluatedCall.objects.filter(run_id__in=first, status="ok").exclude(tool=seen.tool).order_by("run_id")
    before, distance = Counter[str](), Counter[str]()
    for run_id, rows in groupby(earlier.values_list("run_id", "sequence", "tool")[:50_000], itemgetter(0)):
        latest = {tool: sequence for _run, sequence, tool in sorted(rows) if sequence < first[run_id]}
        before.update(latest.keys())
        distance.update({tool: first[run_id] - sequence for tool, sequence in latest.items()})
    usual = [tool for tool, number in before.items() if number >= 0.97 * len(first)]
    if usual := sorted(usual, key=lambda tool: distance[tool] / before[tool])[:3]:
        said = _("Each had succeeded before it in at least %(count)s of %(total)s runs.")
        evidence = said % _share(min(before[tool] for tool in usual), len(first))
        yield Proposal(("requires",), usual[::-1], evidence)


def _share(count: int, total: int) -> dict[str, str]:
    return {"count": f"{count:,}", "total": f"{total:,}"}


def in_words(proposal: Proposal) -> str:
    value, kind = proposal.value, proposal.place[-1]
    if kind == "effect":
        return {"read": _("It reads"), "write": _("It writes"), "pay": _("It pays")}[value]
    if isinstance(value, list):
        value = ", ".join(shown(one) if kind == "one_of" else f"`{one}`" for one in value)
    subject = f"`{proposal.place[1][1:]}`" if proposal.place[1:] else ""
    if proposal.place[0] == "result":
        subject = _("The result’s %(field)s") % {"field": subject}
    said = {
        "requires": _("It needs %(value)s first"),
        "unit": _("%(field)s is in %(value)s"),
        "window": _("%(field)s covers `%(value)s`"),
        "min": _("%(field)s is at least %(value)s"),
        "max": _("%(field)s is at most %(value)s"),
        "one_of": _("%(field)s is one of %(value)s"),
        "from": _("%(field)s comes from `%(value)s`"),
        "same": _("%(field)s comes from a call with the same %(value)s"),
    }[kind]
    return said % {"field": subject, "value": value} + "".join(f" ({size})" for size in proposal.units.values())
