"""The sizes of simulation on offer."""

from dataclasses import dataclass

from featstore.errors import UsageError
from featstore.simulation.gravity import MODELS

FIDUCIAL_MODELS = ("lcdm", "f5", "symmB", "dgp56")
ALL_MODELS = FIDUCIAL_MODELS + tuple(model for model in MODELS if model not in FIDUCIAL_MODELS)
STUDY_REDSHIFTS = (0.0, 0.5, 1.0)
NODES_PER_PARTICLE = 2  # along each axis


@dataclass(frozen=True)
class Preset:
    """The resolution of a simulation, and what is run and imaged unless the user says otherwise."""

    name: str
    box: float  # Mpc/h
    particles: int  # to a side
    steps: int
    models: tuple[str, ...] = ALL_MODELS
    redshifts: tuple[float, ...] = STUDY_REDSHIFTS
    haloes: int = 200
    cube: float = 10.0  # Mpc/h
    pixels: int = 256

    def __post_init__(self) -> None:
        if not (self.box > 0 and self.particles >= 4 and self.particles % 2 == 0 and self.steps >= 3):
            raise UsageError(
                "A preset needs a positive box, an even number of particles from 4 up, and at least 3 steps."
            )

    @property
    def nodes(self) -> int:
        """To a side of the force mesh."""
        return NODES_PER_PARTICLE * self.particles


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("demo", 100.0, 128, 20, FIDUCIAL_MODELS, (0.0,), haloes=24, pixels=64),
        Preset("small", 125.0, 256, 30, haloes=100),
        Preset("paper", 250.0, 512, 30),
    )
}
