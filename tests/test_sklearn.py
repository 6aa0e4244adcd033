import pytest
from sklearn.utils.estimator_checks import check_estimator

from .estimators import ESTIMATORS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert not [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"]
