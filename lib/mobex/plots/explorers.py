"""Widgets that redraw a figure from stored fits. In the report, the first figure shows alone."""

from abc import ABC, abstractmethod
from functools import cache, partial
from html import escape
from typing import Any, ClassVar

import ipywidgets
import pandas as pd

from mobex import display, effects
from mobex.analyses import (
    availability,
    exposures,
    findings,
    gate,
    policy,
    positivity,
    sensitivity,
    verdict,
)
from mobex.analyses.policy_findings import PART_NAMES, lines
from mobex.analyses.travel import EVERYWHERE
from mobex.errors import InputError
from mobex.plots.effects import intervals
from mobex.plots.maps import exposure_maps
from mobex.plots.policies import policy_effects
from mobex.plots.theme import Chart
from mobex.policies import Cap, Scale, Shift
from mobex.study.study import Study

Drawing = tuple[Chart | display.Shown, str]


def _menu(description: str, options: Any, **more: Any) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(options=list(options), description=description, **more)


def _regions(study: Study) -> ipywidgets.Dropdown:
    names = study.cross_section().region
    regions = [] if names is None else sorted(names.dropna().unique())
    return _menu("Region", [(EVERYWHERE, None), *((name, name) for name in regions)])


class Explorer(ABC):
    """`draw` is given each control's value, and returns a figure and a sentence."""

    def __init__(self, study: Study, **controls: ipywidgets.ValueWidget) -> None:
        self.study, self.controls = study, controls
        self.picture, self.sentence = ipywidgets.HTML(), ipywidgets.HTML()
        row = ipywidgets.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        self.widget = ipywidgets.VBox([row, self.sentence, self.picture])
        for control in controls.values():
            control.observe(self._redraw, names="value")
        self._redraw()

    @abstractmethod
    def draw(self, **values: Any) -> Drawing: ...

    def _redraw(self, _change: object = None) -> None:
        try:
            self.shown, sentence = self.draw(**{k: c.value for k, c in self.controls.items()})
        except InputError as error:
            self.shown, sentence = display.say(str(error), kind="caution"), ""
        self.sentence.value = display.say(sentence).html
        if isinstance(self.shown, Chart):
            source = "" if display.for_report() else self.shown.data_url()
            words = escape(self.shown.description)
            self.picture.value = f'<img src="{source}" alt="{words}" width={self.shown.pixels}>'
        else:
            self.picture.value = self.shown.html

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self.shown._repr_mimebundle_()
        return self.widget._repr_mimebundle_() | data, metadata


class MapExplorer(Explorer):
    """The home and away maps, by year, pollutant and region."""

    def __init__(self, study: Study, areas: pd.DataFrame) -> None:
        """`areas` is `exposures.by_area` of the year to start with."""
        year = areas.attrs.get("year", study.years[-1])
        self._areas = cache(lambda one: areas if one == year else exposures.by_area(study, one))
        years = [(str(one or "all"), one) for one in sorted({*study.years, year}, key=str)]
        super().__init__(
            study,
            year=_menu("Year", years, value=year),
            pollutant=_menu(
                "Pollutant", areas["exposure"].unique(), value=exposures.featured(study)
            ),
            region=_regions(study),
        )

    def draw(self, **values: Any) -> Drawing:
        areas, name, region = self._areas(values["year"]), values["pollutant"], values["region"]
        shown = exposure_maps(self.study, areas, name, region)
        own = areas[(areas["exposure"] == name) & (region is None or areas["region"] == region)]
        home, away = (display.number(own[place].mean()) for place in ("home", "away"))
        return shown, f"Mean {self.study.label(name)}: {home} at home, and {away} away."


def _or_notice(
    study: Study, analysis: str, estimator: str, kind: Any, year: int | None
) -> Explorer | display.Shown:
    names = availability.taking(study, analysis, estimator)
    return (
        kind(study, year, names) if names else display.say(f"This does not apply to {estimator}.")
    )


