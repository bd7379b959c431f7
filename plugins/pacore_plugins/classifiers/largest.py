"""Labels from unmixed amounts."""

import attrs
import numpy as np

from pacore import Classifier, Estimates, InputError, Labels, suggest
from pacore_plugins.common.optics.unmixing import SHARE, SO2, TOTAL_HB


@attrs.frozen(kw_only=True)
class Largest(Classifier):
    """Names each row after its largest amount; none if no amount is above 0.

    Scores are each class's share of the amounts' sizes. `so2`, other fractions and `total_hb`
    take no part.
    """

    cheap = True

    #: Amounts to add up, as in `{ blood = ["Hb", "HbO2"] }`. Any other is a class of its own.
    classes: dict[str, tuple[str, ...]] = attrs.field(factory=dict, hash=False)

    def __attrs_post_init__(self) -> None:
        pooled = [name for names in self.classes.values() for name in names]
        if len(set(pooled)) < len(pooled) or not all(self.classes.values()):
            raise InputError("In classes, give each class an amount, and each amount one class.")

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, estimates: Estimates) -> Labels:
        pools = self._pools(estimates.names)
        # `[class, row]`, since NumPy is slow to reduce along a short last axis.
        totals = np.array(
            [sum(estimates.values[:, each] for each in pool) for pool in pools.values()]
        )
        sizes, largest = np.abs(totals).sum(axis=0), totals.max(axis=0)
        answered = np.isfinite(sizes) & (largest > 0)
        values = np.zeros(len(largest), np.uint16)
        for number, total in reversed(list(enumerate(totals, 1))):
            np.copyto(values, number, where=answered & (total == largest))
        scores = np.divide(totals, sizes, out=np.zeros(totals.shape, np.float32), where=answered)
        return Labels(
            values=values,
            classes=tuple(pools),
            scores=scores.T,
            rows=estimates.rows,
        )

    def _pools(self, names: tuple[str, ...]) -> dict[str, list[int]]:
        """The columns of each class."""
        owners = {name: label for label, members in self.classes.items() for name in members}
        if unknown := next((name for name in owners if name not in names), None):
            raise InputError(
                f"classes names {unknown!r}, which is no amount. {suggest(unknown, names)}"
            )
        pools: dict[str, list[int]] = {}
        for column, name in enumerate(names):
            if name not in (SO2, TOTAL_HB) and not name.endswith(SHARE):
                pools.setdefault(owners.get(name, name), []).append(column)
        if not pools:
            raise InputError(f"it needs amounts, and got only {names[0]}. Put `unmix` before it.")
        return pools
