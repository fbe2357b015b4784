"""Rules that may part an issue's failures from the calls that worked. `proposing` keeps those that do."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from evaluations.core.contracts import paths
from evaluations.core.findings import necessity, schema, shown
from evaluations.core.language import gettext as _
from evaluations.diagnosis.patches.change import Change, name_of, rule_about
from evaluations.diagnosis.patches.evidence import Evidence, Sample
from ingestion.core import jsontext
from ingestion.redaction import is_hidden

_MOST_VALUES = 20
_ENOUGH_CALLS = 20  # to take the values that worked for all that there are
_ENOUGH_VALUES = 8  # distinct ones, to take their shape for a rule
_QUOTED = re.compile(r"""(?<!\w)['"`“]([^'"`“”\n]{1,60})['"`”]""")
_AFTER_A_LEAD = re.compile(
    r"(?:one of|allowed|valid|supported|expected|choices|options)[^:\[]{0,20}[:\[]+([^\]\n]+)", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?!\w)")
_CLASSES = {"0-9": str.isdigit, "A-Z": str.isupper, "a-z": str.islower}


def for_argument(evidence: Evidence, pointer: str) -> Iterator[Change]:
    """The plainest first."""
    worked = [v for sample in evidence.good for v in sample.values(pointer) if not is_hidden(v)]
    if worked and all(isinstance(value, str) for value in worked):
        yield from _enums(evidence, pointer, worked)
        yield from _pattern(pointer, worked)
    elif worked and all(type(value) in (int, float) for value in worked):
        yield from _bounds(evidence, pointer, worked)
    yield from _required(evidence, pointer)
    yield from _lookup(evidence, pointer)


def _texts(sample: Sample, pointer: str) -> list[str]:
    return [value for value in sample.values(pointer) if isinstance(value, str) and not is_hidden(value)]


def _enums(evidence: Evidence, pointer: str, worked: list[str]) -> Iterator[Change]:
    counts, rejected = Counter(worked), {value for sample in evidence.failures for value in _texts(sample, pointer)}
    unwanted = (rejected | {"", paths.name_of(pointer)}) - counts.keys()
    for error, _count in Counter(sample.error[:2000] for sample in evidence.failures).most_common(3):
        bare = [item.strip(" .") for lead in _AFTER_A_LEAD.findall(error) for item in re.split(r",|\|| or ", lead)]
        for listed in (_QUOTED.findall(error), bare):
            if counts.keys() & (values := [value for value in dict.fromkeys(listed) if value not in unwanted]):
                yield from _enum(pointer, values, _("The tool's own error lists them."))
    # While values still turn up only once or twice, there are probably more of them.
    if len(worked) >= _ENOUGH_CALLS and len(counts) <= 12 and min(counts.values()) > 2:
        yield from _enum(
            pointer, sorted(counts), _("All {count:,} values that worked were among them.").format(count=len(worked))
        )


def _enum(pointer: str, values: list[str], source: str) -> Iterator[Change]:
    if 1 < len(values) <= _MOST_VALUES and max(map(len, values)) <= 60:
        yield Change(
            _("Limit `{field}` to {values}.").format(field=name_of(pointer), values=", ".join(map(shown, values)))
            + f" {source}",
            pointer,
            {"enum": values},
            rule=rule_about(pointer, f"VALUE in {jsontext.dumps(values)}"),
            rule_message=f"`{name_of(pointer)}` is not one of {', '.join(values)}",
            refuses=lambda sample: any(v not in values and not is_hidden(v) for v in sample.values(pointer)),
        )


def _runs_of(text: str) -> list[tuple[str, int]]:
    def kind(character: str) -> str:
        return next(
            (f"[{name}]" for name, fits in _CLASSES.items() if character.isascii() and fits(character)), character
        )

    return [(name, len(list(run))) for name, run in groupby(text, kind)]


def _pattern(pointer: str, worked: list[str]) -> Iterator[Change]:
    """Only for codes and dates: text with digits, whose parts are the same kinds in the same order."""
    runs = [_runs_of(value[:80]) for value in dict.fromkeys(worked)]
    shapes = {tuple(run[0] for run in own) for own in runs}
    if len(runs) < _ENOUGH_VALUES or len(shapes) > 1 or "[0-9]" not in (shape := shapes.pop()) or len(shape) > 12:
        return
    parts = []
    for place, kind in enumerate(shape):
        lengths = {own[place][1] for own in runs}
        count = "+" if len(lengths) > 1 else "" if lengths == {1} else f"{{{min(lengths)}}}"
        parts.append(("\\" + kind if kind in tuple("\\.^$*+?()[]{}|") else kind) + count)
    pattern = f"^{''.join(parts)}$"
    yield Change(
        _("Require `{field}` to match `{pattern}`, as all {count:,} values that worked do.").format(
            field=name_of(pointer), pattern=pattern, count=len(runs)
        ),
        pointer,
        {"pattern": pattern},
        f"For example: {shown(worked[0])}.",
        rule=rule_about(pointer, f"VALUE.matches({jsontext.dumps(pattern)})"),
        rule_message=f"`{name_of(pointer)}` does not match `{pattern}`",
        refuses=lambda sample: any(not re.fullmatch(pattern, value[:200]) for value in _texts(sample, pointer)),
    )


def _bounds(evidence: Evidence, pointer: str, worked: list[Any]) -> Iterator[Change]:
    """A limit counts only if the tool's errors name it. The largest value that happened to work is no limit."""
    named = Counter(
        number
        for sample in evidence.failures
        for number in {jsontext.loads(text) for text in _NUMBER.findall(sample.error[:500])}
        if type(number) in (int, float) and number not in sample.values(pointer)
    )
    limits = [number for number, count in named.items() if 2 * count > len(evidence.failures)]
    if above := [number for number in limits if number >= max(worked)]:
        yield _bound(pointer, "maximum", min(above))
    if below := [number for number in limits if number <= min(worked)]:
        yield _bound(pointer, "minimum", max(below))


def _bound(pointer: str, keyword: str, limit: float) -> Change:
    sign, operator = (1, "<=") if keyword == "maximum" else (-1, ">=")
    return Change(
        _("Give `{field}` the {keyword} {limit}, which the tool's own error names.").format(
            field=name_of(pointer), keyword=keyword, limit=limit
        ),
        pointer,
        {keyword: limit},
        rule=rule_about(pointer, f"VALUE {operator} {limit}"),
        rule_message=f"`{name_of(pointer)}` is {'over' if sign > 0 else 'under'} {limit}",
        refuses=lambda sample: any(type(v) in (int, float) and sign * v > sign * limit for v in sample.values(pointer)),
    )


def _required(evidence: Evidence, pointer: str) -> Iterator[Change]:
    parent, key = pointer.rpartition("/")[0], paths.parts(pointer)[-1]
    if key != "*" and evidence.good:
        yield Change(
            _("Make `{field}` required. The calls that worked had it.").format(field=name_of(pointer)),
            pointer,
            is_required=True,
            rule=rule_about(pointer, "", may_be_absent=False),
            rule_message=f"`{name_of(pointer)}` is missing",
            refuses=lambda sample: any(isinstance(one, dict) and key not in one for one in sample.values(parent)),
        )


def _lookup(evidence: Evidence, pointer: str) -> Iterator[Change]:
    def sources(sample: Sample) -> list[str]:
        return [sample.sources.get(path, "") for path, value in paths.scalars(sample.arguments, pointer) if value]

    counts = Counter(source for sample in evidence.good for source in sources(sample))
    usual = [source for source, count in counts.most_common(4) if source and count >= max(3, counts.total() / 20)]
    if usual:
        tools = " or ".join(f"`{tool}`" for tool in dict.fromkeys(source.partition("/")[0] for source in usual))
        yield Change(
            _("Have `{field}` come from {tools}, as it did in the calls that worked.").format(
                field=name_of(pointer), tools=tools
            ),
            pointer,
            sentence=f"Never guess this value: take it from a result of {tools}.",
            contract_keys={"from": usual},
            refuses=lambda sample: any(source not in usual for source in sources(sample)),
        )


def for_unknown_key(evidence: Evidence) -> Iterator[Change]:
    pointer, parent = evidence.field, evidence.field.rpartition("/")[0]
    if evidence.finding.type is not schema.UNKNOWN_KEY or not pointer:
        return
    key = paths.parts(pointer)[-1]
    renamed = Counter(
        name
        for failure, retry in evidence.retried
        for old, new in zip(failure.values(parent), retry.values(parent), strict=False)
        if isinstance(old, dict) and isinstance(new, dict) and key in old and key not in new
        for name in new.keys() - old.keys()
        if new[name] == old[key]
    )
    meant = evidence.finding.parameters.get("meant") or next(iter(renamed) if len(renamed) == 1 else iter(()), "")

    def is_sent(sample: Sample) -> bool:
        return any(paths.find(sample.arguments, pointer))

    if meant:
        yield Change(
            _("Accept `{key}` as an alias of `{meant}`, and name the real key in the description.").format(
                key=key, meant=meant
            ),
            parent + jsontext.pointer([meant]),
            sentence=f"The key is `{meant}`, not `{key}`.",
            contract_keys={"aliases": [key]},
            refuses=is_sent,
        )
    else:
        yield Change(
            _("Forbid `{field}`, and say so in the description.").format(field=name_of(pointer)),
            parent,
            {"additionalProperties": False},
            f"There is no `{key}` argument{' here' * bool(parent)}.",
            rule=rule_about(pointer, ""),
            rule_message=f"There is no argument `{name_of(pointer)}`",
            refuses=is_sent,
        )


def for_repeats(evidence: Evidence) -> Iterator[Change]:
    if not (most := {necessity.LOOP: 2, necessity.DUPLICATE_WRITE: 1}.get(evidence.finding.type)):
        return
    is_empty = 2 * sum(sample.empty for sample in evidence.failures) > len(evidence.failures)
    sentence = (
        "An empty result means that nothing matches. " * is_empty
        + "The same arguments give the same result, so do not repeat a call."
    )
    yield Change(
        _("Allow the same arguments twice in a run, and say so in the description.")
        if most == 2
        else _("Allow the same arguments once in a run, and say so in the description."),
        sentence=sentence if most == 2 else "Each call takes effect, so do not repeat one that has worked.",
        rule=f"size(calls[{jsontext.dumps(evidence.tool)}].filter(one, one.args == args)) <= {most}",
        rule_message=f"The same call was made more than {'twice' if most == 2 else 'once'}",
        refuses=lambda sample: sample.repeats >= most,
    )
