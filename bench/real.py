"""Public data sets as workloads, read from a folder that the project does not ship."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from bench.workloads import Workload


def _libsvm(path, spec):
    X, y = load_svmlight_file(path)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return Workload(X, y, spec)


def _table(frame, target, spec):
    """Numbers standardised and text one-hot, as scikit-learn's users would prepare them."""
    codes = pd.factorize(frame.pop(target), sort=True)[0].astype(float)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    X = np.ascontiguousarray(pd.get_dummies(frame).to_numpy(float))
    return Workload(X, 2 * codes - 1 if codes.max() == 1 else codes, spec)


def _mnist(data):
    cells = pd.read_csv(data / "tables/mnist_5k.csv.gz", header=None).to_numpy(float)
    spec = {"loss": "multinomial", "penalty": {"l2": 1e-3}}
    return Workload(np.ascontiguousarray(cells[:, :-1] / 255), cells[:, -1].copy(), spec)


def _logistic(intercept=True, **penalty):
    return {"loss": "logistic", "penalty": penalty, "intercept": intercept}


REAL = {
    "a9a": lambda data: _libsvm(data / "libsvm/a9a", _logistic(l2=1e-4)),
    "a9a_l1": lambda data: _libsvm(data / "libsvm/a9a", _logistic(False, l1=1e-3)),
    "sms_tfidf": lambda data: _libsvm(data / "libsvm/sms_tfidf.svm", _logistic(l2=1e-5)),
    "adult": lambda data: _table(
        pd.read_csv(data / "tables/adult.csv"), "income", _logistic(l2=1e-4)
    ),
    "letter": lambda data: _table(
        pd.read_csv(data / "tables/letter.csv"),
        "letter",
        {"loss": "multinomial", "penalty": {"l2": 1e-4}},
    ),
    "mnist_5k": _mnist,
    "leukemia": lambda data: _table(
        pd.read_csv(data / "tables/leukemia_golub.csv"), "class", _logistic(False, l1=1e-2)
    ),
}
