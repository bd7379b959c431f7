"""The recipes that make pictures."""

import attrs
import numpy as np
import pytest

import pacore
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.plugins.beamformers import oracle

pytestmark = pytest.mark.filterwarnings("ignore:.*clipped")


@pytest.mark.parametrize("recipe", ["image", "oximetry"])
def test_a_point_between_columns_or_rows_is_under_2_db_dimmer(recipe):
    blank = oracle.noise(pacore.linear_array(128, 0.3), 700, shots=2, wavelengths_nm=[750, 850])
    offsets = [(0, 0), (0.5, 0), (0.125, 1), (0.375, 0.5)]
    points = [[(0.15 + 0.3 * x, 12 + oracle.SAMPLE_MM * z, 1)] for x, z in offsets]
    values = np.concatenate([oracle.with_points(blank, each).values for each in points])
    image = pacore.load(recipe)(attrs.evolve(blank, values=values))["envelope"]
    peaks = image.values[:, 0].max(axis=(1, 2))
    assert 20 * np.log10(peaks.max() / peaks.min()) < 2
    assert pacore.default_grid(blank).shape == (700, 128)


def test_the_picture_lies_over_the_scan_s_ultrasound(workdir):
    blank = oracle.noise(pacore.linear_array(16, 0.3), 200, shots=1)
    for name, angles_deg in (("scan", None), ("echoes", [0])):
        write_ipasc(f"{name}.hdf5", attrs.evolve(blank, transmit_angles_deg=angles_deg))
    result = pacore.run("image", "scan.hdf5", set={"data.ultrasound": "echoes.hdf5"})
    alone = pacore.load("image")(pacore.read("scan.hdf5"))["envelope"]
    np.testing.assert_array_equal(pacore.open_results().read("scan").values, alone.values)
    # The backdrop, the picture and the colour bar.
    assert (result.out / "figures" / "scan_envelope.svg").read_text().count("<image") == 3
