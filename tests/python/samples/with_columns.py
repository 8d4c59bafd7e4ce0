import numpy as np
import pandas as pd
import xarray as xr


# aporia: input t in [-20, 40]
# aporia: input wind in [-1, 30]
def by_trial(t, wind):
    chill = 13.12 + 0.6215 * t - 11.37 * wind**0.16
    return chill.where(t < 10, t).fillna(0).clip(lower=-30)


# aporia: input x in [-2, 2]
def by_masks(x: pd.Series):
    out = pd.Series(0.0, index=x.index)
    out[x > 0] = np.log(x[x > 0])
    out.loc[x < -1] = 7
    out += x.abs().apply(lambda each: each / 2 if each > 1 else each)
    return out


# aporia: input table.t in [-20, 40]
# aporia: input table.humidity in [0, 100]
def of_a_table(table: pd.DataFrame):
    table["vapour"] = 6.1 * np.exp(17.6 * table.t / (243 + table["t"])) * table.humidity / 100
    table.loc[table.t < 0, "vapour"] = table.vapour * 0.9
    return table.assign(dry=lambda own: np.where(own.vapour.between(0, 5), 1.0, 0.0))


# aporia: input x[3] in [-1, 1]
def reduced(x: pd.Series):
    roots = np.sqrt(x)
    return roots.sum(), roots.mean(), np.max(roots), roots.min(), x.iloc[-1], x[0], roots.std(), roots.var(ddof=0)


# aporia: input x in [-2, 2]
def either(x):
    out = np.asarray(np.sqrt(x))
    return pd.Series(out, index=x.index).mask(pd.isna(out), -1.0)


# aporia: input t[2] in [-20, 40]
def data_array(t: xr.DataArray):
    out = xr.where(t > 0, np.sqrt(t), xr.zeros_like(t)).clip(max=5) - t.mean() * t.where(t < 30, 1.0)
    out.attrs["units"] = "K"
    return out


# aporia: input data.u in [-1, 1]
# aporia: input data.v in [-1, 1]
def dataset(data: xr.Dataset):
    return data.assign(speed=np.hypot(data.u, data["v"]))
