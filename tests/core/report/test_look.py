"""What a reviewer looks for in a figure."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.offsetbox import AnchoredOffsetbox

import pacore
from pacore.output import pictures

GRID = pacore.Grid.regular((20, 30), 0.5)


def spot():
    values = np.full((1, 1, 20, 30), 1e-3)
    values[..., 5:9, 10:14] = 1
    return pacore.Image(values=values, grid=GRID, kind="envelope")


def colour_at(figure, x_mm, z_mm):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    column, row = figure.axes[0].transData.transform((x_mm, z_mm)).astype(int)
    return np.asarray(canvas.buffer_rgba())[::-1][row, column, :3] / 255


def test_saturation_runs_from_blue_to_red_and_is_as_bright_as_its_signal():
    so2, signal = np.zeros((2, 20, 30))
    so2[:, 15:], signal[:10], signal[10:] = 1, 1, 0.1
    figure = pacore.Estimates(
        values=np.column_stack([so2.reshape(-1), signal.reshape(-1)]),
        names=["so2", "total_hb"],
        rows=pacore.Rows(frames=1, shape=GRID.shape, grid=GRID),
        colour_map="blue-red",
        brightness="total_hb",
    ).plot()
    venous, arterial, weak = (colour_at(figure, *mm) for mm in ((2, 2), (10, 2), (9, 6)))
    assert (venous.argmax(), arterial.argmax()) == (2, 0)
    np.testing.assert_allclose(weak, arterial * (0.15 + 0.1 * 0.85), atol=0.02)


def test_the_scale_bar_is_as_long_as_it_says():
    (bar,) = spot().plot().axes[0].findobj(AnchoredOffsetbox)
    assert (bar.txt_label.get_text(), bar.size_bar.get_children()[0].get_width()) == ("2 mm", 2)


def test_an_image_lies_over_the_ultrasound_with_its_regions(workdir):
    echo = pacore.Image(values=np.full((1, 1, 10, 15), 0.5), grid=pacore.Grid.regular((10, 15), 1))
    echo.values[..., 0, 0], echo.values[..., 0, 1] = 0, 1
    box = pacore.Rectangle(label="<tumour> $1 or $2", x0_mm=4, x1_mm=8, z0_mm=2, z1_mm=5)
    case = pacore.Case(id="a", data=spot(), companions={"ultrasound": echo, "regions": (box,)})
    report = {"backdrop": ["ultrasound"], "colour_map": "Greens_r", "range": [-30, 10]}
    result = pacore.run({"step": [{"use": "average"}], "report": report}, case)
    (method,) = result.methods
    (figure,) = pictures.case_figures(result.outputs(method, method.cases[0]))
    np.testing.assert_allclose(colour_at(figure, 11, 6), 0.5, atol=0.02)
    assert colour_at(figure, 5.8, 3.3).argmax() == 1
    assert figure.axes[0].images[-1].get_clim() == (-30, 10)
    x_mm, z_mm = figure.axes[0].lines[-1].get_data()
    assert (x_mm.min(), x_mm.max(), z_mm.min(), z_mm.max()) == (3.75, 8.25, 1.75, 5.25)
    texts = re.findall(">([^<]+)</text>", Path("results/figures/a_average.svg").read_text())
    assert {"&lt;tumour&gt; $1 or $2", "x (mm)", "2 mm"} <= set(texts)
    assert not result.notes


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"colour_map": "virdis"}, "Did you mean 'viridis'"),
        ({"range": {"so2": [1, 0]}}, "lower end first"),
        ({"backdrop": ["ultrasond"]}, "Did you mean 'ultrasound'"),
    ],
)
def test_a_misspelt_look_is_refused_before_the_work(report, message):
    with pytest.raises(pacore.InputError, match=message):
        pacore.load({"step": [{"use": "average"}], "report": report})
