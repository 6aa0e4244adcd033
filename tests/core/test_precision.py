import os
import subprocess
import sys

from ..seeds import seed_of

PROGRAM = f"""
import numpy as np, ppl_models as ppl
X = np.random.default_rng({seed_of()}).normal(size=(60, 2))
y = X[:, 0] * (1 + X[:, 1])
print(ppl.NeuralRegressor(covariates=[1]).fit(X, y).score(X, y))
"""


def test_a_user_may_set_pytensor_to_single_precision():
    environment = os.environ | {"PYTENSOR_FLAGS": "floatX=float32"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) > 0.99
