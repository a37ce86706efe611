"""The largest inputs that mobex takes. The United States has about 85,000 census tracts."""

from mobex.base.errors import InputError

LIMITS = {
    "bytes in a study file": 1_000_000,
    "exposures in a set": 100,
    "covariates": 500,
    "areas": 2_000_000,
    "rows in a table": 200_000_000,
    "bytes in a table or map": 20_000_000_000,
    "rows of flows": 20_000_000_000,
    "distinct pairs of places": 500_000_000,
}


def require_within(limit: str, count: float, source: str) -> None:
    if count > LIMITS[limit]:
        raise InputError(f"{source}: {count:,.0f} {limit} are over the limit of {LIMITS[limit]:,}.")
