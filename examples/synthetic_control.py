"""A synthetic control: python examples/synthetic_control.py [PANEL.csv TREATED FIRST_TREATED_TIME]

Find the mix of untreated units that tracked the treated one best before the treatment, and read
the effect off their difference afterwards. A panel has a row per time, the time in its first
column, and a column per unit. Without one, the panel is simulated with an effect of -10.
"""

import sys

import numpy as np
import pandas as pd

from dualgap import Client


def simulated_panel():
    random = np.random.default_rng(0)
    walks = 100 + random.normal(size=(40, 12)).cumsum(axis=0) * 3
    panel = pd.DataFrame(walks, columns=[f"unit {number}" for number in range(12)])
    mix = 0.6 * panel["unit 1"] + 0.4 * panel["unit 7"] + random.normal(size=40) / 10
    return panel.assign(treated=mix - 10 * (panel.index >= 30))


if sys.argv[1:]:
    panel, treated, first = pd.read_csv(sys.argv[1], index_col=0), sys.argv[2], float(sys.argv[3])
else:
    panel, treated, first = simulated_panel(), "treated", 30

client, before, after = Client(), panel[panel.index < first], panel[panel.index >= first]
result = client.solve(before, treated, loss="squared", intercept=False, constraints=["simplex"])
print(f"{result.status}, within {result.gap:.1e} of the best fit")
for unit, weight in zip(result.features, result.coefficients, strict=True):
    if weight:
        print(f"{unit:15} {weight:.3f}")
effect = after[treated] - client.predict(result, after).predictions
print(f"The mean effect is {effect.mean():.1f}.")
