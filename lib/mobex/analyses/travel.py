"""How much people travel, and how locally (notebook 02; sections 2.2 and 5.1, figure 13)."""

import numpy as np
import pandas as pd
from scipy import sparse

from mobex import disclosure, display
from mobex.study.ids import among
from mobex.study.study import Study

EVERYWHERE = "All areas"
MOST_TRAVEL = 0.95


def time_at_home(study: Study) -> pd.DataFrame:
    """tau and the region of each area that is in both the tables and the latest flows."""
    frame = (
        study.inputs.time_at_home(study.exposure_years())
        .reindex(study.inputs.units)
        .dropna()
        .to_frame()
    )
    if regions := study.settings.restrict.regions:
        frame = frame[study.inputs.in_regions(regions)[frame.index]]
    if column := study.settings.columns.region:
        frame["region"] = disclosure.large_regions(study.inputs.latest(column)[frame.index])
    return frame


def by_region(at_home: pd.DataFrame) -> pd.DataFrame:
    """From `time_at_home`: all areas first, then each region from the largest down."""
    groups = [(EVERYWHERE, at_home)]
    if "region" in at_home:
        groups += sorted(at_home.groupby("region"), key=lambda group: -len(group[1]))
    rows = [
        (
            name,
            len(areas),
            areas["time_at_home"].mean(),
            *areas["time_at_home"].quantile([0.05, 0.95]),
        )
        for name, areas in groups
    ]
    return pd.DataFrame(
        rows, columns=["region", "areas", "mean", "5th percentile", "95th percentile"]
    )


def _trips(study: Study) -> sparse.csr_array:
    """alpha's rows for the areas in the tables whose residents travel at all."""
    network = study.inputs.network(study.exposure_years())
    travels = np.diff(network.travel.indptr) > 0
    return network.travel[np.flatnonzero(travels & among(network.places, study.inputs.units))]


def locality(study: Study) -> pd.DataFrame:
    """The mean `share` of an area's travel that its busiest `destinations` receive."""
    trips = _trips(study).tocoo()
    order = np.lexsort((-trips.data, trips.row))
    rank = np.arange(trips.nnz) - np.searchsorted(trips.row[order], trips.row[order])
    share = np.bincount(rank, trips.data[order]).cumsum() / max(trips.shape[0], 1)
    return pd.DataFrame({"destinations": np.arange(1, len(share) + 1), "share": share})


def describe_time(regions: pd.DataFrame) -> display.Shown:
    _, _, mean, low, high = regions.iloc[0]
    return display.say(
        f"On average, residents spend {mean:.0%} of their time in their home area. "
        f"Nine areas in ten lie between {low:.0%} and {high:.0%}."
    )


def describe_locality(study: Study, curve: pd.DataFrame) -> display.Shown:
    if curve.empty:
        return display.say("Nobody in these flows leaves their home area.")
    needed = curve["destinations"][curve["share"] >= MOST_TRAVEL].iloc[0]
    possible = len(study.inputs.network(study.exposure_years()).places) - 1
    return display.say(
        f"An area's busiest destination receives {curve['share'].iloc[0]:.0%} of its travel, on "
        f"average. Its {needed:,} busiest receive {MOST_TRAVEL:.0%}; they are "
        f"{needed / possible:.1%} of the {possible:,} possible destinations."
    )
