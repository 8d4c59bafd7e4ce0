import metpy.calc
from metpy.units import check_units, units


# aporia: input pressure : hPa in [500, 1050]
# aporia: input temperature : degC in [-30, 40]
# aporia: output result : K
@check_units("[pressure]", "[temperature]")
def potential(pressure, temperature):
    return metpy.calc.potential_temperature(pressure, temperature)


# aporia: input t in [-30, 40]
# aporia: output result : g/kg
def saturation(t):
    return metpy.calc.saturation_mixing_ratio(850 * units.hPa, units.Quantity(t, "degC"))
