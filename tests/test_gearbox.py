import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile
from numpy.testing import assert_allclose

from wearcast.data import simulate
from wearcast.data.options import Format
from wearcast.data.simulate import FAULTS, RATE
from wearcast.data.vibration import framing, spectra
from wearcast.data.vibration.reading import signals
from wearcast.data.vibration.reading.recordings import find_recordings
from wearcast.errors import DataError
from wearcast.gearbox import FaultClassifier, baselines, evaluation
from wearcast.gearbox.verdict.calibration import Temperature

WORN = simulate.gearbox("worn", 24.5, seed=99)
TWO = np.column_stack([WORN, WORN[::-1]])[:4000]
TIMED = pd.DataFrame({"Time (s)": np.arange(4000) / RATE, "x": TWO[:, 0], "y": TWO[:, 1]})

WRITERS = {
    "16.wav": lambda path: soundfile.write(path, TWO, RATE, "PCM_16"),
    "24.WAV": lambda path: soundfile.write(path, TWO, RATE, "PCM_24", format="WAV"),
    "float.wav": lambda path: soundfile.write(path, TWO, RATE, "FLOAT"),
    "timed.csv": lambda path: TIMED.assign(label="worn").to_csv(path, index=False),
    "german.csv": lambda path: path.write_text(
        "Messung 3\n\n" + TIMED.to_csv(index=False, sep=";", decimal=",")
    ),
    "bare.txt": lambda path: np.savetxt(path, TIMED),
    "rows.mat": lambda path: scipy.io.savemat(path, {"data": TWO.T, "Fs": RATE, "rpm": 1500}),
    "struct.mat": lambda path: scipy.io.savemat(
        path, {"run": {"a": TWO[:, 0], "b": TWO[:, 1], "sr": RATE}}
    ),
    "named.npz": lambda path: np.savez(path, x=TWO, rate=RATE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples_and_rate(tmp_path, name):
    WRITERS[name](tmp_path / name)
    signal = find_recordings(tmp_path / name)[0].open()
    assert signal.rate == RATE
    assert_allclose(signal.read(0, signal.length), TWO, atol=4e-5)
    assert_allclose(signal.pick(("#2",)).read(10, 20)[:, 0], TWO[10:20, 1], atol=4e-5)


def test_one_column_with_decimal_commas(tmp_path):
    pd.Series(WORN[:300]).to_csv(
        tmp_path / "a.txt", sep=";", decimal=",", index=False, header=False
    )
    assert_allclose(
        find_recordings(tmp_path / "a.txt")[0].open().read(0, 300)[:, 0], WORN[:300], atol=1e-12
    )


def test_variables_are_picked_by_pattern(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X1_DE_time": WORN, "tacho": WORN[:50]})
    (recording,) = find_recordings(tmp_path / "a.mat")
    with pytest.raises(DataError, match="`channels`"):
        recording.open()
    assert recording.open(("*_de_time",)).length == len(WORN)


def test_manifests_as_people_save_them(gears, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(
        f"Gearbox tests\n\nPath;LABEL;Group;Rate\n{gears}/worn/20.wav; worn "
        f";007;8000\n;;;\n{gears}\\healthy\\20.wav;1;7;\n"
    )
    assert [(r.label, r.group, r.open().rate) for r in find_recordings(path)] == [
        ("worn", "007", RATE),
        ("1", "7", RATE),
    ]
    path.write_text(
        "path,rate\n"
        + "".join(
            f"{gears}/worn/{n}.wav,{rate}\n" for n, rate in ((20, "?"), (23, RATE), (26, RATE))
        )
    )
    with pytest.raises(DataError, match="row 2, column 'rate'"):
        find_recordings(path)
    path.write_text("path,label\nabsent.wav,worn\n")
    with pytest.raises(DataError, match=r"row 2.*no file"):
        find_recordings(path)


def test_blocks_resample_as_if_in_one_piece(monkeypatch):
    t = np.arange(44_100) / 44_100
    signal = signals.Signal(
        "tone",
        lambda a, b: (np.sin(2000 * t) + np.sin(50_000 * t))[a:b, None],
        len(t),
        ("",),
        44_100,
    )
    monkeypatch.setattr(framing, "BLOCK", 6000)
    got = np.concatenate(
        [windows[:, 0].ravel() for _, windows in framing.blocks(signal, 8000, 500, 500)]
    )
    assert_allclose(
        got[50:-50], np.sin(2000 * np.arange(8000) / 8000)[50:-50], atol=1e-3
    )  # no alias of the high tone


def test_fft_amplitudes_are_the_first_bins_above_dc():
    window = 5 + 2 * np.sin(2 * np.pi * 7 * np.arange(1000) / 1000)
    assert_allclose(
        spectra.amplitudes(window[None, None], 50)[0, 0], 2 * (np.arange(1, 51) == 7), atol=1e-6
    )
    assert_allclose(
        spectra.amplitudes(window[None, None], 3, (0.6, 11))[0, 0], [0, 2, 0], atol=1e-6
    )


def test_it_diagnoses_an_unseen_speed_at_any_gain(classifier):
    recordings = [
        gain * simulate.gearbox(fault, 24.5, seed=99) + gain
        for fault in FAULTS
        for gain in (1, 0.001)
    ]
    table = classifier.predict(recordings, rate=RATE)
    assert list(table["label"]) == list(np.repeat(FAULTS, 2))
    assert_allclose(table["probability"][::2], table["probability"][1::2], atol=1e-4)
    assert table["probability"].max() <= 13 / 14  # twelve recordings can vouch for no more
    assert (
        classifier.evaluate(recordings, np.repeat(FAULTS, 2), rate=RATE).figures["accuracy"] > 0.95
    )
    assert "not been tried on another machine" in classifier.fitted_.held_out["protocol"]


@pytest.mark.parametrize(
    ("samples", "note"),
    [
        (np.full(8000, 0.3), "silent"),
        (WORN[:500], "too short"),
        (WORN.clip(-0.08, 0.08), "clipped"),
        (np.random.default_rng(0).normal(size=8000), "unfamiliar"),
        (np.random.default_rng(0).normal(size=8000).cumsum(), "unfamiliar"),
    ],
)
def test_what_cannot_be_judged_gets_a_note_and_no_verdict(classifier, samples, note):
    (row,) = classifier.predict(samples, rate=RATE).to_dict("records")
    assert row["label"] is None and np.isnan(row["probability"]) and row["note"].startswith(note)


def test_another_rate_is_resampled_or_refused(classifier, gears):
    assert (
        classifier.predict(simulate.gearbox("worn", rate=22_050), rate=22_050)["label"][0] == "worn"
    )
    refusals = {
        "lacks part of the band": (WORN, 4000),
        "`rate": (WORN, None),
        "says that its rate": (gears / "worn/20.wav", 9000),
        "2 channels": (TWO, RATE),
        "sample 4": (np.r_[1, 2, 3, np.nan, WORN], RATE),
    }
    for message, (data, rate) in refusals.items():
        with pytest.raises(DataError, match=message):
            classifier.predict(data, rate=rate)


def test_the_rate_cannot_become_the_diagnosis(tmp_path):
    for label, rate in (("slow", 8000), ("fast", 32_000)):
        (tmp_path / label).mkdir()
        for seed in range(4):
            soundfile.write(
                tmp_path / label / f"{seed}.wav",
                simulate.gearbox(seed=seed + rate, rate=rate),
                rate,
            )
    fitted = FaultClassifier(layers=4, members=4, epochs=1).fit(tmp_path).fitted_
    assert fitted.framing.rate == 8000
    assert np.abs(np.diff(fitted.class_spectra, axis=0)).max() < 0.7  # the noise of the estimate


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = np.column_stack([np.zeros(5000), rng.normal(0, 2, 5000)])
    label = (rng.random(5000) < 1 / (1 + np.exp(-logits[:, 1]))).astype(int)
    assert Temperature.fit(5 * logits, label, 100).value == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize(
    ("recipe", "width", "steps"), [("blstm-freq", 8, 50), ("lstm-time", 4, 128)]
)
def test_the_papers_recipes_learn_and_show_their_insides(recipe, width, steps):
    tones = [
        level * np.sin(0.3 * np.arange(4096)) + np.random.default_rng(0).normal(0, 0.1, 4096)
        for level in (0.2, 1)
    ]
    model = FaultClassifier(recipe, layers=(6, 4), window=128, epochs=40, learning_rate=0.02).fit(
        tones, ["good", "bad"]
    )
    assert model.evaluate(tones, ["good", "bad"]).figures["accuracy"] > 0.95
    assert "Nothing was held out" in model.fitted_.held_out["protocol"]
    final = model.trace(tones[0], window=3)[2, "forward"]["h"]
    assert model.transform(tones[0]).shape == (32, width) and len(final) == steps
    assert_allclose(model.transform(tones[0])[3, :4], final[-1], atol=1e-5)


def test_metrics_by_hand_where_a_class_is_absent():
    p = np.array([[0.8, 0.2, 0], [0.4, 0, 0.6], [0, 1, 0], [0.5, 0.3, 0.2]])
    figures = evaluation.summary(np.array([0, 0, 1, 1]), p)
    assert figures.pop("confusion") == [[1, 0, 1], [1, 1, 0], [0, 0, 0]]
    wanted = {"accuracy": 0.5, "precision": 0.75, "recall": 0.5, "f_measure": (1 / 2 + 2 / 3) / 2}
    assert figures == pytest.approx(wanted | {"brier": (0.08 + 0.72 + 0 + 0.78) / 4})


def test_the_classes_are_an_array_as_in_scikit_learn(classifier):
    best = classifier.predict_proba([WORN, WORN], rate=RATE).argmax(axis=1)
    assert classifier.classes_[best].tolist() == ["worn", "worn"]


def test_statistics_by_hand():
    found = baselines.statistics(np.array([[1.0, -1] * 50]))[0]
    wanted = {
        "min": -1,
        "max": 1,
        "mean": 0,
        "std": 1,
        "variance": 1,
        "autocorrelation": -0.99,
        "q1": -1,
        "median": 0,
        "q3": 1,
        "skewness": 0,
        "entropy": np.log(2),
    }
    assert list(found) == pytest.approx(list(wanted.values()))


def test_a_jump_in_time_is_refused():
    with pytest.raises(DataError, match="jumps after sample 2000"):
        signals.open_signal(TIMED.drop(index=range(2000, 2100)), Format(), "table")


def test_phm_at_an_unseen_speed(real_data):
    if not (real_data / "phm2009").is_dir():
        pytest.skip("there is no phm2009 in WEARCAST_DATA")
    recordings = find_recordings(real_data / "phm2009")
    model = FaultClassifier(members=2, folds=0).fit([r for r in recordings if r.group != "40hz"])
    assert model.fitted_.framing.window == 16_384
    assert model.evaluate([r for r in recordings if r.group == "40hz"]).figures["accuracy"] > 0.95
