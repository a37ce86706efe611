"""Whatever a user calls something, a figure shows it or the check says why not."""

import pandas as pd
import seaborn as sns

from mobex.plots import theme
from mobex.plots.chart import Chart
from mobex.workbook.cli import main


def test_a_label_may_begin_with_an_underscore():
    chart = Chart(None, "", 3)
    drawn, by_seaborn = chart.panels(2)
    drawn.plot([0, 1], label="_pm25")
    drawn.plot([1, 0])
    rows = pd.DataFrame({"x": [0, 1] * 2, "y": range(4), "name": ["_bc", "_bc", "om", "om"]})
    sns.lineplot(rows, x="x", y="y", hue="name", ax=by_seaborn)
    shown = [
        [text.get_text().lstrip("\N{ZERO WIDTH SPACE}") for text in legend.get_texts()]
        for legend in (chart.legend(), drawn.legend(), by_seaborn.get_legend())
    ]
    assert shown == [["_pm25", "_bc", "om"], ["_pm25"], ["_bc", "om"]]
    assert theme.without_font("_µg/m³ Łódź\N{ZERO WIDTH SPACE}") == []


def test_the_check_names_the_missing_font(files, capsys, monkeypatch):
    monkeypatch.setattr(theme, "FONTS", ["DejaVu Sans"])
    files.settings["outcome"] = {"label": "死亡"}
    assert main(["check", str(files.write())]) == 0
    printed = capsys.readouterr().out
    assert "死, 亡" in printed
    assert "Noto Sans CJK" in printed
