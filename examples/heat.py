"""The mean temperature difference across a heat exchanger."""

import math


# aporia: input hot : K in [20, 80]
# aporia: input cold : K in [10, 60]
# aporia: require result > 0
def log_mean(hot, cold):
    if hot == cold:
        return hot
    return (hot - cold) / math.log(hot / cold)
