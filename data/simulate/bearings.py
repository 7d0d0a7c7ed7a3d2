"""Simulated machines with rolling bearings, on which the network for named orders is trained.

Each machine is drawn at random from the broad ranges of `bearings.toml`. Anything that
strikes, be it a flaw or a chipped tooth, rings the housing at its resonances. Around that lies
what misleads an analyst: shaft harmonics, gear mesh, the mains, stray knocks, and a speed that is
not quite the stated one.
"""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy  # it loads scipy.fft on first use
from jaxtyping import Float

from ..vibration.envelope import bearing_orders

Wave = Float[np.ndarray, " samples"]

SETTINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SHAPE_POINTS = 4096  # of one cycle of a periodic shape


class Machine(NamedTuple):
    samples: Wave
    rate: float
    rpm: float  # as stated, which may be several per cent off
    orders: dict[str, float]  # by the geometry, from which a real bearing slips
    flaws: list[str]


def machine(seed: int, flaws: list[str] | None = None, **fixed: float) -> Machine:
    """A recording of a random machine, with the named `flaws` or with random ones.

    Keywords fix any of the ranges, as in `turns=100`.
    """
    rng = np.random.default_rng(seed)

    def draw(name: str) -> float:
        low, high = SETTINGS["ranges"][name]
        return fixed.get(name, low * (high / low) ** rng.random())

    if rng.random() < SETTINGS["chances"]["exact"]:
        fixed = SETTINGS["exact"] | fixed
    if flaws is None:
        flaws = [name for name, chance in SETTINGS["flaws"].items() if rng.random() < chance]
    hertz, per_turn = draw("hertz"), draw("samples_a_turn")
    length = scipy.fft.next_fast_len(int(per_turn * draw("turns")), real=True)
    phase = 2 * np.pi * (np.arange(length) / length + rng.random())
    turns = 1 + np.cumsum(1 + draw("swing") * np.sin(phase)) / per_turn
    frequency = np.linspace(0, 1, length // 2 + 1, dtype=np.float32)

    balls = int(draw("balls"))
    orders = bearing_orders(balls, draw("ball_share") / balls, 1)
    orders |= {"shaft": 1.0, "pinion": draw("pinion"), "mesh": draw("teeth") // 1}
    # The cage slips, and takes the rates of all the bearing's flaws with it.
    cage = orders["cage"] * (1 + draw("cage_slip") * rng.normal())
    actual = orders | {"cage": cage, "outer": balls * cage, "inner": balls * (1 - cage)}
    actual["ball"] *= orders["cage"] / cage

    def ring(force: Wave, size: float) -> np.ndarray:
        """The spectrum of a force after some resonances, with an RMS of `size`."""
        response = sum(
            draw("resonance_size")
            / (1 + 1j * draw("sharpness") * (frequency / (draw("resonance") - 1) - 1))
            for _ in range(int(draw("resonances")))
        )
        spectrum = scipy.fft.rfft(np.float32(force - force.mean())) * response
        return spectrum * (size / (np.linalg.norm(spectrum) + 1e-9))

    def periodic(cycles: np.ndarray, harmonics: int) -> np.ndarray:
        """A random shape that repeats in each cycle, with a deviation of 1."""
        sizes = rng.lognormal(size=harmonics) * np.arange(1, harmonics + 1) ** -rng.uniform(0, 2)
        lines = sizes * np.exp(2j * np.pi * rng.random(harmonics))
        shape = scipy.fft.irfft(np.r_[0, lines], SHAPE_POINTS)
        return (shape / shape.std())[(cycles * SHAPE_POINTS).astype(int) % SHAPE_POINTS]

    def impacts(name: str) -> Wave:
        count = int(turns[-1] * actual[name]) + 2
        passes = np.arange(count) + rng.random() + draw("jitter") * rng.normal(size=count)
        if name in ("outer", "inner", "ball", "cage"):  # gear teeth cannot slip
            passes += (
                draw("ball_slip" if name == "ball" else "race_slip")
                * rng.normal(size=count).cumsum()
            )
        at, force = passes / actual[name], rng.lognormal(0, draw("scatter"), count)
        # A flaw strikes hardest in the load zone. The inner race carries it through once a turn,
        # and the cage a ball; an outer flaw stands still, but unbalance turns the load.
        depth = draw("load_zone" if name in ("inner", "ball") else "unbalance")
        force *= np.exp(depth / 2**0.5 * periodic(at * (cage if name == "ball" else 1), 1))
        if name == "ball":  # it strikes each race in turn, and at times rolls clear of both
            force[::2] *= draw("other_race")
            force *= np.exp(draw("ball_rolls_clear") * periodic(at / turns[-1], 30))
        elif name in ("outer", "inner"):
            force *= np.resize(rng.lognormal(0, draw("unlike_balls"), balls), count)
        sample = np.interp(at, turns, np.arange(length), left=length, right=length)
        return np.bincount(sample.astype(int), force, length + 1)[:length]

    noise, tones = rng.standard_normal(length), np.zeros(length)
    # The field of a motor pulls twice in each period of the mains, whatever the speed.
    mains = np.arange(length) * rng.choice([100, 120]) / (hertz * per_turn)
    for name, source in SETTINGS["modulations"].items():
        if rng.random() < source["chance"]:
            cycles = mains if name == "mains" else turns * actual[name]
            noise *= 1 + draw("modulation") * periodic(
                cycles, rng.integers(source["harmonics"]) + 1
            )
            if source["tones"]:
                tones += draw("tones") * periodic(cycles, round(source["tones"] ** rng.random()))
    tones *= 1 + draw("tones_modulation") * periodic(turns, 2)

    for race in ("outer", "inner"):
        if rng.random() < SETTINGS["chances"]["rough_race"]:
            faint = impacts(race)
            noise += draw("rough_race") * faint / faint.std()

    spectrum = ring(noise, 1) + sum(ring(impacts(name), draw("flaw")) for name in flaws)
    if rng.random() < SETTINGS["chances"]["knocks"]:
        knocks = rng.random(length) < draw("knocks_a_turn") / per_turn
        spectrum += ring(knocks * rng.lognormal(size=length), draw("knocks"))
    samples = scipy.fft.irfft(spectrum, length) * length / 2**0.5 + tones
    samples += draw("white_noise") * rng.standard_normal(length)
    rpm = 60 * hertz * (1 + rng.choice([-1, 1]) * draw("speed_error"))
    return Machine(samples, hertz * per_turn, rpm, orders, flaws)
