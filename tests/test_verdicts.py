"""A label must be earned, and "healthy" most of all."""

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from wearcast.data import simulate
from wearcast.data.simulate import RATE
from wearcast.gearbox import FaultClassifier
from wearcast.gearbox.verdict.calibration import beats_chance
from wearcast.gearbox.verdict.discriminant import Discriminant
from wearcast.gearbox.verdict.judge import longest_majority

HEALTHY = simulate.gearbox("healthy", 24.5, 8, seed=99)
TINY = {"layers": 16, "members": 4, "epochs": 6}  # the shared classifier's, so nothing compiles


def verdict(classifier, samples, **options):
    (row,) = classifier.predict(samples, rate=RATE, **options).to_dict("records")
    return row


def test_a_gain_is_forgiven_but_not_a_level_far_above_healthy(classifier):
    for gain in (0.01, 2):
        row = verdict(classifier, gain * HEALTHY)
        assert (row["label"], row["status"]) == ("healthy", "healthy") and np.isnan(row["since"])
        assert row["rms"] == pytest.approx(gain * HEALTHY.std(), rel=0.01)
    row = verdict(classifier, 17 * HEALTHY)
    assert (row["label"], row["status"]) == (None, "abnormal")
    assert "times healthy's RMS" in row["note"]


def test_a_new_line_that_dominates_is_not_healthy(classifier):
    tone = HEALTHY.std() * np.sin(2 * np.pi * 24.5 * np.arange(len(HEALTHY)) / RATE)
    assert verdict(classifier, HEALTHY + 0.1 * tone)["status"] == "healthy"
    row = verdict(classifier, HEALTHY + 2 * tone)
    assert (row["label"], row["status"]) == (None, "abnormal") and "line at 23.4" in row["note"]


def test_a_named_order_vetoes_healthy(classifier):
    """Impacts replace half of the noise in a quiet band, so the spectrum hardly changes."""
    times = np.random.default_rng(0).normal(1, 0.005, 700).cumsum() * RATE / (3.585 * 24.5)
    in_band = np.fft.rfftfreq(len(HEALTHY), 1 / RATE) > 2500
    noise, impacts = (
        np.fft.irfft(np.fft.rfft(each) * in_band)
        for each in (HEALTHY, np.bincount(times.astype(int), minlength=len(HEALTHY)))
    )
    x = HEALTHY - noise + 0.5**0.5 * (noise + impacts * noise.std() / impacts.std())
    assert verdict(classifier, x)["status"] == "healthy"
    row = verdict(classifier, x, rpm=1470, orders="outer=3.585")
    assert (row["status"], row["label"], row["orders"]) == ("fault", None, "outer")
    assert list(row)[:2] == ["path", "status"] and row["p_order"] > 0.9


def test_a_batch_unlike_training_looks_like_another_machine(classifier):
    others = list(np.random.default_rng(0).normal(size=(3, RATE)).cumsum(axis=1))
    assert classifier.predict(others, rate=RATE)["note"].str.contains("another machine").all()
    mixed = classifier.predict([*others, HEALTHY, HEALTHY], rate=RATE)
    assert not mixed["note"].str.contains("another machine").any()


def test_eval_says_when_it_is_given_the_training_data(classifier, gears):
    assert "12 of the 12 recordings were in training" in classifier.evaluate(gears).notes[0]
    assert classifier.evaluate([HEALTHY], ["healthy"], rate=RATE).notes == ()


def test_a_few_knocks_are_not_healthy(classifier):
    x = HEALTHY.copy()
    x[5 * RATE : 6 * RATE : 1500] += 12 * x.std()
    row = verdict(classifier, x)
    assert row["status"] != "healthy" and row["label"] != "healthy"
    assert 4 <= row["since"] <= 5.3 and row["kurtosis"] > 3


def test_an_unknown_sound_is_abnormal_and_the_note_names_its_band(classifier):
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=len(HEALTHY)))
    hertz = np.fft.rfftfreq(len(HEALTHY), 1 / RATE)
    hiss = np.fft.irfft(spectrum * ((hertz > 135) & (hertz < 245)))
    row = verdict(classifier, HEALTHY + 0.3 * hiss)
    assert (row["label"], row["status"]) == (None, "abnormal")
    assert "channel ch1" in row["note"] and "125-250 Hz, by +" in row["note"]


@pytest.mark.parametrize(("seconds", "rate"), [(1, RATE), (2, 22_050), (8, RATE)])
def test_a_fault_in_part_of_a_recording_is_a_fault(classifier, seconds, rate):
    parts = [
        simulate.gearbox(f, 24.5, n, 99, rate) for f, n in (("healthy", 8), ("chipped", seconds))
    ]
    (row,) = classifier.predict(np.concatenate(parts), rate=rate).to_dict("records")
    assert row["label"] == "chipped" and row["since"] == pytest.approx(8, abs=0.3)
    assert "from " in row["note"] and row["p_fault"] > 0.5


