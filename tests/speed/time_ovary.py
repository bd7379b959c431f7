"""The ovarian features and decision for one pair."""

import attrs
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import pacore
from pacore import Example, Grid, Labels
from tests.plugins.common.ovary import oracle
from tests.speed.harness import Timing, best_of


def _one_pair():
    grid = Grid.regular((512, 512), oracle.PIXEL_MM)
    cases = pacore.create("ovaries", patients=10, images=1, pixels=512, malignant_share=0.5)()
    *pairs, new = (
        {
            "image": attrs.evolve(case.data(), grid=grid),
            "ultrasound": attrs.evolve(case.companions["ultrasound"](), grid=grid),
        }
        for case in cases
    )
    names = [case.label for case in cases[:-1]]
    truths = [Labels(values=[1], classes=[name]) for name in names]

    def fitted(name, inputs):
        examples = [Example(inputs=x, truth=y) for x, y in zip(inputs, truths, strict=True)]
        return pacore.create(name).fit(examples)

    window, ovarian = pacore.create("radon-window"), fitted("ovarian", pairs)
    tables = [ovarian(**pair) for pair in pairs]
    svm = fitted("svm", [{"features": table} for table in tables])

    def ours():
        features = ovarian(**new, mask=window(new["image"]))
        labels = svm(features)
        return features.values[0], labels.classes[labels.values[0] - 1]

    malignant = [
        p["image"].values[0, 0] for p, n in zip(pairs, names, strict=True) if n == "malignant"
    ]
    composites = oracle.filters(malignant)
    machine = SVC(kernel="poly", coef0=1, C=1 / 8, class_weight="balanced")
    machine = make_pipeline(StandardScaler(), machine).fit([t.values[0] for t in tables], names)

    def plain():
        features = oracle.features(*(image.values[0, 0] for image in new.values()), composites)
        return features, machine.predict([features])[0]

    np.testing.assert_allclose(ours()[0], plain()[0], rtol=0.01)
    assert ours()[1] == plain()[1]
    return Timing(
        "Ovarian window, features and decision, 512 × 512 pair",
        best_of(ours, 30),
        "plain scikit-image",
        best_of(plain),
        target="5×, and 15 frames a second",
    )


def measure():
    yield _one_pair()
