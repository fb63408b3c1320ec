"""Forecasting four weeks of daily sales in several shops, with a range for each day.

    python examples/forecasting.py [picture.png]

The sales are simulated: a weekly and a yearly cycle, steady growth that is fastest at the Mall, and
promotions that work best at weekends.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import loclin

SIZES = {"Harbour": 120, "Station": 80, "Mall": 200, "Old town": 45}
rng = np.random.default_rng(0)
days = pd.date_range("2028-01-01", "2030-06-30")
rows = pd.MultiIndex.from_product([days, SIZES], names=["day", "shop"]).to_frame(index=False)
rows["promotion"] = rng.random(len(rows)) < 0.15
is_weekend = rows.day.dt.day_of_week >= 5
mean = rows.shop.map(SIZES) * (1 + 0.2 * np.cos(2 * np.pi * (rows.day.dt.month - 7) / 12))
mean *= np.where(is_weekend, np.where(rows.shop == "Station", 0.6, 1.4), 1)
mean *= 1 + rows.promotion * (0.2 + 0.3 * is_weekend)
years = (rows.day - days[0]).dt.days / 365
mean *= np.where(rows.shop == "Mall", 1.25, 1.1) ** years
sold = pd.Series(rng.poisson(mean * rng.gamma(100, 0.01, len(rows))), name="sold")
is_past = rows.day <= days[-29]
future, actual = rows[~is_past], sold[~is_past]

# The date gives its weekday and month by itself. The fit decides whether a trend goes on.
model = loclin.LocallyLinearRegressor(loss="poisson")
model.fit(rows[is_past], sold[is_past])
forecast = model.predict(future)
lower, upper = model.predict_interval(future, coverage=0.9).T

last_week = np.tile(sold[is_past][-7 * len(SIZES) :], 4)
error, naive_error = (np.abs(each - actual).mean() for each in (forecast, last_week))
covered = np.mean((lower <= actual) & (actual <= upper))
print(model.notes_[-1])
print(f"Mean error: {error:.1f} a day, against {naive_error:.1f} for repeating the last week")
print(f"The 90% ranges hold {covered:.0%} of the days")

figure, ax = plt.subplots(figsize=(8, 4), layout="constrained")
shown, is_mall = (rows.shop == "Mall") & (rows.day > days[-57]), future.shop == "Mall"
ax.plot(rows.day[shown], sold[shown], ".", color="0.3", label="sold")
ax.plot(future.day[is_mall], forecast[is_mall], label="forecast")
ax.fill_between(future.day[is_mall], lower[is_mall], upper[is_mall], alpha=0.2, label="90% range")
ax.set(title="Sales at the Mall", ylabel="items a day", ylim=0)
ax.legend(loc="lower left", ncols=3)
figure.autofmt_xdate()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "forecast.png")
