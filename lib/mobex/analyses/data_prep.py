"""What the tables hold, and what the joins kept (notebook 01, and `mobex check`)."""

import pandas as pd

from mobex import display
from mobex.errors import examples
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study


def joins(study: Study) -> pd.DataFrame:
    """The join report of every exposure set and year, one step a row."""
    reports = []
    for year in study.years:
        for name in study.exposure_sets:
            data = study.cross_section(year, name)
            unknown = data.mapping.unknown_share.mean()
            labels = {"exposures": name, "outcome_year": year, "travel_without_exposure": unknown}
            reports.append(data.join.frame().assign(**labels))
    return pd.concat(reports, ignore_index=True)


def kept_by_year(steps: pd.DataFrame) -> pd.DataFrame:
    """From `joins`: a row for each exposure set and year."""
    rows = [
        {
            "exposures": name,
            "year": year,
            "areas kept": report["kept"].iloc[-1],
            "areas lost": report["lost"].sum(),
            "why": "; ".join(f"{s.lost:,} with {s.why}" for s in report.itertuples() if s.lost),
            "travel to places without exposure": f"{report['travel_without_exposure'].iloc[0]:.1%}",
        }
        for (name, year), report in steps.groupby(["exposures", "outcome_year"], dropna=False)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def variables(study: Study, data: CrossSection) -> pd.DataFrame:
    """The middle and the spread of each variable. No single area's value is shown."""
    exposures = data.home.rename(columns=study.label)
    columns = [data.outcome, exposures, data.time_at_home, data.covariate_matrix()]
    values = pd.concat(columns, axis="columns")
    summary = {"mean": values.mean(), "SD": values.std()}
    return pd.DataFrame(summary).rename_axis("variable")


def loose_ends(study: Study) -> list[str]:
    """What the files hold that no cross-section uses, and what they lack."""
    inputs, notes = study.inputs, []
    if len(outside := inputs.network.places.difference(inputs.units)):
        notes.append(
            f"{len(outside):,} places in the flows are in no table ({examples(outside, 3)}). Time "
            "spent there counts as time away, at the exposure of the other destinations."
        )
    if study.geometry is not None and len(
        unmapped := inputs.units.difference(study.geometry.index)
    ):
        notes.append(
            f"{len(unmapped):,} areas have no shape ({examples(unmapped, 3)}). They are analysed, "
            "but are not mapped and have no neighbours."
        )
    if len(never_home := inputs.network.never_home.intersection(inputs.units)):
        notes.append(
            f"{len(never_home):,} areas have no home-to-home flow ({examples(never_home, 3)}), so "
            "all of their residents count as leaving."
        )
    if region := inputs.columns.region:
        placed = inputs.values[region].index.get_level_values(-1).unique()
        if len(unplaced := inputs.units.difference(placed)):
            notes.append(
                f"{len(unplaced):,} areas have no {region} ({examples(unplaced, 3)}). The stacked "
                "model takes them as one region."
            )
    if study.settings.years is None:
        notes += [
            f"{year} is not analysed: {study.lacking(year)}"
            for year in inputs.table_years
            if year not in study.years and inputs.has_year(inputs.columns.outcome, year)
        ]
    return notes


def describe(study: Study, data: CrossSection) -> display.Shown:
    when = "" if data.year is None else f" in {data.year}"
    kept = f"The headline analysis{when} uses {len(data):,} of {len(study.inputs.units):,} areas."
    return display.say(f"{kept} {data.join.losses()}", *loose_ends(study))
