"""What a search may write, and how it ranks what it has found."""

from typing import NamedTuple


class Hypothesis(NamedTuple):
    ids: list[int]  # ending in the end token, unless the length limit came first
    score: float