class EffectExplorer(Explorer):
    """The parts of the effect, by estimator, size of shift and subgroup."""

    def __init__(self, study: Study, year: int | None, estimators: list[str]) -> None:
        self._fit, cells = cache(partial(study.fit, year)), gate.groups(study, year)
        data = study.cross_section(year)
        self._groups = {EVERYWHERE: effects.group_rows(data, None)["all"]}
        self._groups |= effects.group_rows(data, cells) if cells.notna().any() else {}
        size = study.settings.shift_sd
        reach = max(1.0, abs(size))
        super().__init__(
            study,
            estimator=_menu("Estimator", estimators),
            size=ipywidgets.FloatSlider(
                size,
                min=-reach,
                max=reach,
                step=0.05,
                description="Shift (SD)",
                continuous_update=False,
            ),
            group=_menu("Subgroup", self._groups),
        )

    def draw(self, **values: Any) -> Drawing:
        study, fit, group = self.study, self._fit(values["estimator"]), values["group"]
        shift = study.shift(size=values["size"])
        rows = effects.frame(
            fit.row(fit.group_effect(shift, self._groups[group], part), part=part, group=group)
            for part in effects.PARTS
        )
        rows = positivity.with_warnings(rows, fit, shift)
        title = f"{fit.data.name} by {values['size']:g} SD: {group}"
        sentence = f"{study.scale.title}: {findings.quote(study, rows.iloc[0])}."
        return intervals(study, rows.assign(title=title), "part", "title"), sentence


class PolicyBuilder(Explorer):
    """A cap or a cut of one pollutant, everywhere or in one region."""

    KINDS: ClassVar = {
        "Cut by percent": "cut by {:g}%",
        "Cut by amount": "cut by {:g}",
        "Cap at": "capped at {:g}",
    }

    def __init__(self, study: Study, year: int | None, estimators: list[str]) -> None:
        self.year, self._fit = year, cache(partial(study.fit, year))
        self._doubts = cache(partial(verdict.doubts, study, year))
        self._comparisons = cache(partial(policy.comparison_fits, study, year))
        super().__init__(
            study,
            estimator=_menu("Estimator", estimators),
            pollutant=_menu(
                "Pollutant", study.settings.all_exposures, value=exposures.featured(study)
            ),
            kind=_menu("Policy", self.KINDS),
            amount=ipywidgets.FloatText(5.0, description="Amount"),
            region=_regions(study),
        )

    def draw(self, **values: Any) -> Drawing:
        study, name, region = self.study, values["pollutant"], values["region"]
        kind, amount = values["kind"], values["amount"]
        action = self.KINDS[kind].format(amount)
        holder = next(key for key, names in study.settings.exposures.items() if name in names)
        fit = self._fit(values["estimator"], holder)
        places = fit.data.places.index
        shared: dict[str, Any] = {
            "name": f"{study.label(name)}: {action}, {region or EVERYWHERE}",
            "where": None if region is None else places[study.inputs.in_regions([region])[places]],
        }
        chosen = (
            Scale(by={name: 1 - amount / 100}, **shared),
            Shift(by={name: -amount}, **shared),
            Cap(at={name: amount}, **shared),
        )[list(self.KINDS).index(kind)]
        doubts = self._doubts(holder)
        case = policy.Assessment(study, fit, chosen, self._comparisons(holder), doubts=doubts)
        total = lines(study, case.rows).set_index("line").loc[PART_NAMES["total"]]
        scale = policy.main_scale(study)[1]
        sentence = f"{scale.title}: {findings.quote_as_is(total, None, scale.factor)}."
        return policy_effects(study, case), sentence


class ConfounderExplorer(Explorer):
    """The effect under a confounder of any strength."""

    def __init__(self, study: Study, cases: list[sensitivity.Sensitivity]) -> None:
        def strength(description: str, value: float) -> ipywidgets.FloatSlider:
            return ipywidgets.FloatSlider(
                value,
                min=0,
                max=max(5.0, value),
                step=0.25,
                description=description,
                continuous_update=False,
                style={"description_width": "initial"},
            )

        self.cases = cases
        super().__init__(
            study,
            case=_menu(
                "Fit", ((f"{c.fit.estimator}, {c.fit.data.name}", i) for i, c in enumerate(cases))
            ),
            with_exposures=strength("Tie to exposures", cases[0].strength[0]),
            with_outcome=strength("Tie to outcome", cases[0].strength[1]),
        )

    def draw(self, **values: Any) -> Drawing:
        case = self.cases[values["case"]].at((values["with_exposures"], values["with_outcome"]))
        rows = sensitivity.labelled(sensitivity.estimate(self.study, [case]))
        sentence = (
            f"Worst case: {findings.quote(self.study, rows.iloc[-1])} {self.study.scale.label}."
        )
        return intervals(self.study, rows, "series"), sentence


def explore_effects(
    study: Study, year: int | None, estimator: str = "all"
) -> Explorer | display.Shown:
    return _or_notice(study, "gate", estimator, EffectExplorer, year)


def build_policy(
    study: Study, year: int | None, estimator: str = "all"
) -> Explorer | display.Shown:
    return _or_notice(study, "policy", estimator, PolicyBuilder, year)


def explore_confounding(
    study: Study, cases: list[sensitivity.Sensitivity]
) -> Explorer | display.Shown:
    return ConfounderExplorer(study, cases) if cases else display.NOTHING