def test_labels_drawn_by_lot_give_no_verdicts():
    recordings = [simulate.gearbox("healthy", 25, seed=seed) for seed in range(24)]
    model = FaultClassifier(**TINY).fit(recordings[:18], ["a", "b", "c"] * 6, rate=RATE)
    assert any("no better than chance" in note for note in model.describe()["notes"])
    assert model.predict(recordings, rate=RATE)["label"].isna().all()


def test_naming_machines_widens_no_limit():
    cases = [(f, speed, seed) for f in simulate.FAULTS for speed in (15, 35) for seed in (0, 1)]
    recordings = [simulate.gearbox(f, speed, seed=seed) for f, speed, seed in cases]
    limits = []
    for groups in (None, [f"{fault} {speed}" for fault, speed, _ in cases]):
        model = (
            FaultClassifier(**TINY)
            .fit(recordings, [c[0] for c in cases], groups=groups, rate=RATE)
            .model
        )
        limits.append([model.familiarity.limit, model.safeguards.healthy.distance])
    assert_allclose(*limits)


def test_a_stray_clip_is_left_out_and_shortens_no_window():
    recordings = [simulate.gearbox(f, speed) for f in simulate.FAULTS for speed in (20, 23, 26, 29)]
    labels = [*np.repeat(simulate.FAULTS, 4), "worn"]
    facts = FaultClassifier(**TINY).fit([*recordings, HEALTHY[:300]], labels, rate=RATE).describe()
    assert facts["window"] == 2048 and "recording 13 is too short" in facts["notes"][0]


def test_the_discriminant_ignores_what_varies_within_classes_and_doubts_what_lies_between():
    rng = np.random.default_rng(0)
    centres, nuisance = 0.4 * rng.normal(size=(3, 60)), rng.normal(size=(2, 60))
    label = np.repeat(range(3), 400)

    def draw():
        return (
            centres[label] + 3 * rng.normal(size=(1200, 2)) @ nuisance + rng.normal(size=(1200, 60))
        )

    x, new = draw(), draw()
    ours = Discriminant.fit(np.split(x, 30), label[::40])
    theirs = LinearDiscriminantAnalysis().fit(x, label)
    assert np.mean(ours.logits(new).argmax(axis=1) == label) > theirs.score(new, label) - 0.05
    assert ours.strangeness(centres[0] + 5 * nuisance[0], 0) < ours.limit
    assert ours.strangeness(0.6 * centres[0] + 0.4 * centres[1], 0) > ours.limit


def test_the_longest_majority_by_trying_every_run():
    for flags in np.random.default_rng(0).random((50, 12)) < 0.4:
        votes = np.where(flags, 1, -1)
        best = max(votes[a:b].sum() for a in range(13) for b in range(a, 13))
        assert votes[longest_majority(flags)].sum() == best


def test_a_few_machines_show_less_than_many():
    label, right = np.repeat(range(3), 20), np.tile([True, True, True, False, False], 12)
    assert beats_chance(right, label, 3, 60) and not beats_chance(right, label, 3, 6)


def test_the_page_counts_faults_and_puts_the_worst_first(classifier, wearcast, tmp_path):
    classifier.save("m")
    (tmp_path / "new").mkdir()
    named = {
        "a": HEALTHY,
        "b": 0 * HEALTHY,
        "c": 8 * HEALTHY,
        "d": simulate.gearbox("chipped", 24.5),
    }
    for name, samples in named.items():
        soundfile.write(tmp_path / f"new/{name}.wav", samples, RATE, "FLOAT")
    orders = ("--rpm", 1470, "--orders", "<i>=1")
    rows = wearcast("predict", "m", "new", "--report", "r.html", "--json", *orders).json[
        "predictions"
    ]
    assert [row["status"] for row in rows] == ["healthy", "unsure", "abnormal", "fault"]
    assert [row["orders"] for row in rows] == ["", "", "", "<i>"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>1</b> with a fault" in page and "<i>" not in page
    assert page.count("<button data-plots") == 3
    assert sorted(named, key=lambda name: page.index(f"{name}.wav")) == list("dcba")


def test_inspect_says_silent_clipped_or_too_short(wearcast, tmp_path):
    named = {
        "clipped": HEALTHY.clip(-0.05, 0.05),
        "silent": 0 * HEALTHY,
        "too short": HEALTHY[:300],
    }
    for name, samples in (named | {"": HEALTHY}).items():
        soundfile.write(tmp_path / f"x{name}.wav", samples, RATE)
    files = wearcast("inspect", ".", "--json").json["files"]
    assert [file["note"].split(":")[0] for file in files] == ["", *named]
