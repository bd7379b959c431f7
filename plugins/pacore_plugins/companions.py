"""The companion files that the built-in methods know."""

from pacore import Companion, hookimpl


@hookimpl
def pacore_companions() -> list[Companion]:
    return [
        Companion(name="white", sample_level=1),
        Companion(name="dark", sample_level=0),
        Companion(
            name="ultrasound",
            shares_bands=False,
            claims=("transmit_angles_deg", "transmit_delays_s"),
            assumes={"transmit_angles_deg": 0.0},
        ),
    ]
