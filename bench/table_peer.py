"""The table benchmark's job as an analyst would write it with pandas and scikit-learn.

python -m bench.table_peer FILE L2 ENGINE SOLVER LAYOUT TOLERANCE
"""

import json
import sys

import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder


def encode(path, engine="pyarrow", layout="sparse"):
    frame = pd.read_csv(path, engine=engine)
    y = frame.pop("outcome") == "yes"
    numbers = frame.select_dtypes("number")
    numbers, words = numbers.fillna(numbers.mean()), frame.drop(columns=numbers.columns)
    words = words.fillna("(missing)").astype("category")
    names = [f"{name}={level}" for name in words for level in words[name].cat.categories]
    if layout == "dense":
        X = pd.concat([numbers, pd.get_dummies(words)], axis=1).to_numpy(float)
    else:  # encoding the codes is several times faster than encoding the text
        coded = OneHotEncoder().fit_transform(words.apply(lambda column: column.cat.codes))
        X = sparse.hstack([sparse.csr_array(numbers.to_numpy(float)), coded], format="csr")
    return X, y.to_numpy(), [*numbers, *names]


def main(path, l2, engine, solver, layout, tolerance):
    X, y, names = encode(path, engine, layout)
    model = LogisticRegression(C=1 / (float(l2) * len(y)), solver=solver, tol=float(tolerance))
    model.fit(X, y)
    answer = {"coefficients": model.coef_[0].tolist(), "intercept": model.intercept_[0]}
    print(json.dumps(answer | {"features": names}))


if __name__ == "__main__":
    main(*sys.argv[1:])
