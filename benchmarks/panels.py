"""All years in one model, against pyfixest's Poisson regression with area and year effects."""

import numpy as np

import mobex
from data import COVARIATES, panel_frames, roles
from timing import Figures, measure, row, serve, timed

UNITS, YEARS = 30_448, 17


def three_comparisons(spatial: bool) -> Figures:
    def analyse(panel: mobex.Panel) -> None:
        for comparison in ("between", "long_run", "year_to_year"):
            mobex.fit(panel, "basis", comparison=comparison, spatial=spatial)

    seconds = 0.0
    for size in ((500, 4), (UNITS, YEARS)):
        table, flows = panel_frames(*size)
        panel = mobex.Panel.from_frames(table, flows, year="year", **roles(table))
        seconds = timed(lambda panel=panel: analyse(panel))[0]
    return {"seconds": seconds}


def one_spatial_year(model: str) -> Figures:
    seconds = 0.0
    for units in (500, UNITS):
        table, flows = panel_frames(units, 1)
        data = mobex.CrossSection.from_frames(table, flows, **roles(table))
        options = {"spatial_model": model, "covariate_curves": model == "distance"}
        seconds = timed(lambda data=data, own=options: mobex.fit(data, "basis", **own))[0]
    return {"seconds": seconds}


def pyfixest_poisson() -> Figures:
    """With the same 27 columns: the exposures at home and away, time at home and the covariates."""
    import pyfixest

    seconds = 0.0
    for size in ((500, 4), (UNITS, YEARS)):
        table, flows = panel_frames(*size)
        panel = mobex.Panel.from_frames(table, flows, year="year", **roles(table))
        parts = [panel.home, panel.away.add_suffix("_away"), panel.covariates[COVARIATES]]
        rows = (
            parts[0].reset_index(drop=True).assign(**{c: p[c].to_numpy() for p in parts for c in p})
        )
        # Time at home would not vary within an area, and be dropped.
        rows["tau"] = panel.time_at_home.to_numpy() + np.random.default_rng(0).normal(
            size=len(rows)
        )
        formula, years = f"deaths ~ {' + '.join(rows)} | area + year", panel.layout()
        rows = rows.assign(
            deaths=panel.events.round().to_numpy(), area=years.area, year=years.period
        )
        seconds = timed(lambda r=rows, f=formula: pyfixest.fepois(f, r, vcov={"CRV1": "area"}))[0]
    return {"seconds": seconds}


def compare() -> None:
    plain, spatial = (measure(three_comparisons, on)["seconds"] for on in (False, True))
    yearly, icar = (measure(one_spatial_year, m)["seconds"] for m in ("distance", "icar"))
    row("Three comparisons, against pyfixest, s", plain, measure(pyfixest_poisson)["seconds"])
    row("With spatial errors, against four yearly spatial fits, s", spatial, 4 * yearly)
    row("A yearly spatial fit, against one with ICAR, s", yearly, icar)


if __name__ == "__main__":
    serve(globals())
