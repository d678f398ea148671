"""Random raw tables, and pandas' encoding of them."""

import numpy as np
import pandas as pd


def generate_raw_table(seed, rows=60):
    """Numbers, booleans and categories, with and without missing values, and a label that depends on them."""
    random = np.random.default_rng(seed)

    def insert_missing_values(values):
        return pd.Series(values).where(random.random(rows) > 0.2)

    frame = pd.DataFrame(
        {
            "age": insert_missing_values(random.normal(40, 10, rows).round(1)),
            "plan": random.choice(["basic", "plus", "très, bon"], rows),
            "visits": random.poisson(3, rows),
            "region": insert_missing_values(random.choice(["north", "south", "rare"], rows, p=[0.5, 0.47, 0.03])),
            "member": random.random(rows) < 0.5,
            "year": insert_missing_values(random.integers(1990, 2020, rows)),
        }
    )
    points = encode_with_pandas(frame, 0).to_numpy()
    scores = (points / (points.std(axis=0) + 1e-9)) @ random.normal(size=points.shape[1])
    scores += random.choice([0, 1, 3]) * random.normal(size=rows)
    return frame.assign(label=np.where(scores > np.median(scores), "yes", "no"))


def encode_with_pandas(frame, fill):
    columns = {}
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = column.astype(float).fillna(fill)
            if column.isna().any():
                columns[f"{name}=missing"] = column.isna()
        else:
            columns.update(pd.get_dummies(column.fillna("missing"), prefix=name, prefix_sep="=").items())
    return pd.DataFrame(columns).astype(float)
