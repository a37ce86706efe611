"""How much people travel, and how locally (sections 2.2 and 5.1, figure 13)."""

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.base.ids import among
from mobex.study.study import Study

EVERYWHERE = "All areas"
MOST_TRAVEL = 0.95


def _areas(study: Study) -> pd.Index:
    """The study's own, analysed or not."""
    report = study.selection().report
    return report.kept.union(report.left_out)


def time_at_home(study: Study) -> pd.DataFrame:
    """tau and the `region` of each of the study's areas that is in the latest flows."""
    frame = (
        study.inputs.time_at_home(study.exposure_years()).reindex(_areas(study)).dropna().to_frame()
    )
    if column := study.settings.columns.region:
        frame["region"] = study.inputs.latest(column)[frame.index].map(study.called, "ignore")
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
    columns = ["region", "areas", "mean", "5th percentile", "95th percentile"]
    return pd.DataFrame(rows, columns=columns).assign(contributors=lambda rows: rows["areas"])


def _trips(study: Study) -> sparse.csr_array:
    """alpha's rows for the study's areas whose residents travel at all."""
    network = study.inputs.network(study.exposure_years())
    travels = np.diff(network.travel.indptr) > 0
    return network.travel[np.flatnonzero(travels & among(network.places, _areas(study)))]


def locality(study: Study) -> pd.DataFrame:
    """The mean `share` of an area's travel that its busiest `destinations` receive."""
    trips = _trips(study).tocoo()
    order = np.lexsort((-trips.data, trips.row))
    rank = np.arange(trips.nnz) - np.searchsorted(trips.row[order], trips.row[order])
    share = np.bincount(rank, trips.data[order]).cumsum() / max(trips.shape[0], 1)
    return pd.DataFrame({"destinations": np.arange(1, len(share) + 1), "share": share})
