import numpy as np
import pytest

from spikeplace.baselines import diehl_cook
from spikeplace.baselines.diehl_cook import STEPS, Circuit, simulate
from spikeplace.baselines.stdp import MAX_RATE_HZ, Assignment, input_rates_hz
from spikeplace.core.events import Frame, Sensor
from spikeplace.core.presets import PRESETS
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window

BINNING = PRESETS["stdp"].binning


def rates(picture):
    entries = Binner(BINNING, Sensor(28, 28))(Window(0, 1, Frame(0, 1, picture), False)).entries
    return input_rates_hz(entries, BINNING).reshape(28, 28)


def test_rates_follow_the_patch_and_not_the_light():
    picture = np.random.default_rng(0).uniform(10, 100, (28, 28))
    for y, x, patch in [(10, 12, picture[7:14, 9:16]), (0, 0, picture[:4, :4])]:
        standard = np.clip((picture[y, x] - patch.mean()) / patch.std(), -1, 1)
        assert rates(picture)[y, x] == pytest.approx(MAX_RATE_HZ * (1 + standard) / 2, abs=0.05)
    assert rates(200 * picture + 500) == pytest.approx(rates(picture), abs=0.05)
    assert rates(np.full((28, 28), 7.0)) == pytest.approx(MAX_RATE_HZ / 2, abs=0.05)


def test_scores_worked_out_on_paper():
    trained = np.zeros((4, 100))
    trained[0, 0] = 10  # one place: not divided
    trained[1, :2] = 30, 10  # two places in a hundred: divided by two
    trained[2, :2] = 1, 19  # too small a share to speak for place 0
    scores = Assignment(trained)
    assert scores(np.array([2, 4, 0, 9]))[:3] == pytest.approx([2 + 2 * 0.75, 2 * 0.25 * 10 / 29, 0])
    assert scores(np.array([2, 0, 6, 0]))[:2] == pytest.approx([2 * 10 / 40, 3 * 0.95 * 19 / 29])
    assert not scores(np.zeros(4)).any()


def driven(weights, learn=False, delay_steps=0, steps=STEPS):
    """Input 0 spikes at every step, and the others never."""
    weights = np.array(weights, np.float32)
    network = Circuit(weights, np.full(weights.shape, delay_steps, np.uint8), np.zeros_like(weights[0]))
    return simulate(np.zeros(steps, np.int64), np.ones(steps, np.int64), network, learn), network


def test_a_neuron_fires_when_the_membrane_equation_says():
    conductance = 2 * 0.25  # two spikes a millisecond, each lasting one
    settled_mv = -65 / (1 + conductance)
    first_ms = 1 + 100 / (1 + conductance) * np.log((settled_mv + 65) / (settled_mv + 52))
    for delay_steps in (0, 20):
        due = round(first_ms / diehl_cook.STEP_MS) + delay_steps
        fired = [driven([[0.25]], delay_steps=delay_steps, steps=due + more)[0][0] for more in (-2, 2)]
        assert fired == [0, 1]


def test_strong_neurons_silence_a_weak_one():
    assert driven([[0.2]])[0][0] > 0
    assert driven([[0.2, 1, 1, 1, 1]])[0][0] == 0


def test_only_a_synapse_that_fires_its_neuron_grows():
    before = [[0.5, 0.01], [0.5, 0.01]]
    spikes, network = driven(before, learn=True)
    assert (network.weights > np.float32(before)).tolist() == [[True, False], [False, False]]
    assert network.raised_mv == pytest.approx(0.05 * spikes)
    assert (driven(before)[1].weights == np.float32(before)).all()


def test_weights_come_to_resemble_the_picture():
    rng = np.random.default_rng(0)
    network, rates_hz = Circuit.random(784, rng), rng.uniform(0, MAX_RATE_HZ, 784)
    for _ in range(40):
        network.present(rates_hz, rng, learn=True)
    assert network.weights.sum(axis=0) == pytest.approx(78, rel=1e-4)
    assert np.median(np.corrcoef(rates_hz, network.weights.T)[0, 1:]) > 0.3
