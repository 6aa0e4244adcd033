import numpy as np
import pandas as pd
import pytest
from scipy import special

import ppl_models as ppl

from ..seeds import generator

NAMES = np.array(["ant", "bee", "cat"])


def sample(rows, classes, seed, shift=0.0):
    rng = generator(seed)
    x = rng.normal(shift, 1, (rows, 3))
    logits = np.column_stack([0 * x[:, 0], 1.5 * x[:, 0], x[:, 1] ** 2 - 1])[:, :classes]
    return x, NAMES[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)], special.softmax(logits, axis=1)


@pytest.mark.statistical
@pytest.mark.parametrize("classes", [2, 3])
def test_its_probabilities_are_near_the_truth(classes):
    (x, y, _), (new, _, truth) = sample(500, classes, 0), sample(1000, classes, 1, shift=0.5)
    model = ppl.ShiftClassifier().fit(x, y, new)
    # With three classes, 0.046 ± 0.011. The class shares alone have 0.3.
    assert special.rel_entr(truth, model.predict_proba(new)).sum(axis=1).mean() < 0.03 * classes
    np.testing.assert_allclose(
        model.held_out_.mean(axis=0), (y[:, None] == model.classes_).mean(axis=0), atol=0.02
    )


@pytest.mark.statistical
def test_it_is_sure_of_separable_classes():
    x, new = sample(300, 2, 0)[0], sample(500, 2, 1)[0]
    model = ppl.ShiftClassifier().fit(x, x[:, 0] > 0)
    assert np.quantile(model.predict_proba(new[new[:, 0] > 0.3])[:, 1], 0.1) > 0.9


@pytest.mark.statistical
def test_a_few_labels_reveal_that_a_class_has_grown(tmp_path):
    (x, y, _), target = sample(300, 2, 0), sample(300, 2, 1)[0]
    labels = pd.Series(np.where(np.arange(300) % 10, "bee", "ant")).where(np.arange(300) < 40)
    model = ppl.ShiftClassifier().fit(x, y, target, y_target=labels)
    assert model.predict_proba(target)[:, 1].mean() > 0.7
    ppl.save(model, tmp_path / "model.ppl")
    loaded = ppl.load(tmp_path / "model.ppl")
    np.testing.assert_allclose(loaded.predict_proba(target), model.predict_proba(target))
    np.testing.assert_array_equal(ppl.suggest_labels(loaded, target, 5), ppl.suggest_labels(model, target, 5))
    with pytest.raises(ValueError, match="classes that y does not: 'cow'"):
        model.fit(x, y, target, y_target=labels.replace("ant", "cow"))
