import numpy as np
import pytest

from physrc import ESN, PhysrcError
from physrc.simulation.esn import run_together

FUNCTIONS = {"tanh": np.tanh, "sin2": lambda a: np.sin(a) ** 2 - 0.5, "linear": lambda a: a}


def uniform(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape)


def plain_loop(network, drive):
    state, rows = np.zeros(network.nodes), []
    for value in drive:
        inside = network.weights @ state + network.input_weights @ value + network.bias
        state = (1 - network.leak_rate) * state + network.leak_rate * FUNCTIONS[network.activation](inside)
        rows.append(state)
    return np.array(rows)


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize("leak_rate", [1, 0.3])
@pytest.mark.parametrize(("nodes", "channels"), [(1, 1), (7, 3), (60, 1)])
def test_states_follow_the_equation(activation, leak_rate, nodes, channels):
    network = ESN(nodes, 0.8, 1.7, activation=activation, leak_rate=leak_rate, channels=channels, seed=4)
    drive = uniform(600, channels)
    np.testing.assert_allclose(network.run(drive), plain_loop(network, drive), atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_the_spectral_radius_is_as_asked_however_sparse(seed):
    random = np.random.default_rng(seed)
    network = ESN(int(random.integers(1, 12)), 0.7, sparsity=random.choice([0, 0.5, 0.9, 1]), seed=seed)
    assert np.abs(np.linalg.eigvals(network.weights)).max() == pytest.approx(0.7)


def test_weights_follow_their_laws():
    symmetric = ESN(300, input_scaling=2, bias_scaling=0.1)
    assert np.mean(symmetric.weights < 0) == pytest.approx(0.5, abs=0.01)
    assert (symmetric.input_weights.min(), symmetric.input_weights.max()) == pytest.approx((-2, 2), abs=0.1)
    assert (symmetric.bias.min(), symmetric.bias.max()) == pytest.approx((-0.1, 0.1), abs=0.005)
    tables = ESN(300, weight_law="tables", bias_law="constant", bias_scaling=np.pi / 4, sparsity=0.7)
    assert tables.weights.min() == 0
    assert np.mean(tables.weights == 0) == pytest.approx(0.7, abs=0.01)
    assert (tables.input_weights.min(), tables.input_weights.max()) == pytest.approx((-0.25, 0.75), abs=0.02)
    assert np.all(tables.bias == np.pi / 4)


def test_blocks_give_exactly_one_run_even_in_chaos():
    settings = {"nodes": 30, "spectral_radius": 3, "loop_noise": 0.01, "leak_rate": 0.9}
    drive, stepped = uniform(900), ESN(**settings)
    blocks = [stepped.run(block) for block in np.split(drive, [1, 1, 2, 77, 500])]
    np.testing.assert_array_equal(np.concatenate(blocks), ESN(**settings).run(drive))


def test_changing_returned_states_leaves_the_network_alone():
    network, drive = ESN(5), uniform(20)
    network.run(drive[:10])[:] = 9
    np.testing.assert_array_equal(network.run(drive[10:]), ESN(5).run(drive)[10:])


@pytest.mark.parametrize(("loop_noise", "same"), [(0, True), (0.1, False)])
def test_reset_forgets_the_state_but_does_not_replay_noise(loop_noise, same):
    network = ESN(5, loop_noise=loop_noise)
    first = network.run(uniform(50))
    network.reset()
    assert np.array_equal(network.run(uniform(50)), first) == same


def test_loop_noise_is_remembered():
    network = ESN(1, 0.8, 0, 0, "linear", loop_noise=0.1)
    assert network.run(np.zeros(30_000)).var() == pytest.approx(0.1**2 / (1 - 0.8**2), rel=0.05)


def test_networks_run_together_as_they_do_alone():
    def networks():
        return [
            ESN(
                (4, 150)[seed % 2],
                seed / 10,
                1,
                0.2,
                ("tanh", "sin2")[seed % 5 == 0],
                1 / (1 + seed % 3),
                seed=seed,
            )
            for seed in range(14)
        ]

    for network, states in zip(networks(), run_together(networks(), uniform(200)), strict=True):
        np.testing.assert_array_equal(states, network.run(uniform(200)))


@pytest.mark.parametrize(
    ("settings", "drive", "cause"),
    [
        ({}, [0, np.nan], "NaN"),
        ({}, np.zeros((5, 2)), "channels=1"),
        ({}, 1.0, "shape"),
        ({"activation": "linear", "spectral_radius": 9}, np.ones(2000), "without bound"),
    ],
)
def test_a_refused_run_names_the_cause_and_keeps_the_state(settings, drive, cause):
    network = ESN(4, **settings)
    with pytest.raises(PhysrcError, match=cause):
        network.run(drive)
    assert not network.state.any()
