import numpy as np
import pytest
from scipy import fft, ndimage

from featstore.simulation import cosmology, stepping
from featstore.simulation.diagnostics import linear_boost, linear_sigma_8, power_spectrum, simulated_boost
from featstore.simulation.gravity import MODELS
from featstore.simulation.initial import initial_conditions, linear_density
from featstore.simulation.mesh import empty_mesh, to_mesh, to_modes
from featstore.simulation.particles import density_contrast, kick_and_drift
from featstore.simulation.potential import solve_potential
from featstore.simulation.presets import Preset

# From a separate implementation: the boost at k = 0.1 and 1 h/Mpc, and σ8
LINEAR = {
    "lcdm": (1, 1, 0.8),
    "f5": (1.0363, 1.2001, 0.855),
    "f6": (1.0050, 1.1155, 0.814),
    "symmA": (1.0056, 1.0844, 0.813),
    "symmB": (1.0242, 1.3085, 0.853),
    "dgp05": (1.1137, 1.1137, 0.891),
    "dgp12": (1.0584, 1.0584, 0.847),
    "dgp56": (1.0146, 1.0146, 0.812),
    "lcdm85": (1, 1, 0.85),
}


def mesh_of(values):
    mesh = empty_mesh(len(values))
    mesh.fill(0)
    mesh[..., :-2] = values
    return mesh


def wavevectors(nodes, box):
    k = 2 * np.pi * fft.fftfreq(nodes, box / nodes)
    return np.array(np.meshgrid(k, k, k, indexing="ij"))


