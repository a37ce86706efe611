"""What the tables hold, and what the joins kept (notebook 01, and `mobex check`)."""

from collections import defaultdict
from itertools import chain

import pandas as pd

from mobex import disclosure, display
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


def lost_regions(study: Study) -> list[str]:
    """A warning for each reason, such as a missing covariate, that costs a region all its areas."""
    if not (column := study.settings.columns.region):
        return []
    regions, lost = study.inputs.latest(column), defaultdict[str, set[str]](set)
    # A region that never has an outcome is no part of the study, and a small one is not named.
    outcome = study.inputs.latest(study.settings.columns.outcome)
    studied = disclosure.large_regions(regions.where(outcome.notna()))
    for year in study.years:
        data = study.cross_section(year)
        for step in data.join.steps:
            if step.requirement != "region":
                own = studied if step.requirement == "outcome" else regions
                lost[step.reason] |= set(own[step.lost].dropna()) - set(regions[data.units])
    return [
        f"Warning: whole regions are left out, in some or all years, with {reason}: "
        f"{examples(sorted(names), 20)}. The results do not describe them."
        for reason, names in lost.items()
        if names
    ]


def loose_ends(study: Study) -> list[str]:
    """What the files hold that no cross-section uses, and what they lack."""
    inputs, network = study.inputs, study.inputs.network(study.exposure_years())
    notes = [*inputs.notes, *lost_regions(study)]
    for column in dict.fromkeys(
        chain(*study.settings.adjustment_sets.values(), study.settings.negative_controls)
    ):
        if lacking := [year for year in study.years if year and not inputs.has_year(column, year)]:
            notes.append(
                f"The robustness checks with {column} have no data in {examples(lacking)}."
            )
    if None not in inputs.networks:
        used = {year: inputs.flow_year(study.exposure_years(year)) for year in study.years}
        pairs = "; ".join(f"{flows} for {year}" for year, flows in used.items())
        notes.append(f"Each outcome year has the flows nearest to its exposures: {pairs}.")
    if len(outside := network.places.difference(inputs.places)):
        notes.append(
            f"Places in the flows but in no table: {len(outside):,} ({examples(outside, 3)}). "
            "Time spent there counts as time away, at the exposure of the other destinations."
        )
    if study.geometry is not None and len(
        unmapped := inputs.units.difference(study.geometry.index)
    ):
        notes.append(
            f"Areas without a shape: {len(unmapped):,} ({examples(unmapped, 3)}). They are "
            "analysed, but are not mapped and have no neighbours."
        )
    never_home = network.never_home.intersection(inputs.units)
    if len(never_home) and not inputs.time_at_home_column:
        notes.append(
            f"Areas without a home-to-home flow: {len(never_home):,} ({examples(never_home, 3)}). "
            "All of their residents count as leaving."
        )
    if region := inputs.columns.region:
        placed = inputs.latest(region).dropna().index
        if len(unplaced := inputs.units.difference(placed)):
            notes.append(
                f"Areas without a {region}: {len(unplaced):,} ({examples(unplaced, 3)}). "
                "The stacked model takes them as one region."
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
