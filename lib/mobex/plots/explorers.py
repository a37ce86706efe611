"""Controls that redraw a figure from stored fits. Where nobody can move them, it shows alone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, partial
from html import escape
from typing import Any, NamedTuple

import ipywidgets
from IPython.display import display

from mobex.analyses import exposures, gate, policy, sensitivity
from mobex.analyses.travel import EVERYWHERE
from mobex.base import words
from mobex.base.errors import InputError
from mobex.base.output import NO_MATHS, NOTHING, Output
from mobex.base.progress import watched_shell
from mobex.core.contrasts import PARTS
from mobex.core.policies import Cap, Scale, Shift
from mobex.plots.chart import Chart
from mobex.plots.effects import intervals
from mobex.plots.maps import exposure_maps
from mobex.plots.policies import policy_effects
from mobex.prose import disclosure, policies, scales
from mobex.prose.text import quote, say
from mobex.study.study import Study

# Controls do not outlive their kernel. A reopened notebook would show an error in their place.
HIDE_LOST_CONTROLS = (
    "<style>.jp-OutputArea-output.jupyter-widgets:not(:has(*)){display:none}</style>"
)


class Drawing(NamedTuple):
    figure: Chart | Output
    sentence: str = ""
    call: str = ""  # the Python that gives the sentence's number


def _menu(description: str, options: Any, **more: Any) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(options=list(options), description=description, **more)


def _slider(
    description: str, value: float, low: float, high: float, step: float
) -> ipywidgets.FloatSlider:
    limits = {"min": min(low, value), "max": max(high, value), "step": step}
    return ipywidgets.FloatSlider(value, description=description, continuous_update=False, **limits)


def _regions(study: Study) -> ipywidgets.Dropdown:
    inputs, column = study.inputs, study.settings.columns.region
    names = (
        sorted(inputs.latest(column)[inputs.in_scope(inputs.listed)].dropna().unique())
        if column
        else []
    )
    return _menu("Region", [(EVERYWHERE, None), *((study.called(name), name) for name in names)])


def _fit_call(study: Study, year: int | None, estimator: str, exposures: str) -> str:
    return f"fit = study.fit({study.resolve_year(year)}, {estimator!r}, {exposures!r})"


def _times(factor: float) -> str:
    return "" if factor == 1 else f" * {factor:.10g}"


class Explorer(ABC):
    """`draw` is given each control's value. Without estimators there is nothing to explore."""

    def __init__(self, study: Study, **controls: ipywidgets.ValueWidget) -> None:
        self.study, self.controls = study, controls
        self._places: list[Any] = []
        self.is_empty = any(
            getattr(control, "options", None) == () for control in controls.values()
        )
        for control in controls.values():
            control.style.description_width = "initial"
            control.observe(self._redraw, names="value")
        self._redraw()

    @abstractmethod
    def draw(self, **values: Any) -> Drawing: ...

    def _redraw(self, _change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        try:
            self.drawing = Drawing(NOTHING) if self.is_empty else self.draw(**values)
        except InputError as error:
            self.drawing = Drawing(say(str(error), kind="caution"))
        for place, shown in zip(self._places, (self._answer(), self.drawing.figure), strict=False):
            place.update(shown)

    def _answer(self) -> Output:
        sentence, call = say(self.drawing.sentence), self.drawing.call
        code = f'<pre class="python-call {NO_MATHS}">{escape(call)}</pre>' if call else ""
        return Output(sentence.html + code + HIDE_LOST_CONTROLS, f"{sentence.text}\n{call}")

    def _ipython_display_(self) -> None:
        if self.is_empty or watched_shell() is None:
            display(say(self.drawing.sentence), self.drawing.figure)
            return
        row = ipywidgets.Box(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        display(
            row._repr_mimebundle_() | {"text/plain": "Run this cell for its controls."}, raw=True
        )
        # Ordinary outputs, and no part of the widget, so that they are saved with the notebook.
        self._places = [
            display(shown, display_id=True) for shown in (self._answer(), self.drawing.figure)
        ]


class MapExplorer(Explorer):
    """The home and away maps, by year, pollutant and region."""

    def __init__(self, study: Study, year: int | None) -> None:
        self._areas, year = cache(partial(exposures.by_area, study)), study.resolve_year(year)
        years = [
            (
                f"{words.span(study.exposure_years(one))}, for outcomes in {one}" if one else "all",
                one,
            )
            for one in sorted({*study.years, year}, key=str)
        ]
        super().__init__(
            study,
            year=_menu("Exposure in", years, value=year),
            pollutant=_menu(
                "Pollutant", study.settings.all_exposures, value=exposures.featured(study)
            ),
            region=_regions(study),
        )

    def draw(self, **values: Any) -> Drawing:
        year, name, region = values["year"], values["pollutant"], values["region"]
        areas, condition = self._areas(year), f"exposure == {name!r}"
        if region is not None:
            condition += f" and region == {region!r}"
        own = areas[(areas["exposure"] == name) & (region is None or areas["region"] == region)]
        home, away = (words.number(own[place].mean()) for place in ("home", "away"))
        when = f" in {words.span(self.study.exposure_years(year))}" if year else ""
        return Drawing(
            exposure_maps(self.study, areas, name, region),
            f"Mean {self.study.label(name)}{when}, over the map: {home} at home, and {away} away.",
            f'exposures.by_area(study, {year}).query({condition!r})[["home", "away"]].mean()',
        )


class EffectExplorer(Explorer):
    """The parts of the effect, by estimator, exposure set, size of shift and subgroup."""

    def __init__(self, study: Study, year: int | None, estimators: Sequence[str]) -> None:
        self.year, self._fit = year, cache(partial(study.fit, year))
        self._cells = disclosure.large_groups(study, gate.groups(study, year))
        super().__init__(
            study,
            estimator=_menu("Estimator", estimators),
            exposures=_menu("Exposures", study.exposure_sets),
            size=_slider("Shift (SD)", study.settings.shift_sd, -1, 1, 0.05),
            group=_menu("Subgroup", [EVERYWHERE, *self._cells.dropna().sort_values().unique()]),
        )

    def draw(self, **values: Any) -> Drawing:
        study, name, group = self.study, values["exposures"], values["group"]
        fit, size = self._fit(values["estimator"], name), round(values["size"], 6)
        by = None if group == EVERYWHERE else self._cells[self._cells == group]
        rows = fit.effects(study.shift(name, size), by, part=PARTS)
        shift, times = f"study.shift({name!r}, size={size})", _times(study.scale.factor)
        call = f"fit.effect({shift}).estimate{times}"
        if by is not None:
            call = (
                f"from mobex.analyses import gate\ngroups = gate.groups(study, {fit.data.year})\n"
                f'fit.effects({shift}, by=groups[groups == {group!r}])["estimate"][0]{times}'
            )
        return Drawing(
            intervals(study, rows.assign(title=f"{name} by {size:g} SD: {group}"), "part", "title"),
            f"{study.scale.title}: {quote(rows.iloc[0], study.scale.factor)}.",
            f"{_fit_call(study, self.year, fit.estimator, name)}\n{call}",
        )


class PolicyBuilder(Explorer):
    """A cap or a cut of one pollutant, everywhere or in one region."""

    def __init__(
        self,
        study: Study,
        year: int | None,
        estimators: Sequence[str],
        simpler: dict[str, dict[str, Any]],
    ) -> None:
        """`simpler` has the options of each form of `basis` that stands beside the answer."""
        self.year, self.simpler, self._fit = year, simpler, cache(partial(study.fit, year))
        super().__init__(
            study,
            estimator=_menu("Estimator", estimators),
            pollutant=_menu(
                "Pollutant", study.settings.all_exposures, value=exposures.featured(study)
            ),
            kind=_menu("Policy", ["Cut by percent", "Cut by amount", "Cap at"]),
            amount=ipywidgets.FloatText(5.0, description="Amount"),
            region=_regions(study),
        )

    def draw(self, **values: Any) -> Drawing:
        study, name, region, amount = (
            self.study,
            values["pollutant"],
            values["region"],
            values["amount"],
        )
        kind, key, number, action = {
            "Cut by percent": (Scale, "by", round(1 - amount / 100, 12), f"cut by {amount:g}%"),
            "Cut by amount": (Shift, "by", -amount, f"cut by {amount:g}"),
            "Cap at": (Cap, "at", amount, f"capped at {amount:g}"),
        }[values["kind"]]
        if kind is Scale and not 0 < amount <= 100:
            raise InputError("A cut is more than 0% and at most 100%.")
        if kind is Shift and not amount > 0:
            raise InputError("Give the size of the cut as a number above zero.")
        holder = next(own for own, names in study.settings.exposures.items() if name in names)
        fit, average = (
            self._fit(values["estimator"], holder),
            study.cross_section(self.year, holder).averages[-1],
        )
        where = None if region is None else study.places_in([region], self.year, holder)
        title = f"{study.label(name)}: {action}, {region or EVERYWHERE}"
        chosen = kind(**{key: {name: number}}, where=where, name=title)
        others = [self._fit("basis", holder, variant=v, **own) for v, own in self.simpler.items()]
        rows = scales.with_gains(study, policy.assess(study, fit, chosen, others))
        total, scale = policies.lines(study, rows).iloc[0], scales.for_policies(study)[1]
        factor = scale.factor * total["estimate"] / (rows["estimate"].iloc[0] or 1)
        limit = (
            ""
            if region is None
            else f", where=study.places_in([{region!r}], {fit.data.year}, {holder!r})"
        )
        return Drawing(
            policy_effects(study, rows),
            f"{scale.title}: {quote(total, scale.factor)}.",
            f"{_fit_call(study, self.year, fit.estimator, holder)}\n"
            f"chosen = mobex.{kind.__name__}({key}={ {name: number} }{limit})\n"
            f"fit.effect(chosen, average={average!r}).estimate{_times(factor)}",
        )


class ConfounderExplorer(Explorer):
    """The effect under a confounder of any strength."""

    def __init__(
        self, study: Study, cases: Sequence[sensitivity.Sensitivity], strength: tuple[float, float]
    ) -> None:
        self.cases = cases
        names = [(f"{case.fit.estimator}, {case.fit.data.name}", i) for i, case in enumerate(cases)]
        super().__init__(
            study,
            case=_menu("Fit", names),
            with_exposures=_slider("Tie to exposures", strength[0], 0, 5, 0.25),
            with_outcome=_slider("Tie to outcome", strength[1], 0, 5, 0.25),
        )

    def draw(self, **values: Any) -> Drawing:
        study, strength = self.study, (values["with_exposures"], values["with_outcome"])
        rows = sensitivity.labelled(self.cases[values["case"]].effects(strength))
        widest = "; ".join(
            f"{r['series']}, {quote(r, study.scale.factor)}" for _, r in rows[-2:].iterrows()
        )
        return Drawing(
            intervals(study, rows, "series"),
            f"{study.scale.title}: {widest}.",
            f'cases[{values["case"]}].effects({strength})[["lower", "upper"]]'
            + _times(study.scale.factor),
        )
