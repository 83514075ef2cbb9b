"""What a benchmark yields: a figure, what it is held against, and whether that meets its target."""

from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: float
    theirs: float | None = None  # a peer's figure, or ours on a small input
    against: str = ""
    at_least: float | None = None  # of the ratio if there is one, else of the figure
    at_most: float | None = None

    @property
    def ratio(self):
        return None if self.theirs is None else self.ours / self.theirs

    @property
    def headroom(self):
        """1 is exactly on target, and more is better."""
        judged = self.ours if self.ratio is None else self.ratio
        if self.at_least is not None:
            return judged / self.at_least
        return None if self.at_most is None else self.at_most / max(judged, 1e-9)

    @property
    def target(self):
        unit = f" {self.unit}" if self.ratio is None else "x"
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        return "".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)


async def interleaved(measures, rounds):
    """Each measure's median. They take turns, so that the machine's moods hit all alike."""
    taken = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            taken[name].append(await measure())
    return {name: median(values) for name, values in taken.items()}


async def median_of(measure, times=7):
    return median([await measure() for _ in range(times)])


def each_and_median(kind, taken):
    """A row for each of these milliseconds, the slowest first."""
    yield Row(f"the median of {len(taken)} {kind}", "ms", median(taken.values()))
    for name in sorted(taken, key=taken.get, reverse=True):
        yield Row(name, "ms", taken[name])
