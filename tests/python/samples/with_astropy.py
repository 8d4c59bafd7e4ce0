import astropy.units as u
import numpy as np
from astropy.constants import G, c, h, k_B


# aporia: input mass : kg in [1e29, 1e31] log
# aporia: input radius : km in [1e3, 1e6] log
# aporia: output result : km/s
@u.quantity_input
def escape(mass: u.kg, radius: u.m) -> u.m / u.s:
    return np.sqrt(2 * G * mass / radius)


# aporia: input wavelength : nm in [300, 900]
# aporia: input temperature : K in [1000, 9000]
def planck(wavelength: u.Quantity, temperature: u.Quantity):
    frequency = wavelength.to(u.Hz, equivalencies=u.spectral())
    return (2 * h * frequency**3 / c**2 / np.expm1(h * frequency / (k_B * temperature))).cgs.value


# aporia: input height : ft in [1, 100]
# aporia: input angle : deg in [-90, 90]
# aporia: output result : cm
def by_trial(height, angle):
    if angle < 0 or height > 20 * u.m:
        return height.to(u.km)
    return height * np.cos(angle) + 1 * u.m


# aporia: input x in [1, 2]
# aporia: output result : m
def made_inside(x):
    total = 0 * u.m
    for k in range(3):
        total += x**k * u.cm
    return np.clip(total, 4 * u.cm, 0.06 * u.m) + (x << u.mm)


# aporia: input v[3] : m/s in [-1, 1]
# aporia: output result : km/h
def of_arrays(v: u.Quantity):
    w = v.copy()
    w[w < 0] = 10 * u.cm / u.s
    return np.where(v > 0, v, -v / 2) + w.sum() + np.linalg.norm(v) + u.Quantity([v[2], v[1], 1 * u.km / u.h])


# aporia: input t : degC in [-50, 50]
# aporia: output result : K
def with_offsets(t: u.Quantity):
    return t.to(u.K, u.temperature())


# aporia: input height : m in [1, 2]
# aporia: output result : m
def in_a_long_loop(height: u.Quantity):
    speed = 0.0 * height / u.s
    for _ in range(50):
        speed = speed - 9.81 * u.m / u.s**2 * (1 * u.ms)
        height = height + speed * (1 * u.ms)
    return height


# aporia: input length : m in [1, 2]
def with_a_message(length: u.Quantity):
    return len([f"{length:.3f}"]) * length.to_value("m")


# aporia: input a : cm in [1, 2]
# aporia: input b : Mpc in [1, 2]
def dropped(a: u.Quantity, b: u.Quantity):
    return ((a / b) ** 2).value


# aporia: input speed : km/s in [1, 2]
# aporia: input distance : Mpc in [1, 2]
def rate(speed: u.Quantity, distance: u.Quantity):
    return (speed / distance).value + float(distance / (1 * u.pc))
