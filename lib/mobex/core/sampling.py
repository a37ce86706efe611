"""Running an outcome model for as long as its chains need."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

from mobex.base import progress
from mobex.base.digests import SAMPLING, code_digest
from mobex.core.contrasts import Average, Part, contrast
from mobex.core.cross_section import CrossSection
from mobex.core.policies import Shift
from mobex.estimators.convergence import Diagnostics
from mobex.estimators.protocols import OutcomeModel

# A fit cannot know which policies will follow, so it is judged on the paper's, with a margin.
MONITORED = Shift(sd=0.05)
# From a trace to the draws, each (chains, draws), whose convergence is checked.
Monitor = Callable[[xr.DataTree], Iterator[np.ndarray]]


def sampler_digest() -> str:
    """A hash of the code that draws depend on."""
    return code_digest(("estimators/**/*.py", "core/sampling.py"), SAMPLING)


def until_converged(model: OutcomeModel, monitor: Monitor) -> xr.DataTree:
    """The first of the model's ever longer traces that has converged, or else its last."""
    title = progress.task.get()
    for trace in model.sample():
        if getattr(model.options, "iterations", None) or all(
            Diagnostics.of(draws).converged(with_margin=True) for draws in monitor(trace)
        ):
            break
        progress.task.set(f"{title}, run longer to converge")
    return trace


def of_cross_section(model: OutcomeModel, data: CrossSection) -> xr.DataTree:
    """Judged on every part and average of the monitored shift, whose total effect is `omega`."""
    if "reuse" not in model.can:
        return next(model.sample())
    with_away = model.design.has_away

    def draws(trace: xr.DataTree, part: Part, average: Average) -> np.ndarray:
        return model.contrast(trace, contrast(data, MONITORED, part, average, with_away=with_away))

    def omega(trace: xr.DataTree) -> np.ndarray:
        if "omega" not in trace["posterior"]:
            total = draws(trace, "total", "units")
            trace["posterior/omega"] = xr.DataArray(total, dims=("chain", "draw"))
        return trace["posterior/omega"].to_numpy()

    def parts(trace: xr.DataTree) -> Iterator[np.ndarray]:
        for average in data.averages:
            yield (total := omega(trace) if average == "units" else draws(trace, "total", average))
            if with_away:
                yield (direct := draws(trace, "direct", average))
                yield total - direct

    trace = until_converged(model, parts)
    omega(trace)
    return trace