def test_background_has_the_integrated_values():
    times = (0.05, 0.5, 1)
    assert [cosmology.growth(a) for a in times] == pytest.approx([0.065958, 0.62399, 1], rel=2e-5)
    assert [cosmology.growth_momentum(a) for a in times] == pytest.approx(
        [0.0076209, 0.22481, 0.4801], rel=2e-5
    )
    power = cosmology.linear_power(np.array([0.01, 0.1, 1, 10]))
    assert power == pytest.approx([26892, 5441.7, 59.629, 0.19502], rel=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_linear_theory(model):
    assert [*linear_boost(model, [0.1, 1]), linear_sigma_8(model)] == pytest.approx(LINEAR[model], abs=0.001)


@pytest.mark.parametrize("model", [model for model in MODELS if model != "lcdm85"])
def test_faint_waves_grow_as_linear_theory_says(model):
    simulated = simulated_boost(model, Preset("test", 100.0, 32, 20))
    assert simulated == pytest.approx(linear_boost(model, 2 * np.pi / 100)[0], abs=0.005)


@pytest.mark.parametrize(("steps", "ends"), [(20, [9, 13, 20]), (30, [14, 19, 30])])
def test_steps_end_on_the_redshifts_of_the_study(steps, ends):
    assert [stepping.steps_to(z, steps) for z in (1, 0.5, 0)] == ends
    assert np.array(stepping.scale_factors(steps))[ends] == pytest.approx([1 / 2, 2 / 3, 1])


@pytest.mark.parametrize("nodes", [4, 10, 32])
def test_transforms_are_scipys(nodes):
    values = np.random.default_rng(0).normal(size=(nodes,) * 3)
    mesh = mesh_of(values)
    modes = to_modes(mesh, overwrite=False)
    np.testing.assert_allclose(modes, fft.rfftn(values), atol=1e-3)
    np.testing.assert_allclose(to_mesh(modes)[..., :-2], mesh[..., :-2], atol=1e-5)


def test_the_initial_displacements_are_second_order():
    """The divergence of each order's displacement has a closed form; the two scale as σ8 and σ8²."""
    box, side, a = 50.0, 16, cosmology.A_START
    lattice = (np.stack(np.indices((side,) * 3), axis=-1) + 0.25) * box / side
    forward, backward = (
        (initial_conditions(box, side, 3, sigma_8)[0] - lattice + box / 2) % box - box / 2
        for sigma_8 in (4, -4)
    )
    k = wavevectors(side, box)

    def minus_divergence(shift):
        return -fft.ifftn(sum(1j * k[axis] * fft.fftn(shift[..., axis]) for axis in range(3))).real

    delta = cosmology.growth(a) * fft.irfftn(linear_density(box, side, 3, 4))
    np.testing.assert_allclose(minus_divergence((forward - backward) / 2), delta, atol=1e-4)
    unit = k / np.sqrt((k**2).sum(axis=0)).clip(1e-9)
    tide = [fft.ifftn(i * j * fft.fftn(delta)).real for i in unit for j in unit]
    source = fft.fftn((delta**2 - np.square(tide).sum(axis=0)) / 2)
    source[side // 2] = source[:, side // 2] = source[:, :, side // 2] = 0
    np.testing.assert_allclose(
        minus_divergence((forward + backward) / 2), 3 / 7 * fft.ifftn(source).real, atol=1e-4
    )


def test_the_initial_conditions_have_the_linear_spectrum():
    positions = initial_conditions(400.0, 64, 0, 0.8)[0].reshape(-1, 3)
    k = np.array([0.1, 0.2])
    expected = cosmology.linear_power(k) * cosmology.growth(cosmology.A_START) ** 2
    assert power_spectrum(positions, 400.0, 128, k) == pytest.approx(expected, rel=0.15)


def test_the_deposit_shares_a_particle_between_eight_nodes_across_the_box():
    positions = np.full((1, 1, 1, 3), [7.5, 0, 3], dtype=np.float32)
    expected = np.zeros((4, 4, 4))
    expected[3, 0, 1:3], expected[0, 0, 1:3] = 0.25 * 0.5, 0.75 * 0.5
    np.testing.assert_allclose(density_contrast(positions, 8.0, 4)[..., :-2], 64 * expected - 1)


def test_the_kick_is_the_interpolated_four_point_gradient():
    random, box, nodes = np.random.default_rng(1), 10.0, 20
    field = random.normal(size=(nodes,) * 3)
    start = random.uniform(0, box, (10, 10, 10, 3)).astype(np.float32)
    start[0, 0, :2] = [[0], [np.nextafter(np.float32(box), 0)]]
    positions, momenta = start.copy(), np.zeros_like(start)
    kick_and_drift(positions, momenta, mesh_of(field), box, kick=2.0, drift=3.0)
    for axis in range(3):
        slope = ndimage.correlate1d(field, np.array([1, -8, 0, 8, -1]) / 12 * nodes / box, axis, mode="wrap")
        expected = ndimage.map_coordinates(slope, start.T * nodes / box, order=1, mode="grid-wrap").T
        np.testing.assert_allclose(momenta[..., axis], -2 * expected, atol=1e-4)
    assert 0 <= positions.min() <= positions.max() < box
    np.testing.assert_allclose((positions - start - 3 * momenta + box / 2) % box, box / 2, atol=1e-4)


def test_a_particle_just_below_zero_does_not_land_on_the_far_face():
    positions, momenta = np.zeros((1, 1, 1, 3), np.float32), np.full((1, 1, 1, 3), -1e-9, np.float32)
    kick_and_drift(positions, momenta, mesh_of(np.zeros((4, 4, 4))), 100.0, kick=0.0, drift=1.0)
    assert not positions.any()


@pytest.mark.parametrize("model", ["f6", "symmB", "dgp12"])
def test_the_screened_potential_follows_its_equations(model):
    box, nodes, a = 100.0, 16, 0.8
    delta = np.random.default_rng(2).lognormal(sigma=2.5, size=(nodes,) * 3)
    delta = delta / delta.mean() - 1
    force, k2 = MODELS[model].fifth_force(a), (wavevectors(nodes, box) ** 2).sum(axis=0)
    k2[0, 0, 0] = 1e30

    def poisson(modes):
        return fft.ifftn(-1.5 * 0.267 * modes / k2).real

    if model == "dgp12":
        epsilon = 2 / (1 + np.sqrt(1 + force.vainshtein * (1 + delta)))
    else:
        epsilon = np.minimum(1, force.critical_potential * a * 2997.92458**2 / abs(poisson(fft.fftn(delta))))
    assert epsilon.min() < 0.5
    unscreened = 0 if model == "symmB" else np.exp(-k2 / 0.02)
    source = unscreened * fft.fftn(delta) + (1 - unscreened) * fft.fftn(epsilon * delta)
    fifth = poisson(force.coupling * k2 / (k2 + force.mass_squared) * source)
    found = solve_potential(mesh_of(delta), box, a, force) - solve_potential(mesh_of(delta), box, a, None)
    np.testing.assert_allclose(found[..., :-2], fifth, atol=1e-3 * abs(fifth).max())


def test_screening_thresholds():
    assert MODELS["symmA"].fifth_force(0.5) is None
    thresholds = [MODELS[model].fifth_force(1).critical_potential for model in ("symmA", "symmB", "f5")]
    assert thresholds == pytest.approx([7.130e-7, 2.480e-6, 1.5e-5], rel=1e-3)


def test_an_output_between_steps_lies_on_the_linear_path():
    preset, lcdm = Preset("test", 1000.0, 16, 5), MODELS["lcdm"]
    state = stepping.start(preset, lcdm, 0)
    while state.step < stepping.steps_to(2, preset.steps):
        stepping.advance(state, preset, lcdm)
    between, end = (stepping.positions_at(z, state, preset) for z in (2, 1))
    ratio = power_spectrum(between, 1000.0, 32, [0.0063]) / power_spectrum(end, 1000.0, 32, [0.0063])
    assert ratio == pytest.approx((cosmology.growth(1 / 3) / cosmology.growth(1 / 2)) ** 2, rel=0.02)
