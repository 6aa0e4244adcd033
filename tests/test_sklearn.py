import pytest
from sklearn.utils.estimator_checks import check_estimator

from .estimators import ESTIMATORS

EXPECTED = {"check_sample_weight_equivalence_on_dense_data": "A sampling weight of 2 is not a second row."}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None, expected_failed_checks=EXPECTED)
    assert not [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"]
