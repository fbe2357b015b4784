"""How well each tool on offer fits the conversation."""

import functools
from typing import Any

import numpy as np

from evaluations.checks.reward.cards import Card, card
from evaluations.checks.reward.history import History
from evaluations.checks.reward.lexicon import UNRELATED, Gist, lexicon
from ingestion.core.run import ToolSpec

MOST_TOOLS = 128
_PARTS = ("name", "summary", "parameters")
_FIT = (
    *(f"{part}_{measure}" for measure in ("near", "said", "cosine") for part in _PARTS),
    "request_near",
    "request_said",
)
_COMPARED = ("name_near", "summary_cosine", "request_near", "ever_name_near", "ever_summary_cosine")
COLUMNS = (
    *_FIT,
    *(f"ever_{name}" for name in _FIT),
    *(f"{name}_margin" for name in _COMPARED),
    "proposal_name_near",
    "used",
    "used_last",
    "inputs_returned",
    "inputs_required",
)
_COMPARED_AT = np.array([COLUMNS.index(name) for name in _COMPARED])


class Catalogue:
    """The terms of all tools concatenated, so that one matrix product compares them with a request."""

    def __init__(self, cards: tuple[Card, ...]) -> None:
        self.cards = cards
        self.places = {tool.name: place for place, tool in enumerate(cards)}
        bags = [bag for tool in cards for bag in (tool.name_bag, tool.summary, tool.parameter_bag)]
        found = [term for bag in bags for term in bag.terms or [""]]
        places = {term: place for place, term in enumerate(dict.fromkeys(found))}
        self._terms, self._spread = list(places), np.array([places[term] for term in found])
        self._vectors = lexicon().vectors([lexicon().row(term) for term in places])
        self._starts = np.cumsum([0, *(len(bag.rows) for bag in bags[:-1])])
        self._weights = np.concatenate([bag.weights for bag in bags])
        self._centres = np.array([_unit(bag.weights @ bag.vectors()) for bag in bags])

    def fit(self, gist: Gist) -> Any:
        cosines = self._vectors @ gist.columns
        nearest, weights = cosines.max(1), gist.bag.weights
        gist.learn(self._terms, nearest.tolist())
        nearest = nearest.take(self._spread)
        covered = np.maximum.reduceat(cosines.take(self._spread, 0), self._starts[:: len(_PARTS)])
        by_part = (
            np.add.reduceat(np.maximum(nearest, UNRELATED) * self._weights, self._starts),
            np.add.reduceat((nearest > 0.99) * self._weights, self._starts),
            self._centres @ _unit(gist.columns @ weights),
        )
        whole = (np.maximum(covered, UNRELATED) @ weights, (covered > 0.99) @ weights)
        return np.concatenate([*(p.reshape(-1, len(_PARTS)) for p in by_part), *(w[:, None] for w in whole)], axis=1)


def _unit(vector: Any) -> Any:
    return vector / (float(vector @ vector) ** 0.5 + 1e-9)


_catalogue = functools.lru_cache(maxsize=32)(Catalogue)


def catalogue(offered: dict[str, ToolSpec], called: ToolSpec | None, history: History) -> Catalogue:
    """The tools on offer, with the called one among them."""
    key = (id(offered), called.name if called and (len(offered) > MOST_TOOLS or called.name not in offered) else "")
    if key not in history.notes:
        specs = dict(list(offered.items())[:MOST_TOOLS]) | ({called.name: called} if called else {})
        history.notes[key] = offered, _catalogue(tuple(map(card, specs.values())))
    return history.notes[key][1]


def describe(tools: Catalogue, history: History) -> Any:
    """A row of COLUMNS for each tool."""
    if tools not in history.notes:
        table = np.zeros((len(tools.cards), len(COLUMNS)), np.float32)
        table[:, : len(_FIT)] = latest = tools.fit(history.user.latest.gist)
        table[:, len(_FIT) : 2 * len(_FIT)] = tools.fit(history.user.gist) if history.user.turns > 1 else latest
        compared = table.take(_COMPARED_AT, 1)
        table[:, 2 * len(_FIT) : -5] = compared - compared.max(0)
        if history.proposal.text:
            table[:, -5] = [history.proposal.gist.echoes(tool.name_bag)[1] for tool in tools.cards]
        history.notes[tools] = table
    table, last, keys = history.notes[tools].copy(), history.last, history.memory.by_key.keys()
    table[:, -4:] = [
        (
            tool.name in history.uses,
            last is not None and last.tool == tool.name,
            len(keys & tool.required_names) / (len(tool.required) or 1),
            min(len(tool.required), 6) / 6,
        )
        for tool in tools.cards
    ]
    return table
