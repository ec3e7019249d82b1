"""A measured figure beside its target, and the medians that figures are made of."""

from dataclasses import dataclass
from statistics import median

MIB = 2**20


@dataclass(frozen=True)
class Figure:
    """One with neither a `limit` nor a `least` is there to explain the others."""

    name: str
    value: float
    unit: str = ""
    limit: float | None = None
    detail: str = ""
    least: float | None = None

    @property
    def missed(self):
        return (self.limit is not None and self.value > self.limit) or (
            self.least is not None and self.value < self.least
        )

    def __str__(self):
        target = "" if self.limit is None else f"at most {number(self.limit)}"
        target = target if self.least is None else f"at least {number(self.least)}"
        verdict = "" if not target else "MISSED" if self.missed else "met"
        measured = f"{number(self.value):>9} {self.unit:<5}"
        return f"  {self.name:<48}{measured} {target:<18}{verdict:<8}{self.detail}".rstrip()


def ratio(name, ours, theirs, unit, limit=None, *, to):
    return Figure(name, ours / theirs, "x", limit, f"{number(ours)} {unit}, and {number(theirs)} {unit} for {to}")


def number(value):
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def in_turn(rounds, *measures):
    """Each measure's results. They take turns, so that a busy moment of the machine falls on all alike."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True))


def cold_ms(invocations):
    return median(each.since_start for each in invocations) * 1000


def warm_ms(invocations):
    return median(each.cpu for each in invocations) * 1000


def peak_mib(invocations):
    return median(each.peak for each in invocations) / MIB
