"""The physical units of the variables in the Feynman formulas, by their names."""

import pint
import sympy

NAMES = {
    "1": "alpha beta chi delta g_ gamma k_f mu n n_0 sigma theta theta1 theta2 Z_1 Z_2",
    "m": "d d1 d2 lambd r r1 r2 x x1 x2 x3 y y1 y2 y3 z z1 z2",
    "m^2": "A",
    "m^3": "V V1 V2",
    "1/m": "k",
    "1/m^3": "n_rho",
    "s": "t",
    "1/s": "H_G omega omega_0",
    "m/s": "c u v w",
    "m/s^2": "a g",
    "kg": "m m1 m2 m_0",
    "kg/m^3": "rho",
    "kg*m/s": "p",
    "s/kg": "mob mu_drift",
    "N": "F Nn",
    "N/m": "k_spring",
    "N*m^2/kg^2": "G",
    "Pa": "pr Y",
    "J": "E_n U",
    "J*m": "k_G",
    "J*s": "h hbar Jz L",
    "J/K": "kb",
    "W": "Pwr",
    "W/m^2": "I1 I2 Int_0",
    "W/m/K": "kappa",
    "K": "T T1 T2",
    "A": "I I_0",
    "A/m": "M",
    "A*m^2": "mom",
    "C": "q q1 q2",
    "C*m": "p_d",
    "C/m^2": "sigma_den",
    "C/m^3": "rho_c_0",
    "F": "C",
    "F/m": "epsilon",
    "V": "Volt",
    "V/m": "Ef",
    "V*s/m": "A_vec",
    "T": "B Bx By Bz H",
}
UNITS = {name: unit for unit, names in NAMES.items() for name in names.split()}


def units_of(formula, symbols):
    """Return the units of a formula's variables and of "target". Pint raises an error if they do not agree."""
    registry, units = pint.get_application_registry(), {symbol.name: UNITS[symbol.name] for symbol in symbols}
    arguments = [registry.Quantity(1.1 + place / 7, unit).to_base_units() for place, unit in enumerate(units.values())]
    value = registry.Quantity(sympy.lambdify(symbols, formula, "numpy", dummify=True)(*arguments))
    return units | {"target": value.units}
