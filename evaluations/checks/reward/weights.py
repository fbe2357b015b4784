"""The fitted model: from what it sees of calls to the log-odds that they are right."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evaluations.checks.reward.features import Features, setting, stacking
from evaluations.checks.reward.features.answers import SilenceView
from evaluations.checks.reward.features.calls import CallView
from evaluations.checks.reward.forest import Forest
from evaluations.checks.reward.network import Network
from evaluations.core.rewards import ASPECTS

FILE = Path(__file__).parent / "data" / "weights.npz"
_HOPELESS = -4.0  # for a call that cannot be run at all


@dataclass(slots=True)
class Estimate:
    view: CallView
    features: Features
    raw: float  # before calibration
    logit: float
    blame: dict[str, float]  # if the call is wrong, the chance that each aspect is at fault
    value_logits: list[float]
    tool_fits: Any


class Weights:
    def __init__(self, arrays: Mapping[str, Any]) -> None:
        def part(name: str) -> dict[str, Any]:
            return {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{name}.")}

        self.version = str(arrays["version"])
        self._tool_fit = arrays["tool_fit"]
        self._value = Forest(part("value"))
        self._call, self._several, self._silence = (Network(part(name)) for name in ("call", "several", "silence"))
        self._lines = {name: line.tolist() for name, line in part("line").items()}
        self._setting = dict(zip(arrays["setting.names"].tolist(), arrays["setting.weights"].tolist(), strict=True))

    def _calibrated(self, name: str, raw: float) -> float:
        slope, intercept = self._lines[name]
        return slope * raw + intercept

    def calls(self, views: Sequence[CallView]) -> list[Estimate]:
        flat = iter(self._value([slot.features for view in views for slot in view.slots]).tolist())
        values = [[next(flat) for _ in view.slots] for view in views]
        fits = [view.tool_table @ self._tool_fit for view in views]
        rows = [stacking.of_call(*parts) for parts in zip(views, values, fits, strict=True)]
        found = []
        for view, row, logits, tool_fits, (opening, later, *faults) in zip(
            views, rows, values, fits, self._call(rows).tolist(), strict=True
        ):
            raw = opening if setting.is_opening(row) else later
            logit = self._logit(row, raw)
            blame = self._blame_for_strays(view.without_strays, logit) if view.without_strays else _blame(row, faults)
            found.append(Estimate(view, row, raw, logit, blame, logits, tool_fits))
        return found

    def _blame_for_strays(self, without_strays: CallView, logit: float) -> dict[str, float]:
        """What undeclared keys take off a score is a fault of format. They do not make a call less needed."""
        (plain,) = self.calls([without_strays])
        own, whole = (math.log1p(math.exp(-one)) for one in (plain.logit, logit))  # minus the log of each score
        part = own / whole if own < whole else 1.0
        return {aspect: share * part for aspect, share in plain.blame.items()} | {"format": 1 - part}

    def _logit(self, features: Features, raw: float) -> float:
        opening = setting.is_opening(features)
        logit = self._calibrated("call", raw) if opening else setting.logit(features, raw, self._setting)
        return min(logit, _HOPELESS) if features["unknown_tool"] or features["unreadable"] else logit

    def several(self, features: Features, estimates: Sequence[Estimate]) -> float:
        """Calls made at once must each be right, and together do all that was asked."""
        row = stacking.of_several(features, [estimate.raw for estimate in estimates])
        logit = self._calibrated("several", float(self._several([row])[0, 0]))
        worst = min(estimate.logit for estimate in estimates)
        if not setting.is_opening(estimates[0].features):  # training had whole answers only for first turns
            return min(worst, _HOPELESS) if features["duplicates"] else worst
        return min(logit, worst) if worst <= _HOPELESS else logit

    def silence(self, view: SilenceView) -> tuple[float, float, Any]:
        """Returns the log-odds that making no call is right (calibrated, then raw), and each tool's fit."""
        fits = view.tool_table @ self._tool_fit
        raw = float(self._silence([stacking.of_silence(view, fits)])[0, 0])
        return self._calibrated("silence", raw) if setting.is_opening(view.features) else raw, raw, fits


def _blame(features: Features, logits: list[float]) -> dict[str, float]:
    chances = dict(zip(ASPECTS, map(stacking.sigmoid, logits), strict=True))
    if features["unknown_tool"] or features["unreadable"]:
        chances["selection" if features["unknown_tool"] else "format"] += 50
    elif not features["schema_faults"]:
        chances["format"] = 0
    total = math.fsum(chances.values())
    return {aspect: chance / total for aspect, chance in chances.items()}


@functools.cache
def shipped() -> Weights:
    with np.load(FILE) as arrays:
        return Weights(dict(arrays))
