"""Check the simulator against linear theory, an emulator of f(R) simulations and a mass function.

    python benchmarks/validate_simulator.py [DIR ...]

Each DIR is a `simulate` folder with lcdm, f5 and f6 at z = 0 and 1; without one, the demo preset is run.
Prints Markdown tables, draws docs/figures/simulator-validation.png, and exits with 1 if a check fails.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import polars as pl
from colossus.cosmology import cosmology as colossus
from colossus.lss.mass_function import massFunction
from matplotlib.figure import Figure

from featstore.simulation import layout
from featstore.simulation.cosmology import colossus_cosmology
from featstore.simulation.diagnostics import linear_boost, linear_sigma_8, power_spectrum, simulated_boost
from featstore.simulation.presets import NODES_PER_PARTICLE, Preset
from featstore.simulation.simulate import simulate

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "simulator-validation.png"

# Merten, Llorens & Winther 2017, who give two decimals
PAPER_SIGMA_8 = {
    "lcdm": 0.8,
    "f5": 0.85,
    "f6": 0.82,
    "symmA": 0.82,
    "symmB": 0.85,
    "dgp05": 0.89,
    "dgp12": 0.85,
    "dgp56": 0.82,
}
SIGMA_8_TOLERANCE, GROWTH_TOLERANCE = 0.01, 0.005
GROWTH_BOX = Preset("growth", box=100.0, particles=32, steps=20)

# P / P_ΛCDM from the emulator e-MANTIS 1.3.0, by model and redshift
WAVENUMBERS = np.array([0.1, 0.2, 0.5, 1, 2, 5])
EMULATOR = {
    ("f5", 0): [1.045, 1.091, 1.156, 1.198, 1.216, 1.247],
    ("f5", 1): [1.013, 1.032, 1.069, 1.096, 1.125, 1.203],
    ("f6", 0): [1.004, 1.011, 1.021, 1.027, 1.037, 1.057],
    ("f6", 1): [1.001, 1.004, 1.010, 1.014, 1.016, 1.019],
}
RATIO_TOLERANCE = {"f5": [0.02, 0.02, 0.09, 0.09, 0.09, np.inf], "f6": [0.02] * 5 + [np.inf]}

LOG_MASSES = np.array([13, 13.5, 14])
CHECKED_MASS = 1  # of those, at z = 0
COUNT_RANGE = {"demo": (0.5, 0.9), "small": (0.7, 1.1), "paper": (0.7, 1.1)}  # over Tinker et al. 2008


@dataclass
class Measurements:
    """What is measured of one folder, by model and redshift."""

    settings: layout.Settings
    ratios: dict[tuple[str, float], np.ndarray]
    masses: dict[tuple[str, float], np.ndarray]

    def abundance(self, model, redshift, log_masses):
        """Haloes per (Mpc/h)³ above each mass."""
        return (self.masses[model, redshift][:, None] > 10**log_masses).sum(axis=0) / self.settings.box**3


def measure(folder):
    settings = layout.settings(folder)
    outputs = {(output.model, output.redshift): output for output in layout.runs(folder)}
    if not {*EMULATOR, ("lcdm", 0), ("lcdm", 1)} <= set(outputs):
        sys.exit(f"First run: featstore simulate {folder} --models lcdm,f5,f6 --redshifts 0,1")
    power = {}
    for (model, z), output in outputs.items():
        if z == 0 or (z == 1 and model in ("lcdm", "f5", "f6")):
            with h5py.File(output.snapshot) as file:
                positions = file["PartType1/Coordinates"][:]
            nodes = NODES_PER_PARTICLE * settings.particles
            power[model, z] = power_spectrum(positions, settings.box, nodes, WAVENUMBERS)
    ratios = {(model, z): power[model, z] / power["lcdm", z] for model, z in power if model != "lcdm"}
    masses = {
        key: pl.read_csv(output.catalogue, glob=False)["mass"].to_numpy() for key, output in outputs.items()
    }
    return Measurements(settings, ratios, masses)


def tinker(redshift, log_masses):
    """The expected haloes per (Mpc/h)³ above each virial mass."""
    colossus.setCurrent(colossus_cosmology())
    grids = np.geomspace(10**log_masses, 1e16, 200).T
    counts = (massFunction(grid, redshift, mdef="vir", model="tinker08", q_out="dndlnM") for grid in grids)
    return np.array([np.trapezoid(count, np.log(grid)) for count, grid in zip(counts, grids, strict=True)])


def growth_rows(boosts):
    for model, (linear, simulated) in boosts.items():
        sigma_8, paper = linear_sigma_8(model), PAPER_SIGMA_8[model]
        passed = abs(simulated - linear) <= GROWTH_TOLERANCE and abs(sigma_8 - paper) <= SIGMA_8_TOLERANCE
        yield [model, f"{linear:.4f}", f"{simulated:.4f}", f"{sigma_8:.3f}", f"{paper:.2f}"], passed


def ratio_rows(folders):
    for (model, z), expected in EMULATOR.items():
        yield [f"{model}, z = {z}", "e-MANTIS", *(f"{ratio:.3f}" for ratio in expected)], None
        for found in folders:
            ratios = found.ratios[model, z]
            passed = bool(np.all(abs(ratios - expected) <= RATIO_TOLERANCE[model]))
            yield ["", found.settings.preset, *(f"{ratio:.3f}" for ratio in ratios)], passed


def count_rows(folders):
    for found in folders:
        preset = found.settings.preset
        for z in (z for model, z in found.masses if model == "lcdm" and ("f5", z) in found.masses):
            abundance = found.abundance("lcdm", z, LOG_MASSES)
            shares, counts = abundance / tinker(z, LOG_MASSES), abundance * found.settings.box**3
            low, high = COUNT_RANGE[preset]
            cells = [f"{share:.2f} ({count:.0f})" for share, count in zip(shares, counts, strict=True)]
            cells.append(
                f"{found.abundance('f5', z, LOG_MASSES)[CHECKED_MASS] / abundance[CHECKED_MASS]:.2f}"
            )
            yield [preset, f"{z:g}", *cells], bool(low <= shares[CHECKED_MASS] <= high) if z == 0 else None


def print_table(header, rows):
    """Print rows with their verdicts, and return whether none failed."""
    rows = list(rows)
    verdicts = {True: "pass", False: "FAIL", None: ""}
    lines = [[*header, "check"], ["---"] * (len(header) + 1), *([*row, verdicts[ok]] for row, ok in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")
    return all(ok is not False for _, ok in rows)


def draw_growth(axes, boosts):
    k = np.geomspace(0.02, 2, 60)
    for model, (_, simulated) in boosts.items():
        (line,) = axes.semilogx(k, linear_boost(model, k), label=model)
        axes.plot(2 * np.pi / GROWTH_BOX.box, simulated, "o", color=line.get_color(), markersize=4)
    axes.set(title="Growth: linear theory (lines), simulated (dots)", xlabel="k [h/Mpc]")
    axes.set_ylabel("amplitude over ΛCDM's, z = 0")
    axes.legend(ncols=2, fontsize="small")


def draw_other_ratios(axes, found, models):
    for (model, z), ratios in found.ratios.items():
        if z == 0 and model in models:
            axes.semilogx(
                WAVENUMBERS, ratios, "o-", color=f"C{models.index(model)}", label=model, markersize=4
            )
    axes.set(title=f"Power by model: {found.settings.preset}, z = 0", xlabel="k [h/Mpc]")
    axes.set_ylabel("power over ΛCDM's")
    axes.set_ylim(top=axes.get_ylim()[1] + 0.06)  # room for the legend
    axes.legend(ncols=4, fontsize="small", loc="upper center")


def draw_ratios(axes, folders):
    for index, ((model, z), expected) in enumerate(EMULATOR.items()):
        axes.semilogx(WAVENUMBERS, expected, color=f"C{index}", label=f"{model}, z = {z}")
        for found, marker in zip(folders, "os^", strict=False):
            axes.plot(WAVENUMBERS, found.ratios[model, z], marker, color=f"C{index}", fillstyle="none")
    axes.set(title="f(R) power: e-MANTIS (lines), simulated", xlabel="k [h/Mpc]", ylabel="power over ΛCDM's")
    draw_legend(axes, folders)


def draw_counts(axes, folders):
    log_masses = np.arange(13, 14.7, 0.2)
    for index, z in enumerate((0, 1)):
        axes.loglog(10**log_masses, tinker(z, log_masses), color=f"C{index}", label=f"z = {z}")
        for found, marker in zip(folders, "os^", strict=False):
            abundance = np.ma.masked_equal(found.abundance("lcdm", z, log_masses), 0)
            axes.plot(10**log_masses, abundance, marker, color=f"C{index}", fillstyle="none")
    axes.set(title="ΛCDM haloes: Tinker et al. 2008 (lines), simulated", ylim=(2e-7, None))
    axes.set(xlabel="virial mass [M☉/h]", ylabel="haloes above this mass per (Mpc/h)³")
    draw_legend(axes, folders)


def draw_legend(axes, folders):
    for found, marker in zip(folders, "os^", strict=False):
        axes.plot([], [], marker, color="black", fillstyle="none", label=found.settings.preset)
    axes.legend(fontsize="small")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", metavar="DIR", nargs="*", type=Path)
    parser.add_argument("--figure", type=Path, default=FIGURE)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.folders:
            simulate(scratch, "demo", models=["lcdm", "f5", "f6"], redshifts=[0, 0.5, 1])
        folders = [measure(folder) for folder in options.folders or [scratch]]
    k = 2 * np.pi / GROWTH_BOX.box
    boosts = {
        model: (linear_boost(model, k)[0], simulated_boost(model, GROWTH_BOX)) for model in PAPER_SIGMA_8
    }

    passed = [
        print_table(
            ["model", "linear boost", "simulated", "linear σ₈", "the paper's σ₈"], growth_rows(boosts)
        ),
        print_table(["run", "source", *(f"k = {k:g}" for k in WAVENUMBERS)], ratio_rows(folders)),
        print_table(
            ["preset", "z", *(f"above 10^{mass:g}" for mass in LOG_MASSES), "f5 / lcdm"], count_rows(folders)
        ),
    ]
    figure = Figure(figsize=(11, 8), layout="constrained")
    (growth, ratios), (others, counts) = figure.subplots(2, 2)
    draw_growth(growth, boosts)
    draw_ratios(ratios, folders)
    draw_other_ratios(others, folders[-1], [*PAPER_SIGMA_8, "lcdm85"])
    draw_counts(counts, folders)
    options.figure.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.figure, dpi=100)
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
