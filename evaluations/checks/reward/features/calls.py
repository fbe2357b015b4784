"""One call as the model sees it."""

import copy
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from evaluations.checks.reward.cards import card
from evaluations.checks.reward.features import Features, conversation, tools, values
from evaluations.checks.reward.features.leftovers import Leftovers
from evaluations.checks.reward.history import History, identity
from evaluations.core.evaluation import Verdict
from evaluations.core.findings import schema
from ingestion.core import jsontext
from ingestion.core.run import ABSENT, Arguments, ToolCall, ToolSpec

_HANDS_OVER = frozenset({"human", "escalat", "handoff", "operator"})
_NO_TOOLS: dict[str, ToolSpec] = {}


@dataclass(slots=True)
class CallView:
    features: Features
    slots: list[values.Slot]
    tools: list[str]
    tool_table: Any  # a row of tools.COLUMNS for each
    place: int  # the called tool's index
    without_strays: "CallView | None" = None  # the same call, less the keys that its tool does not declare


def offered(call: ToolCall) -> dict[str, ToolSpec]:
    return call.turn.tools.specs if call.turn and call.turn.tools else _NO_TOOLS


def definition(call: ToolCall) -> ToolSpec:
    return call.spec or ToolSpec(call.tool, "", None, {}, "")


def view(call: ToolCall, verdict: Verdict, history: History) -> CallView:
    # Use only the codes: a finding's severity can depend on how the call ended.
    faults = [finding for finding in verdict.findings if finding.family == schema.FAMILY]
    found = _view(call, verdict, history, [fault.code for fault in faults])
    if faults and isinstance(call.arguments, dict) and all(fault.type is schema.UNKNOWN_KEY for fault in faults):
        plain, strays = copy.copy(call), {fault.path for fault in faults}
        plain.arguments = {key: value for key, value in call.arguments.items() if jsontext.pointer([key]) not in strays}
        if len(plain.arguments) + len(strays) == len(call.arguments):  # none of them is nested
            found.without_strays = _view(plain, verdict, history, [])
    return found


def _view(call: ToolCall, verdict: Verdict, history: History, faults: list[str]) -> CallView:
    spec = definition(call)
    tool, catalogue = card(spec), tools.catalogue(offered(call), spec, history)
    table = tools.describe(catalogue, history)
    writes = verdict.effect.is_known_write
    given = call.arguments if isinstance(call.arguments, dict) else {}
    left = Leftovers(history, [tool], [call.arguments])
    slots = values.slots(call.arguments, tool, history, verdict.lineage.origins, left, writes)
    features = conversation.request(history) | conversation.progress(history) | _slots(slots)
    features |= left.describe(catalogue.cards) | _precedents(call, history)
    features |= {
        "writes": writes,
        "hands_over": not _HANDS_OVER.isdisjoint(tool.name_bag.terms),
        "verb_near": history.user.gist.echoes(tool.verb)[1],
        "name_near_least": history.user.gist.echoes(tool.name_bag)[0],
        "defaults_sent": sum(len(slot.path) == 1 and slot.path[0] in given for slot in slots if slot.value is ABSENT),
        "parameters": len(tool.root.properties),
        "unreadable": call.arguments_state is not Arguments.READ,
        "unknown_tool": bool(call.turn and call.turn.tools and call.turn.tools.complete and not call.spec),
    }
    features |= dict.fromkeys(faults, 1) | {"schema_faults": len(faults)}
    return CallView(features, slots, list(catalogue.places), table, catalogue.places[call.tool])


def _slots(slots: list[values.Slot]) -> Features:
    totals: Features = defaultdict(float)
    least = 2.0
    for seen in (slot.features for slot in slots):
        if "omitted" in seen:
            totals["values_omitted"] += 1
            continue
        totals["values"] += 1
        if "blank" in seen:
            totals["required_blank" if seen["required"] else "optional_blank"] += 1
        if seen["is_default"]:
            continue
        totals["values_chosen"] += 1
        totals["values_optional"] += not seen["required"]
        totals["keys_near"] += (seen["key_near"] - totals["keys_near"]) / totals["values_chosen"]
        totals["rivals_most"] = max(totals["rivals_most"], seen.get("rivals", 0))
        totals["share_of_request"] = max(totals["share_of_request"], seen.get("share_of_request", 0))
        if "grounded" not in seen or seen.get("enumerated"):
            continue
        grounded, said = max(seen["grounded"], seen.get("terms_said", 0)), seen.get("user_said")
        least = min(least, grounded)
        totals["values_grounded"] += grounded
        totals["required_ungrounded" if seen["required"] else "optional_ungrounded"] += 1 - grounded
        totals["values_from_results"] += not said and seen["returned"]
        totals["values_unproposed"] += not (said or seen["proposed"])
        totals["values_written_before"] += seen.get("written_before", 0)
        totals["values_from_description"] += not seen["grounded"] and seen["in_description"]
        totals["placeholders"] += not seen["grounded"] and seen["placeholder"]
    return {**totals, "grounded_least": least if least <= 1 else -1}


def _precedents(call: ToolCall, history: History) -> Features:
    features: Features = {"tool_uses": history.uses.get(call.tool, 0)}
    if not (before := history.last_of_tool.get(call.tool)):
        return features
    features["tool_failed"] = before.failed and not before.transient
    features["tool_empty"] = before.empty
    if isinstance(before.arguments, dict) and isinstance(call.arguments, dict):
        features["keys_dropped"] = len(before.arguments.keys() - call.arguments.keys())
        features["values_changed"] = sum(before.arguments.get(key) != value for key, value in call.arguments.items())
    same = history.last_identical.get(identity(call))
    # Repeating a call is fine after a transient error, or when the tool said to wait.
    if same and not same.transient and not same.waiting:
        features["repeat"] = 1
        features["repeat_of_failure"] = same.failed
        features["repeat_after_news"] = same.novelties < len(history.last_identical)
        features["repeat_after_user"] = same.user_turn < history.user.turns
        features["repeat_after_write"] = same.writes_before < history.tally["writes"]
    elif same:
        features["tool_uses"] = 0
    return features
