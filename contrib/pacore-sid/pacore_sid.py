"""A whole pacore plugin: one method, and a hook that shows in the report what it learned."""

from collections.abc import Iterable, Iterator
from typing import Self

import attrs
import numpy as np

import pacore
from pacore import Array, Classifier, Example, Features, Labels, between, fitted


@attrs.frozen(kw_only=True)
class Sid(Classifier):
    """Spectral information divergence: each pixel takes the class whose spectrum is most like it.

    Spectra are scaled to sum to 1, and compared as distributions: Σ (p − q)(ln p − ln q).

    Chang, IEEE Transactions on Information Theory 46(5), 2000.
    """

    #: The least share of a spectrum that one band counts for, since noise can take it below 0.
    floor: float = attrs.field(default=1e-4, validator=between(1e-12, 0.1))

    #: `[class, band]`
    spectra: Array | None = fitted()
    classes: tuple[str, ...] = fitted(default=())

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        rows = pacore.gather(examples, Labels)
        means = [rows.values[rows.truth == k].mean(axis=0) for k in range(len(rows.classes))]
        spectra = self._shares(np.array(means))
        if np.isnan(spectra).any():
            raise pacore.InputError("it needs positive spectra. Put `pixel-spectra` before it.")
        return attrs.evolve(self, spectra=spectra, classes=rows.classes)

    def __call__(self, features: Features) -> Labels:
        p, spectra = self._shares(features.values), pacore.require_fitted(self.spectra)
        log_p = np.log(p)
        divergence = np.column_stack([((p - q) * (log_p - np.log(q))).sum(axis=1) for q in spectra])
        return Labels.from_scores(-divergence, self.classes, features.rows)

    def _shares(self, spectra: Array) -> Array:
        """Each row over its sum; NaN for a row that is dark or blank."""
        totals = spectra.sum(axis=1, keepdims=True, dtype=float)
        return np.maximum(spectra / np.where(totals > 0, totals, np.nan), self.floor)


@pacore.hookimpl
def pacore_report_sections(result: "pacore.Result") -> Iterator["pacore.Section"]:
    method = next((each for each in result.methods if each.uses("sid") and each.predicted), None)
    if method is None:  # Hooks are called for every run, whatever its steps.
        return
    steps = result.fitted(method, method.cases[0]).steps
    sid = next(step.stage for step in steps if isinstance(step.stage, Sid))
    figure, (panel,) = pacore.plots.figure("The spectrum of each class")
    for name, spectrum in zip(sid.classes, pacore.require_fitted(sid.spectra), strict=True):
        panel.plot(spectrum, label=name)
    panel.set(xlabel="band", ylabel="share of the spectrum")
    panel.legend(frameon=False)
    yield pacore.Section(title="What sid learned", figures=[figure])
