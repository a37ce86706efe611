"""How the cost of a fit grows with the areas and the exposures."""

import mobex
from data import simulated
from timing import Figures, measure, row, serve, timed


def scaling(estimator: str, units: int, count: int, spatial: bool) -> Figures:
    options = {"iterations": 1000, "chains": 1} if estimator == "bart" else {}

    def analyse(data: mobex.CrossSection) -> mobex.Effect:
        return mobex.fit(data, estimator, **options).effect(mobex.Shift(sd=0.02))

    analyse(simulated(1500, 0, spatial, mapped=spatial))
    data = simulated(units, 5, spatial, count, mapped=spatial)
    return {"seconds": timed(lambda: analyse(data))[0]}


def compare() -> None:
    """The ratio is the larger input's cost over the smaller's. Spatial fits have a map."""
    for estimator, spatial in [
        ("basis", False),
        ("basis", True),
        ("bart", False),
        ("ipw", False),
        ("dr", False),
    ]:
        name = f"{'spatial ' * spatial}`{estimator}`"
        small, large = (measure(scaling, estimator, n, 5, spatial) for n in (30_000, 300_000))
        row(f"{name} at 30,000 and 300,000 areas, s", small["seconds"], large["seconds"])
        row("Peak memory of those, MB", small["memory"], large["memory"])
        if not spatial:
            few, many = (
                measure(scaling, estimator, 30_000, count, False)["seconds"] for count in (1, 20)
            )
            row(f"{name} with 1 and 20 exposures, s", few, many)


if __name__ == "__main__":
    serve(globals())
