import numpy as np
import pytest

import pacore
from pacore import Example, Features, InputError, Labels


def test_the_highest_score_names_a_row_and_a_nan_leaves_it_unanswered():
    labels = Labels.from_scores([[0, 1], [np.nan, 1], [-1, -np.inf]], ["fat", "blood"])
    assert labels.values.tolist() == [2, 0, 1]
    assert Labels.from_scores(np.empty((0, 2)), ["fat", "blood"]).values.size == 0
    with pytest.raises(InputError, match="one for each class"):
        Labels.from_scores(np.ones((3, 1)), ["fat", "blood"])


def test_gather_caps_each_class_and_keeps_each_row_with_its_truth_and_group():
    def example(patient, classes, numbers):
        values = [[patient, len(classes[n - 1]) if n else np.nan] for n in numbers]
        features = Features(values=values, names=["patient", "letters"])
        truth = Labels(values=numbers, classes=classes)
        return Example(inputs={"features": features}, truth=truth, group=f"P{patient}")

    examples = [
        example(0, ["fat", "muscle", "blood"], [1] * 50 + [0, 3]),
        example(1, ["blood", "fat"], [2] * 50 + [1]),
    ]
    rows = pacore.gather(examples, Labels, max_rows=20)
    assert (rows.classes, np.bincount(rows.truth).tolist()) == (("fat", "blood"), [20, 2])
    assert rows.values[:, 1].tolist() == [len(rows.classes[k]) for k in rows.truth]
    assert rows.values[:, 0].tolist() == rows.groups.tolist()
