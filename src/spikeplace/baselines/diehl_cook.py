"""The network of Diehl and Cook (2015), with the constants of Hussaini et al. (2022), compiled.

Poisson inputs reach every excitatory neuron. Each of these drives one inhibitory neuron, which
inhibits all the others. Times are milliseconds, potentials millivolts, and conductances are
relative to the leak:

    tau dv/dt = (rest - v) - excitation v + inhibition (REVERSAL - v)
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

NEURONS = 400
STEP_MS, SHOWN_MS, PAUSE_MS = 0.5, 350.0, 150.0
STEPS = round(SHOWN_MS / STEP_MS)

TAU_MS, REST_MV, THRESHOLD_MV, REVERSAL_MV = 100.0, -65.0, -52.0, -100.0
REFRACTORY_MS = 5.0
SILENT_MS = 50.0  # between two spikes: the authors' code has a 5 ms timer that counts ten times too slowly
ADAPTATION_MV, ADAPTATION_MS, LOWEST_MV = 0.05, 1e7, -20.0  # a threshold's rise, and its decay to the lowest
INHIBITORY_TAU_MS, INHIBITORY_REFRACTORY_MS = 10.0, 2.0
INHIBITORY_REST_MV, INHIBITORY_RESET_MV, INHIBITORY_THRESHOLD_MV = -60.0, -45.0, -40.0
TO_INHIBITORY, FROM_INHIBITORY = 10.4, 17.0
EXCITATION_MS, INHIBITION_MS = 1.0, 0.5

PRE_MS, POST1_MS, POST2_MS = 20.0, 20.0, 40.0
PRE_RATE, POST_RATE = 1e-4, 1e-2
WEIGHT_SUM = 78.0
MAX_DELAY_MS = 10.0
RING = 32  # steps of input on its way: a power of two, longer than any delay

f32 = np.float32
EXCITATION_LEFT, INHIBITION_LEFT, PRE_LEFT, POST1_LEFT = (
    f32(math.exp(-STEP_MS / tau_ms)) for tau_ms in (EXCITATION_MS, INHIBITION_MS, PRE_MS, POST1_MS)
)
# A conductance's mean over a step, so that a spike's whole effect does not depend on STEP_MS.
EXCITATION_MEAN = f32((1 - EXCITATION_LEFT) * EXCITATION_MS / STEP_MS)
INHIBITION_MEAN = f32((1 - INHIBITION_LEFT) * INHIBITION_MS / STEP_MS)


class Circuit(NamedTuple):
    weights: np.ndarray  # float32 [inputs, neurons]
    delay_steps: np.ndarray  # uint8 [inputs, neurons]; without them all neurons fire in the same step
    raised_mv: np.ndarray  # float32 [neurons], added to the threshold

    @classmethod
    def random(cls, inputs: int, rng: np.random.Generator) -> Circuit:
        weights = rng.random((inputs, NEURONS), f32) + f32(0.01)
        _rescale(weights)
        delay_steps = rng.integers(
            round(MAX_DELAY_MS / STEP_MS), size=weights.shape, dtype=np.uint8, endpoint=True
        )
        return cls(weights, delay_steps, np.zeros(NEURONS, f32))

    def present(self, rates_hz: np.ndarray, rng: np.random.Generator, learn: bool) -> np.ndarray:
        """Each excitatory neuron's spikes for one picture, starting from rest. Learning works in place."""
        sources = np.repeat(np.arange(len(rates_hz)), rng.poisson(rates_hz * SHOWN_MS / 1000))
        steps = rng.integers(STEPS, size=len(sources), dtype=np.uint16)
        spikes = simulate(
            sources[steps.argsort(kind="stable")], np.bincount(steps, minlength=STEPS), self, learn
        )
        if learn:
            _rescale(self.weights)
            self.raised_mv[:] -= (self.raised_mv - LOWEST_MV) * ((SHOWN_MS + PAUSE_MS) / ADAPTATION_MS)
        return spikes


def _rescale(weights: np.ndarray) -> None:
    weights *= WEIGHT_SUM / weights.sum(axis=0)


