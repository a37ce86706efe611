"""Options that estimators share, and the schedule of a Markov chain."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator

MOST_DOUBLINGS = 3
FEWEST_DRAWS = 8


class Schedule(NamedTuple):
    """How long each chain runs; `iterations` includes the burn-in."""

    iterations: int
    burn_in: int
    thin: int

    @property
    def kept(self) -> range:
        """The iterations, counted from 1, that become draws."""
        return range((self.burn_in // self.thin + 1) * self.thin, self.iterations + 1, self.thin)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SamplerOptions(Options):
    default_schedule: ClassVar[Schedule]

    iterations: PositiveInt | None = None
    burn_in: NonNegativeInt | None = None
    thin: PositiveInt | None = None
    chains: PositiveInt = 2
    precision_weights: bool = True

    def schedules(self) -> Iterator[Schedule]:
        """The schedule to run and, unless `iterations` is set, longer ones to fall back on."""
        default = self.default_schedule
        iterations = self.iterations or default.iterations
        burn_in = min(default.burn_in, iterations // 2) if self.burn_in is None else self.burn_in
        thin = self.thin or max(1, default.thin * iterations // default.iterations)
        yield Schedule(iterations, burn_in, thin)
        if self.iterations:
            return
        # Each keeps a subset of the draws before it, so a chain can run on and reuse them.
        for factor in (2**doublings for doublings in range(MOST_DOUBLINGS)):
            yield Schedule(3 * factor * iterations // 2, factor * burn_in, 2 * factor * thin)
            yield Schedule(2 * factor * iterations, 2 * factor * burn_in, 2 * factor * thin)

    @model_validator(mode="after")
    def _keeps_some_draws(self) -> Self:
        schedule = next(self.schedules())
        if len(schedule.kept) < FEWEST_DRAWS:
            raise ValueError(
                f"{schedule.iterations} iterations with a burn-in of {schedule.burn_in}, thinned "
                f"by {schedule.thin}, leave fewer than {FEWEST_DRAWS} draws; raise `iterations`"
            )
        return self
