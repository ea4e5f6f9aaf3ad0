"""Writes four weeks of simulated card payments, scored by two fraud models, for the tutorial."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

N_PAYMENTS, N_CUSTOMERS, N_DAYS = 200_000, 40_000, 28


def simulate():
    """The challenger is slightly better, except for young accounts in the app."""
    random = np.random.default_rng(0)
    customer = random.integers(0, N_CUSTOMERS, N_PAYMENTS)
    country = random.choice(["DE", "FR", "GB", "US"], N_CUSTOMERS, p=[0.3, 0.2, 0.2, 0.3])[customer]
    account_age = random.integers(0, 200, N_CUSTOMERS)[customer]
    channel = random.choice(["app", "shop", "web"], N_PAYMENTS)
    risk = random.normal(0, 1, N_CUSTOMERS)[customer] + random.normal(-4.5, 1.5, N_PAYMENTS)
    is_broken = (channel == "app") & (account_age < 30)
    seen = np.where(is_broken, random.permutation(risk), risk)
    return pa.table(
        {
            "day": np.datetime64("2026-03-02") + random.integers(0, N_DAYS, N_PAYMENTS),
            "customer": customer,
            "country": country,
            "channel": channel,
            "account_age": account_age,
            "amount": random.lognormal(3.5, 1, N_PAYMENTS).round(2),
            "fraud": (random.random(N_PAYMENTS) < expit(risk)).astype(np.int8),
            "champion": expit(risk + random.normal(0, 0.6, N_PAYMENTS)),
            "challenger": expit(seen + random.normal(0, 0.5, N_PAYMENTS)),
        }
    )


def write(folder=Path("build", "demo", "payments")):
    """Give each day a folder, such as ``day=2026-03-02``."""
    shutil.rmtree(folder, ignore_errors=True)
    table = simulate()
    days = table["day"].to_numpy()
    for day in np.unique(days):
        (own := Path(folder, f"day={day}")).mkdir(parents=True)
        pq.write_table(table.filter(days == day).drop_columns("day"), own / "part-0.parquet")
    print(f"\n== Wrote {N_PAYMENTS:,} simulated payments to {folder}, for docs/tutorial.md")


if __name__ == "__main__":
    write()
