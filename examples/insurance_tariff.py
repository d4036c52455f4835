"""A monotone tariff: python examples/insurance_tariff.py [POLICIES.csv]

Claims per year are Poisson, with a factor for each area and age band. A tariff must be defensible,
so the factor may never rise with the driver's age, whatever the noise in the data says. A file
needs the columns numclaims, exposure, area and agecat. Without one, policies are simulated.
"""

import sys

import numpy as np
import pandas as pd

from dualgap import Client


def simulated_policies(count=20_000):
    random = np.random.default_rng(1)
    band, area = random.integers(1, 7, count), random.choice(["city", "town", "rural"], count)
    years = random.uniform(0.1, 1, count)
    rate = 0.15 * np.array([1.5, 1.2, 1.1, 1.1, 1, 1])[band - 1] * np.where(area == "city", 1.3, 1)
    columns = {"agecat": band, "area": area, "exposure": years}
    return pd.DataFrame(columns | {"numclaims": random.poisson(rate * years)})


result = Client().solve(
    sys.argv[1] if sys.argv[1:] else simulated_policies(),
    "numclaims",
    features=["agecat", "area"],
    categorical=["agecat"],
    exposure="exposure",
    loss="poisson",
    constraints=[{"type": "monotone", "on": ["agecat"], "direction": "decreasing"}],
)
print(f"{result.status}, within {result.gap:.1e} of the best fit")

# Only differences within a column mean anything, so each is shown against its first level.
logs = pd.Series(result.coefficients, result.features)
column_of = logs.index.str.partition("=").get_level_values(0)
firsts = logs.groupby(column_of).transform("first")
base = result.intercept + logs.groupby(column_of).first().sum()
print(f"base rate {np.exp(base):.4f} a year")
print(np.exp(logs - firsts).round(3).to_string())