@njit(cache=True, nogil=True, fastmath=True)
def simulate(sources: np.ndarray, per_step: np.ndarray, circuit: Circuit, learn: bool) -> np.ndarray:
    """`sources` lists the inputs that spike, in order of time; `per_step` of them fall in each step."""
    weights, delay_steps, raised_mv = circuit
    inputs, neurons = weights.shape
    v, partner_v = np.full(neurons, REST_MV, f32), np.full(neurons, INHIBITORY_REST_MV, f32)
    excitation, inhibition, partner_excitation = (
        np.zeros(neurons, f32),
        np.zeros(neurons, f32),
        np.zeros(neurons, f32),
    )
    since_ms, partner_since_ms = np.full(neurons, 1e4, f32), np.full(neurons, 1e4, f32)
    pre, post1, spikes = np.zeros(inputs, f32), np.zeros(neurons, f32), np.zeros(neurons, f32)
    arriving = np.zeros((RING, neurons), f32)
    start = 0
    for step, count in enumerate(per_step):
        for source in sources[start : start + count]:
            for n in range(neurons):
                arriving[np.uint8((step + delay_steps[source, n]) & (RING - 1)), n] += weights[source, n]
            if learn:
                pre[source] = 1
                for n in range(neurons):
                    weights[source, n] = min(weights[source, n] + f32(PRE_RATE) * post1[n], f32(1))
        start += count
        excitation += arriving[step % RING]
        arriving[step % RING] = 0

        _integrate(v, excitation, inhibition, since_ms)
        _integrate_partners(partner_v, partner_excitation, partner_since_ms)
        inhibiting = 0
        for n in range(neurons):
            if since_ms[n] > SILENT_MS and v[n] > THRESHOLD_MV + raised_mv[n]:
                if learn:
                    gain = f32(POST_RATE * math.exp(-since_ms[n] / POST2_MS))
                    for source in range(inputs):
                        weights[source, n] = min(weights[source, n] + gain * pre[source], f32(1))
                    raised_mv[n] += ADAPTATION_MV
                v[n], since_ms[n], post1[n] = REST_MV, 0, 1
                partner_excitation[n] += TO_INHIBITORY
                spikes[n] += 1
            if partner_v[n] > INHIBITORY_THRESHOLD_MV:
                partner_v[n], partner_since_ms[n] = INHIBITORY_RESET_MV, 0
                inhibition[n] -= FROM_INHIBITORY  # it spares its own partner
                inhibiting += 1
        inhibition += f32(FROM_INHIBITORY * inhibiting)
        if learn:
            pre *= PRE_LEFT
            post1 *= POST1_LEFT
    return spikes


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _integrate(v: np.ndarray, excitation: np.ndarray, inhibition: np.ndarray, since_ms: np.ndarray) -> None:
    """A backward Euler step, which stays stable when hundreds of neurons inhibit at once."""
    for n in range(len(v)):
        rate = f32(STEP_MS / TAU_MS) if since_ms[n] >= REFRACTORY_MS else f32(0)
        up, down = excitation[n] * EXCITATION_MEAN, inhibition[n] * INHIBITION_MEAN
        pull = f32(REST_MV) + down * f32(REVERSAL_MV)
        v[n] = (v[n] + rate * pull) / (f32(1) + rate * (f32(1) + up + down))
        excitation[n] = _decayed(excitation[n], EXCITATION_LEFT)
        inhibition[n] = _decayed(inhibition[n], INHIBITION_LEFT)
        since_ms[n] += f32(STEP_MS)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _integrate_partners(v: np.ndarray, excitation: np.ndarray, since_ms: np.ndarray) -> None:
    for n in range(len(v)):
        rate = f32(STEP_MS / INHIBITORY_TAU_MS) if since_ms[n] >= INHIBITORY_REFRACTORY_MS else f32(0)
        up = excitation[n] * EXCITATION_MEAN
        v[n] = (v[n] + rate * f32(INHIBITORY_REST_MV)) / (f32(1) + rate * (f32(1) + up))
        excitation[n] = _decayed(excitation[n], EXCITATION_LEFT)
        since_ms[n] += f32(STEP_MS)


@njit(cache=True, nogil=True, fastmath=True)
def _decayed(conductance: np.float32, left: np.float32) -> np.float32:
    """Ends at zero, because subnormal numbers are very slow."""
    return conductance * left if conductance > f32(1e-6) else f32(0)
