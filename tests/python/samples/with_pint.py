import math

import numpy as np
import pint

ureg = pint.UnitRegistry()
GRAVITY = 9.81 * ureg("m/s^2")


# aporia: input height : ft in [1, 100]
# aporia: output result : km/h
def by_trial(height):
    return np.sqrt(2 * GRAVITY * height.to("m"))


# aporia: input a : km in [1, 2]
# aporia: input b : m in [-3000, 3000]
# aporia: output result : mm
def mixed(a: pint.Quantity, b: pint.Quantity):
    if a > b:
        return a + b
    return abs(b - a) * 2


# aporia: input t : degC in [-50, 50]
# aporia: output result : degF
def with_offsets(t: pint.Quantity):
    return t.to("K") + ureg.Quantity(5, "delta_degC")


# aporia: input length : cm in [1, 200]
# aporia: input n in [1, 2]
# aporia: output result : ms
@ureg.wraps("s", ("m", None))
def wrapped(length, n):
    return 2 * math.pi * math.sqrt(length / 9.81) * n


# aporia: input length : cm in [1, 200]
# aporia: input angle : deg in [0, 90]
@ureg.check("[length]", "[]")
def checked(length, angle):
    return (length * np.sin(angle)).m_as("m")


# aporia: input x in [1, 2]
# aporia: output result : m
def made_inside(x):
    total = 0 * ureg.m
    for k in range(3):
        total += x**k * ureg.cm
    return np.maximum(total, 5 * ureg.cm)


# aporia: input v[3] : m/s in [-1, 1]
# aporia: output result : km/h
def of_arrays(v: pint.Quantity):
    return np.where(v > 0, v, -v / 2) + np.sum(v) + v[0]


# aporia: input h : m in [1, 2]
# aporia: output result : m
def in_a_long_loop(h: pint.Quantity):
    speed = 0.0 * ureg("m/s")
    for _ in range(50):
        speed = speed - GRAVITY * (1 * ureg.ms)
        h = h + speed * (1 * ureg.ms)
    return h


# aporia: input a : km in [1, 2]
# aporia: input b : m in [1, 2]
def dropped(a: pint.Quantity, b: pint.Quantity):
    return (a / b).magnitude


# aporia: input a : g in [1, 2]
# aporia: input b : kg in [1, 2]
def named(a: pint.Quantity, b: pint.Quantity):
    return (a / b).to("g/kg").magnitude
