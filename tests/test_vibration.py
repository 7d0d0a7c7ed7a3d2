"""Levels, spectra, envelopes and indicators, against SciPy and against signals of known content."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
import soundfile
from numpy.testing import assert_allclose

from wearcast.data.options import Format
from wearcast.data.vibration import envelope, spectra
from wearcast.data.vibration.framing import Framing, usable_length
from wearcast.data.vibration.indicators import IndicatorExtractor, indicator_sheet, velocity
from wearcast.data.vibration.reading import select
from wearcast.data.vibration.reading.recordings import find_manifest, find_recordings
from wearcast.data.vibration.window_stats import window_stats

RATE = 8000
FRAMING = Framing(RATE, 2048, 512)
BEARING = {"inner": 5.415, "outer": 3.585, "ball": 4.714}


def recording(samples, rpm=None):
    return find_recordings([samples], rate=RATE, rpm=rpm)[0]


def bearing(order=None, seconds=4, shaft=30.0, seed=0):
    """A loud tone and noise, with a flaw that rings at 2.5 kHz and slips a little."""
    rng, t = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    x = 5 * np.sin(2 * np.pi * 700 * t) + rng.normal(size=len(t))
    if order:
        times = np.cumsum(rng.normal(1, 0.005, int(seconds * shaft * order) - 2)) / (shaft * order)
        strikes = np.bincount((times * RATE).astype(int), minlength=len(t))
        ring = np.exp(-900 * t[:80]) * np.sin(2 * np.pi * 2500 * t[:80])
        x += 5 * np.convolve(strikes, ring)[: len(t)]
    return x


def test_the_spectrum_is_welchs():
    x = np.random.default_rng(0).normal(size=(3, 2, 1000)).cumsum(axis=-1).astype(np.float32)
    density = scipy.signal.welch(x, nperseg=256, detrend=False)[1]
    assert_allclose(spectra.power_spectrum(x, 256), density[..., 1:113] / 256, rtol=2e-2)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e15])
def test_levels_are_those_of_the_whole_recording_in_any_unit(unit):
    x = np.random.default_rng(0).laplace(size=(8 * 2048, 2)) * np.linspace(1, 3, 8 * 2048)[:, None]
    levels = window_stats(recording(unit * (x + 7)).open(), FRAMING).levels.over()
    assert_allclose(levels.rms, unit * x.std(axis=0), rtol=2e-3)
    assert_allclose(levels.peak, unit * np.abs(x).max(axis=0), rtol=1e-2)
    assert_allclose(levels.kurtosis, scipy.stats.kurtosis(x, fisher=False), rtol=1e-2)


def test_a_tone_shows_in_its_band_at_its_rms():
    tone = 3 * np.sin(2 * np.pi * 1100 * np.arange(RATE) / RATE)
    gauge, _ = IndicatorExtractor.choose([recording(tone)], (), {})
    row = dict(zip(gauge.columns, gauge.row(gauge.window_stats(recording(tone))), strict=True))
    assert row["ch1 1000-1250 Hz"] == pytest.approx(3 / 2**0.5, rel=1e-3)
    assert row["ch1 kurtosis"] == pytest.approx(1.5, rel=1e-2) and row["ch1 750-1000 Hz"] < 1e-2


def test_the_envelope_gives_the_depth_and_rate_of_a_modulation():
    n = np.arange(2**16)
    noise = np.random.default_rng(0).normal(size=len(n))
    depth = envelope.envelope_spectrum(noise * np.sqrt(1 + 0.5 * np.cos(2 * np.pi * n / 128)))
    assert depth.argmax() == 512 and depth.max() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("hertz", "passed"), [(2, 0), (10, 0.5**0.5), (29.5, 1), (1000, 0.5**0.5)])
def test_the_velocity_is_that_of_a_tone_between_10_and_1000_hz(hertz, passed):
    tone = 0.3 + 0.05 * np.sin(2 * np.pi * hertz * np.arange(5 * RATE) / RATE)
    (each,) = select([tone], "test", rate=RATE, sensitivity=10).items
    whole = 0.5 * 9806.65 / (2 * np.pi * hertz) / 2**0.5
    assert velocity(each, each.open())[0] / whole == pytest.approx(passed, abs=0.015)


def test_a_stray_clip_sets_no_window_but_a_class_of_short_recordings_does():
    assert usable_length([16_000, 15_000, 300], [16_000]) == 15_000
    assert usable_length([16_000] * 9, [300, 320]) == 300


def test_a_manifest_over_time_becomes_a_table_of_indicators(tmp_path):
    days = [bearing(), bearing(seed=1), np.zeros(4 * RATE), bearing(BEARING["outer"])]
    for day, x in enumerate(days):  # the last at another rate
        x, rate = (scipy.signal.resample_poly(x, 2, 1), 2 * RATE) if day == 3 else (x, RATE)
        soundfile.write(tmp_path / f"{day}.wav", x / 20, rate)
    table = pd.DataFrame({"path": [f"{k}.wav" for k in range(4)], "unit": "A", "time": range(4)})
    table.to_csv(tmp_path / "manifest.csv", index=False)
    sheet, _ = indicator_sheet(
        find_manifest(tmp_path, Format()), None, rpm=1800, orders=BEARING, sensitivity=1
    )
    cells = sheet.cells.reset_index(drop=True)
    assert list(cells.columns[:4]) == ["unit", "time", "rpm", "ch1 rms"]
    assert_allclose(cells["ch1 rms"][[0, 1]], np.std(days[:2], axis=1) / 20, rtol=1e-2)
    assert cells.iloc[2, 3:].isna().all() and "2.wav is silent" in sheet.notes[1]
    assert cells["ch1 velocity"][0] > 0
    rise = cells.iloc[3, 3:] / cells.iloc[0, 3:]
    assert rise["ch1 envelope outer"] > 2 > rise["ch1 envelope ball"]
