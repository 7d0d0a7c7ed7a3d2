"""A recording's channels and rate, from files as loggers and MATLAB write them."""

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile
from numpy.testing import assert_allclose

from wearcast.data import simulate
from wearcast.data.options import Format
from wearcast.data.vibration.reading.signals import among_channels, open_signal
from wearcast.errors import DataError

X, Y = (simulate.gearbox(fault, seconds=0.25) for fault in ("worn", "chipped"))
COUNT = np.arange(len(X))


def read(source, *channels):
    signal = open_signal(source, Format(), "x", channels)
    return signal.read(0, signal.length), signal


@pytest.mark.parametrize("start", [0, 990_000, 940_000])
def test_a_channels_number_is_its_column_wherever_the_clock_wraps(tmp_path, start):
    micros = start + 39 * COUNT
    table = np.column_stack([micros // 10**6, micros % 10**6, X, Y])
    np.savetxt(tmp_path / "a.csv", table, delimiter=",")
    assert_allclose(read(tmp_path / "a.csv", "3")[0][:, 0], X)
    with pytest.raises(DataError, match=r"no channel '2'.*3, 4"):
        read(tmp_path / "a.csv", "2")


def test_an_old_models_numbers_skip_the_time():
    table = pd.DataFrame({"time": COUNT / 8000, "x": X, "y": Y})
    assert_allclose(read(table, *among_channels(("2",)))[0][:, 0], Y)


@pytest.mark.parametrize(
    ("name", "time", "rate"),
    [
        ("Time (s)", COUNT / 8000, 8000),
        ("time_msec", COUNT / 8, 8000),
        ("t [µs]", COUNT * 125, 8000),
        ("timestamp", 1.7e12 + COUNT / 8, 8000),
        ("timestamp", 1_700_000_000 * 10**9 + COUNT * 125_000, 8000),
        ("time", COUNT / 8, None),
        ("samples", COUNT, None),
    ],
)
def test_the_rate_of_a_time_column(name, time, rate):
    assert read(pd.DataFrame({name: time, "x": X}))[1].rate == (
        rate and pytest.approx(rate, rel=1e-5)
    )


@pytest.mark.parametrize(
    ("scalars", "rate"),
    [
        ({"sr": 8000, "rate": 25, "freq": 1200}, 8000),
        ({"rate": 25}, None),
        ({"freq": 1200}, None),
        ({"rate": 8000}, 8000),
        ({"fs": np.nan}, None),
    ],
)
def test_a_shafts_rate_is_no_sample_rate(tmp_path, scalars, rate):
    scipy.io.savemat(tmp_path / "a.mat", {"bearing": {"gs": X} | scalars})
    np.savez(tmp_path / "a.npz", gs=X, __function_workspace__=np.zeros(99, "u1"), **scalars)
    assert read(tmp_path / "a.mat")[1].rate == read(tmp_path / "a.npz")[1].rate == rate


def test_structs_keep_their_own_fields_and_rates(tmp_path):
    logged = [{"Name": "force", "Data": Y[:50]}, {"Name": "vibration", "Data": Y}]
    rig = {"de": {"x": X, "fs": 8000}, "fe": {"x": Y, "fs": 4000}, "Y": np.array(logged)}
    scipy.io.savemat(path := tmp_path / "a.mat", {"rig": rig})
    for channel, samples, rate in (
        ("*de.x", X, 8000),
        ("rig.fe.x", Y, 4000),
        ("vibration", Y, None),
    ):
        found, signal = read(path, channel)
        assert_allclose(found, samples[:, None])
        assert signal.rate == rate


def test_a_mat_file_of_version_7_3(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, value in {"rig/x": X[None], "rig/Fs": [[8000.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    found, signal = read(path)
    assert_allclose(found[:, 0], X)
    assert signal.rate == 8000


def test_a_labview_file(tmp_path):
    head = (
        "LabVIEW Measurement\t\n***End_of_Header***\t\nSamples\t2000\t\n***End_of_Header***\t\t\n"
    )
    rows = "".join(f"{k / 8000:.6f}\t{x:.8f}\n" for k, x in enumerate(X))
    (tmp_path / "a.lvm").write_text(f"{head}X_Value\tAcceleration\tComment\n{rows}")
    found, signal = read(tmp_path / "a.lvm", "acceleration")
    assert_allclose(found[:, 0], X, atol=1e-8)
    assert signal.rate == 8000


def test_a_cut_or_unfinished_wav_file_says_so(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", X, 8000)
    whole, (samples, signal) = path.read_bytes(), read(path)
    assert not signal.notes
    path.write_bytes(whole[:-1000])
    assert "cut short, to 75%" in read(path)[1].notes[0]
    for size in (b"\0" * 4, b"\xff" * 4):
        path.write_bytes(whole[:4] + size + whole[8:40] + size + whole[44:])
        assert_allclose(read(path)[0], samples)
        assert not any("cut" in note for note in read(path)[1].notes)


def test_a_loggers_clock_that_counts_within_each_second(tmp_path):
    signs = pd.DataFrame({"us": COUNT * 5000 % 10**6, "CH1": X}).astype({"CH1": object})
    signs["CH1"] = [f"{'-' if x < 0 else '+'} {abs(x):.8f}" for x in X]
    signs.assign(Date="2024/1/24").to_csv(tmp_path / "a.csv", index=False)
    found, signal = read(tmp_path / "a.csv")
    assert (signal.names, signal.rate) == (("CH1",), 200)
    assert_allclose(found[:, 0], X, atol=1e-8)


def test_settings_above_a_table(tmp_path):
    settings = "Title:\trun\nLegend\tA\tB\nVolts/Unit\t1\t1\n\nData\n"
    (path := tmp_path / "a.csv").write_text(
        settings + "".join(f"{x}\t{y}\t\n" for x, y in zip(X, Y, strict=True))
    )
    with pytest.raises(DataError, match="`skip=5`"):
        read(path)
    assert_allclose(
        open_signal(path, Format(skip=5), "x").read(0, len(X)), np.column_stack([X, Y]), rtol=1e-6
    )


def test_rows_for_the_times_of_another_channel_are_no_samples():
    time = np.sort(np.append(COUNT / 2000, 0.00023 + np.arange(99) / 100))
    found, signal = read(pd.DataFrame({"time": time, "x": np.interp(time, COUNT / 2000, X)}))
    assert_allclose(found[:, 0], X, atol=1e-6)
    assert signal.rate == 2000 and "99 rows" in signal.notes[0]
    uneven = np.cumsum(np.random.default_rng(0).uniform(0.1, 1, len(X))) / 2000
    with pytest.raises(DataError, match=r"uneven|jumps"):
        read(pd.DataFrame({"time": uneven, "x": X}))
    rounded = pd.DataFrame({"time": (COUNT / 6400).round(4), "x": X})
    assert read(rounded)[1].rate == pytest.approx(6400, rel=1e-3)


def test_a_tdms_file(tmp_path):
    with nptdms.TdmsWriter(path := tmp_path / "a.tdms") as file:
        step = {"wf_increment": 1 / 25_600}
        file.write_segment(
            [nptdms.ChannelObject("Rig", name, x, step) for name, x in (("ai0", X), ("ai1", Y))]
        )
    found, signal = read(path)
    assert (signal.names, signal.rate) == (("ai0", "ai1"), 25_600)
    assert_allclose(found, np.column_stack([X, Y]))


def test_a_uff_file_gives_its_time_responses(tmp_path):
    common = dict.fromkeys(["rsp_node", "rsp_dir", "ref_node", "ref_dir", "abscissa_spacing"], 1)
    sets = [
        common
        | {"type": 58, "func_type": kind, "id1": name, "data": x.astype(float), "x": COUNT / 12_800}
        for kind, name, x in ((1, "Housing", X), (12, "Spectrum", Y))
    ]
    pyuff.UFF(str(path := tmp_path / "a.uff")).write_datasets(sets, "overwrite")
    found, signal = read(path)
    assert (signal.names, signal.rate) == (("Housing",), 12_800)
    assert_allclose(found[:, 0], X, atol=1e-5)
