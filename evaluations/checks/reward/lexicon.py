"""Static word vectors for English and Chinese, and bags of terms compared by them."""

import functools
import hashlib
import math
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from evaluations.checks.reward.lazy import lazy
from evaluations.checks.reward.terms import FILLER, TOKEN, is_han, spaced, stem

FILE = Path(__file__).parent / "data" / "lexicon.npz"
_STRANGERS = 4096  # unknown words share this many arbitrary vectors, so that each still matches itself
_LONGEST_CHINESE_WORD = 4
_MOST_TERMS = 160
UNRELATED = 0.25  # the cosine that unrelated words reach by chance


def _lines(stored: Any) -> list[str]:
    return str(stored.tobytes(), "utf-8").split("\n")


class Lexicon:
    def __init__(self) -> None:
        with np.load(FILE) as stored:
            listed, known, rarity = _lines(stored["terms"]), stored["vectors"], stored["rarity"]
        self.rows = {term: row for row, term in enumerate(listed)}
        noise = np.frombuffer(hashlib.shake_128(b"strangers").digest(_STRANGERS * known.shape[1]), np.int8)
        self._vectors = np.vstack([known, noise.reshape(_STRANGERS, -1)])  # as bytes, a quarter of the memory of floats
        self._lengths = np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors, dtype=np.float32))[:, None]
        self.rarity = np.concatenate([rarity, np.full(_STRANGERS, 0.7)]).astype(np.float32)

    @lazy
    def chinese(self) -> dict[str, tuple[str, int]]:
        """Each word gives the term that stands for it, English where one is close, and its rank by frequency."""
        with np.load(FILE) as stored:
            listed, meanings = list(self.rows), zip(_lines(stored["chinese"]), stored["meanings"].tolist(), strict=True)
        return {word: (listed[row], rank) for rank, (word, row) in enumerate(meanings)}

    def vectors(self, rows: list[int]) -> Any:
        """Each has length 1."""
        at = np.array(rows, np.intp)
        return self._vectors.take(at, 0) / self._lengths.take(at, 0)

    def row(self, term: str) -> int:
        row = self.rows.get(term)
        return len(self.rows) + zlib.crc32(term.encode()) % _STRANGERS if row is None else row


@functools.cache
def lexicon() -> Lexicon:
    return Lexicon()


def terms(lowered: str) -> list[str]:
    """The terms that carry meaning, in order."""
    if lowered.isascii():
        return [stem(token) for token in TOKEN.findall(lowered) if token not in FILLER]
    found = TOKEN.findall(lowered)
    tokens = (word for token in found for word in (_segments(token) if is_han(token) else (token,)))
    chinese = lexicon().chinese if any(map(is_han, found)) else {}
    return [chinese[token][0] if token in chinese else stem(token) for token in tokens if token not in FILLER]


def _segments(run: str) -> list[str]:
    """Chinese has no spaces, so it is cut into the likeliest sequence of known words."""
    known, unknown = lexicon().chinese, ("", len(lexicon().chinese))
    best = [(0.0, 0)] * (len(run) + 1)  # the cost of the rest from each point, and where its first word ends
    for start in reversed(range(len(run))):
        best[start] = min(
            (math.log(10 * known.get(run[start:end], unknown)[1] + 100) + best[end][0], end)
            for end in range(start + 1, min(start + _LONGEST_CHINESE_WORD, len(run)) + 1)
            if end == start + 1 or run[start:end] in known
        )
    found, start = [], 0
    while start < len(run):
        found.append(run[start : best[start][1]])
        start = best[start][1]
    return found


class Bag:
    """A set of distinct terms, in which rarer terms weigh more."""

    def __init__(self, found: Iterable[str]) -> None:
        self.terms = list(dict.fromkeys(found))[:_MOST_TERMS]

    @lazy
    def rows(self) -> list[int]:
        known, row = lexicon().rows, lexicon().row
        return [known.get(term) or row(term) for term in self.terms or [""]]

    @lazy
    def weights(self) -> Any:
        rarity = lexicon().rarity.take(self.rows)
        return rarity / rarity.sum()

    def vectors(self) -> Any:
        return lexicon().vectors(self.rows)

    def share_in(self, others: set[str] | frozenset[str]) -> float:
        return len(others.intersection(self.terms)) / len(self.terms) if self.terms else 0.0


@functools.lru_cache(maxsize=4096)
def name_bag(name: str) -> Bag:
    return Bag(terms(spaced(name[:200])))


class Gist:
    """A bag that many others are compared with."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.columns = bag.vectors().T
        self._nearest: dict[str, float] = {}

    def echoes(self, bag: Bag) -> tuple[float, float, float]:
        """Returns the minimum, mean and maximum similarity of the bag's terms to their nearest term here."""
        if not bag.terms:
            return 0.0, 0.0, 0.0
        try:
            nearest = [self._nearest[term] for term in bag.terms]
        except KeyError:
            nearest = (bag.vectors() @ self.columns).max(1).tolist()
            self._nearest.update(zip(bag.terms, nearest, strict=True))
        # Round, because a matrix product's last digits depend on its size and must not affect the score.
        return round(min(nearest), 4), round(sum(nearest) / len(nearest), 4), round(max(nearest), 4)

    def learn(self, found: list[str], nearest: list[float]) -> None:
        """Caches nearest-term similarities, since computing them for all tools at once is much cheaper."""
        self._nearest.update(zip(found, nearest, strict=True))
