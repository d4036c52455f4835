"""Data with independent answers."""

import numpy as np
import pandas as pd

ENDLESS = {"loss": "absolute", "solver": "subgradient", "tolerance": 1e-14}
ENDLESS |= {"max_iterations": 10**12, "time_limit": 60}


def regression(rows=60, columns=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X @ random.normal(size=columns) + 2 + random.normal(size=rows)


def houses(rows=80):
    random = np.random.default_rng(1)
    area, rooms = random.uniform(30, 150, rows).round(1), random.integers(1, 5, rows)
    town = random.choice(["Ayr", "Bath", "Crewe"], rows)
    price = 2 * area + 5 * rooms + 30 * (town == "Bath") + random.normal(0, 5, rows)
    return pd.DataFrame({"area": area, "rooms": rooms, "town": town, "price": price.round(2)})


def fitted_prices(frame):
    """Least squares of the price on the other columns."""
    X = pd.get_dummies(frame.drop(columns="price")).to_numpy(float)
    return X @ np.linalg.lstsq(X, frame["price"])[0]
