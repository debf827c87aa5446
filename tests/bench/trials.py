"""Trials: measures that are not queries which a peer could answer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """A measured value, and what it is held against."""
    name: str
    unit: str
    value: float
    reference: float
    against: str  # what the reference is
    target: float | None = None  # for the ratio of the value to the reference; else just reported
    at_least: bool = False  # else at most

    @property
    def ratio(self) -> float:
        return self.value / self.reference

    @property
    def is_met(self) -> bool:
        if self.target is None:
            return True
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


@dataclass(frozen=True)
class Trial:
    name: str
    run: Callable[[Path], list[Figure]]  # takes the build folder
