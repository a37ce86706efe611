"""What the files hold, what the joins kept, and how people travel and are exposed."""

from itertools import chain

import pandas as pd

from mobex.analyses import data_prep
from mobex.analyses.travel import MOST_TRAVEL
from mobex.base.errors import examples
from mobex.base.output import Output
from mobex.base.words import span
from mobex.core.cross_section import CrossSection
from mobex.core.join_report import SCOPE
from mobex.inputs.notes import Note
from mobex.inputs.years import why_lacking
from mobex.prose import disclosure
from mobex.prose.disclosure import screened
from mobex.prose.tables import laid_out
from mobex.prose.text import say
from mobex.study.study import Study


@screened
def kept_by_year(study: Study, steps: pd.DataFrame) -> Output:
    """From `data_prep.joins`: a row for each exposure set and year."""
    rows = []
    for (name, year), report in steps.groupby(["exposures", "outcome_year"], dropna=False):
        own = report[~report["step"].isin(SCOPE)]
        rows.append(
            {
                "exposures": name,
                "year": year,
                "areas kept": report["kept"].iloc[-1],
                "left out": own["lost"].sum(),
                "why": "; ".join(f"{s.lost:,} with {s.why}" for s in own.itertuples() if s.lost),
                "travel to places without exposure": report["travel"].iloc[0],
            }
        )
    return laid_out(study, pd.DataFrame(rows), "Areas kept and left out, by year")


def warnings(study: Study) -> list[Note]:
    """What the front page should say of the files."""
    lost = [
        Note(
            f"Warning: whole regions ({len(names):,}) are left out, in some or all years, with "
            f"{reason}. The results do not describe them. `mobex check` names them.",
            examples(names, 20),
        )
        for reason, names in data_prep.lost_regions(study).items()
    ]
    return [*study.inputs.notes, *lost]


def _gaps_in_areas(study: Study) -> list[Note]:
    inputs, network = study.inputs, study.inputs.network(study.exposure_years())
    analysed, region = study.cross_section().units, inputs.columns.region
    gaps = {
        "Places in the flows but in no table: {:,}. Time spent there counts as time away, at the "
        "exposure of the other destinations.": network.places.difference(inputs.places)
    }
    if (shapes := study.geography.shapes(inputs.units)) is not None:
        text = "Analysed areas without a shape: {:,}. They are not mapped."
        gaps[text] = analysed.difference(shapes.index)
    if not inputs.time_at_home_column:
        text = "Analysed areas without a home-to-home flow: {:,}. All residents count as leaving."
        gaps[text] = network.never_home.intersection(analysed)
    if region:
        text = "Analysed areas without a region: {:,}. The stacked model takes them as one region."
        gaps[text] = analysed.difference(inputs.latest(region).dropna().index)
    return [Note(text.format(len(ids)), examples(ids, 3)) for text, ids in gaps.items() if len(ids)]


def loose_ends(study: Study) -> list[Note]:
    """What the files hold that no cross-section uses, and what they lack."""
    inputs, settings, texts = study.inputs, study.settings, []
    for column in dict.fromkeys(
        chain(*settings.adjustment_sets.values(), settings.negative_controls)
    ):
        if lacking := [year for year in study.years if year and not inputs.has_year(column, year)]:
            texts.append(
                f"The robustness checks with {study.called(column)} have no data in "
                f"{examples(lacking)}."
            )
    if None not in inputs.networks:
        used = {year: inputs.flow_year(study.exposure_years(year)) for year in study.years}
        pairs = "; ".join(f"{flows} for {year}" for year, flows in used.items())
        texts.append(f"Each outcome year has the flows nearest to its exposures: {pairs}.")
    if settings.years is None:
        texts += [
            f"{year} is not analysed: {why_lacking(inputs, settings, year)}"
            for year in inputs.table_years
            if year not in study.years and inputs.has_year(inputs.columns.outcome, year)
        ]
    return [*warnings(study), *_gaps_in_areas(study), *map(Note, texts)]


def areas_used(study: Study, data: CrossSection) -> Output:
    when = "" if data.year is None else f" in {data.year}"
    own = len(data) + len(data.join.left_out)
    sentences = [
        f"The headline analysis{when} uses {len(data):,} of the study's {own:,} {study.areas_name}."
    ]
    if others := len(study.inputs.units) - own:
        sentences.append(f"The tables' other {others:,} areas count only as destinations.")
    caveats = [f"Of these data: {caveat}." for caveat in data.caveats]
    return say(" ".join(sentences), *caveats, *disclosure.without_names(loose_ends(study)))


@screened
def time_at_home(study: Study, regions: pd.DataFrame) -> Output:
    _, _, mean, low, high = regions.iloc[0]
    return say(
        f"On average, residents spend {mean:.0%} of their time in their home area. "
        f"Nine areas in ten lie between {low:.0%} and {high:.0%}."
    )


@screened
def locality(study: Study, curve: pd.DataFrame) -> Output:
    needed = curve["destinations"][curve["share"] >= min(MOST_TRAVEL, curve["share"].max())].iloc[0]
    possible = len(study.inputs.network(study.exposure_years()).places) - 1
    return say(
        f"An area's busiest destination receives {curve['share'].iloc[0]:.0%} of its travel, on "
        f"average. Its {needed:,} busiest receive {MOST_TRAVEL:.0%}; they are "
        f"{needed / possible:.1%} of the {possible:,} possible destinations."
    )


@screened
def home_against_away(study: Study, comparison: pd.DataFrame) -> Output:
    low, high = comparison["correlation"].agg(["min", "max"])
    correlation = f"{low:.2f}" if f"{low:.2f}" == f"{high:.2f}" else f"{low:.2f} to {high:.2f}"
    higher = comparison["exposure"][comparison["mean_away"] > comparison["mean_at_home"]]
    year = comparison["year"].iloc[0]
    when = (
        "" if pd.isna(year) else f"These are the exposures of {span(study.exposure_years(year))}. "
    )
    return say(
        f"{when}Across the analysed areas, the correlation of exposure at home with exposure away "
        f"is {correlation}. Mean exposure is higher away than at home for "
        f"{', '.join(map(study.called, higher)) or 'no pollutant'}."
    )
