"""Units of length and mass, in comoving Mpc/h and Msun/h."""

import math

from featstore.errors import UsageError

MPC_IN_CM = 3.085678e24  # Gadget's value
MSUN_IN_G = 1.989e33  # Gadget's value
GADGET_MASS = 1e10
LENGTHS = {"Mpc/h": 1.0, "kpc/h": 1e-3}


def length_unit(unit: str | float, hubble: float | None) -> float:
    """A comoving length such as "kpc/h" or "Mpc", or a number of Mpc/h, in Mpc/h."""
    return _value(unit, {"mpc": 1.0, "kpc": 1e-3}, hubble, "Mpc/h, kpc/h, Mpc, kpc or a number of Mpc/h")


def mass_unit(unit: str | float, hubble: float | None) -> float:
    """A mass such as "1e10Msun/h" or "Msun", or a number of Msun/h, in Msun/h."""
    names = {"msun": 1.0, "1e10msun": GADGET_MASS}
    return _value(unit, names, hubble, "Msun/h, 1e10Msun/h, Msun, 1e10Msun or a number of Msun/h")


def _value(unit: str | float, names: dict[str, float], hubble: float | None, choices: str) -> float:
    text = str(unit).lower().replace(" ", "")
    if (name := text.removesuffix("/h")) in names:
        if name != text:
            return names[name]
        if not hubble:
            raise UsageError(f"The unit {unit} needs h, which the snapshot does not give: pass --hubble.")
        return names[name] * hubble
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"Unknown unit {unit!r}: use {choices}.")
