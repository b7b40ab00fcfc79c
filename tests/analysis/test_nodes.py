import numpy as np
import pytest
from closed_forms import LEAD_IN, Reservoir, delay_line

import physrc

STEPS = 3000


def capacity_of(reservoir, nodes):
    nodes = list(nodes)
    return Reservoir(
        reservoir.targets, reservoir.weights[:, nodes], reservoir.noise[np.ix_(nodes, nodes)]
    ).capacity()


def test_capacity_without_each_node(analyze):
    reservoir = Reservoir.draw(2, nodes=8, snr_db=30, noise="unequal")
    result = analyze(*reservoir.record(0, STEPS))
    truth = [capacity_of(reservoir, np.delete(range(8), node)) for node in range(8)]
    np.testing.assert_allclose(result.capacity_without_node[:, :4], truth, atol=0.05)


def test_the_best_nodes_give_what_is_stated(analyze):
    reservoir = Reservoir.draw(3, nodes=10, snr_db=10, noise="unequal")
    result = analyze(*reservoir.record(0, STEPS))
    order = result.node_order.values.astype(int)
    assert sorted(order) == list(range(10))
    truth = [capacity_of(reservoir, order[:count]).sum() for count in range(1, 11)]
    np.testing.assert_allclose(result.capacity_best_nodes.sum("degree"), truth, atol=0.1)
    assert truth[0] > max(capacity_of(reservoir, [node]).sum() for node in range(10)) - 0.01
    np.testing.assert_allclose(result.capacity_best_nodes[-1], result.capacity, atol=1e-9)


def test_a_near_copy_is_read_last(analyze):
    generator = np.random.default_rng(0)
    states, drive = delay_line(generator.uniform(-1, 1, STEPS + LEAD_IN), taps=3)
    states = states[:, [0, 0, 1, 2]] + [0.01, 0.03, 0.1, 0.2] * generator.normal(size=(STEPS, 4))
    assert analyze(states, drive).node_order.values.tolist() == ["0", "2", "3", "1"]


def test_choosing_among_equal_nodes_gains_nothing(analyze):
    """Judged on the steps that chose it, the best of these 60 would seem to hold 0.26."""
    first = []
    for seed in range(4):
        generator = np.random.default_rng(seed)
        drive = generator.normal(size=600)
        result = analyze(0.5 * drive[:, None] + generator.normal(size=(600, 60)), drive)
        first.append(result.capacity_best_nodes[0].sum())
    assert np.mean(first) == pytest.approx(0.2, abs=0.03)


def test_a_node_that_holds_a_degree_is_named(findings):
    generator = np.random.default_rng(0)
    states, drive = delay_line(generator.uniform(-1, 1, STEPS + LEAD_IN), taps=4, noise=0.02)
    states = np.column_stack([states, drive + drive**2 + 0.01 * generator.normal(size=STEPS)])
    result = physrc.analyze(physrc.recording(states, drive, nodes=list("ABCDE")))
    assert "Node E alone holds most of degree 2" in findings(result)["dominant_node"]
    assert result.capacity_without_node.sel(node="E", degree=2) < 0.01


@pytest.mark.parametrize("change", ["ramp", "step"])
def test_a_changing_response_is_reported(analyze, findings, change):
    states, drive = delay_line(np.random.default_rng(0).uniform(-1, 1, STEPS + LEAD_IN), noise=0.05)
    course = np.linspace(-1, 1, STEPS)
    states[:, 5] *= 1 + 0.1 * (np.sqrt(3) * course if change == "ramp" else np.sign(course))
    message = findings(analyze(states, drive))["changing_device"]
    assert float(message.split("% on node 5")[0].split()[-1]) == pytest.approx(10, abs=1.5)


def test_drift_of_the_baseline_is_no_change_of_the_response(analyze, findings):
    states, drive = delay_line(np.random.default_rng(0).uniform(-1, 1, STEPS + LEAD_IN), noise=0.05)
    found = findings(analyze(states + np.linspace(0, 1, STEPS)[:, None], drive))
    assert "drift" in found
    assert "changing_device" not in found


def test_nodes_that_are_all_needed_do_not_dominate(analyze, findings):
    """Four nodes hold four targets, and the weak one shows only in a combination of them all."""
    generator = np.random.default_rng(0)
    taps, drive = delay_line(generator.uniform(-1, 1, STEPS + LEAD_IN), taps=3)
    mixing = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])
    states = np.column_stack([taps, 0.01 * drive**2]) @ mixing + 1e-4 * generator.normal(size=(STEPS, 4))
    result = analyze(states, drive)
    assert (result.capacity_without_node.sel(degree=2) < 0.01).all()
    assert "dominant_node" not in findings(result)


def test_a_steady_device_does_not_change(analyze, findings):
    for seed in range(8):
        generator = np.random.default_rng(seed)
        states, drive = delay_line(generator.uniform(-1, 1, 300 + LEAD_IN), noise=0.7, seed=seed)
        assert "changing_device" not in findings(analyze(states, drive, delays={1: 8}))
