import csv
import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from semlink import Bundle, Link, SemlinkError, samples
from semlink.baselines import open_baseline
from semlink.fpga.model import ModelFpga
from semlink.radio import RadioSettings
from semlink.radio.duplex import DuplexRadio
from semlink.studies import workers
from semlink.studies.bench import Bench
from semlink.studies.contenders import StoredBundle
from semlink.studies.curves import Curves
from semlink.studies.sweeping import sweep
from semlink_sim.pluto.bench import Bench as Plutos
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.clock import SampleClock

DIGITS, LABELS = samples.digits()
PHOTOS = samples.photos()
TWO_SHARDS = {"images": np.tile(DIGITS, (7, 1, 1)), "labels": np.tile(LABELS, 7)}
JOB = {"models": ["digits", "jpeg"], "snr_db": [1.5, 4], **TWO_SHARDS}


@pytest.fixture(scope="module")
def reference():
    return sweep(**JOB, workers=1)


@pytest.fixture
def no_files(monkeypatch):
    """Drawing takes longer than these sweeps."""
    monkeypatch.setattr(Curves, "write", lambda curves, folder: None)


def test_a_point_is_what_the_link_gives(reference):
    with Link("digits", radio="ideal") as link:
        clean = link.send(DIGITS, LABELS)
    point = sweep("digits", **TWO_SHARDS, snr_db=9, workers=1).points[0]
    for key in "psnr_db", "psnr_pooled_db", "ssim", "accuracy", "symbols_per_image":
        assert point[key] == pytest.approx(clean.report[key], rel=1e-4)
    assert point["snr_db_measured"] == pytest.approx(9, abs=0.05)
    assert reference.at("digits", 1.5)["frames_lost"] > 0
    assert {point["symbols_per_image"] for point in reference.points} == {204.8}


def test_the_seed_decides_the_noise(reference):
    other = sweep("digits", **TWO_SHARDS, snr_db=1.5, seed=1, workers=1)
    assert other.points[0]["psnr_db"] != reference.at("digits", 1.5)["psnr_db"]


def test_pictures_are_encoded_once_for_all_points_and_decoders(monkeypatch):
    encoded, encode = [], ModelFpga.encode
    monkeypatch.setattr(ModelFpga, "encode", lambda f, t: encoded.append(len(t)) or encode(f, t))
    models = ["digits-paper", "digits-paper:ber2.5", "digits"]
    curves = sweep(models, pictures := DIGITS[50:7:-1], ber=[0, 0.01, 0.02], workers=1)
    assert encoded == [len(pictures)] * 2
    for model in models:
        with Link(model, radio="ideal") as link:
            assert curves.at(model, 0)["psnr_db"] == pytest.approx(link.send(pictures).psnr_db)


def test_a_sweep_without_accuracy_leaves_no_earlier_plot_of_it(semlink):
    np.save("in.npy", DIGITS[:10])
    np.save("labels.npy", LABELS[:10])
    Path("out").mkdir()
    for earlier in "results.json", "accuracy.png":
        Path("out", earlier).touch()
    words = "sweep in.npy --labels labels.npy --snr-db 5 --no-accuracy --workers 1 --json"
    assert json.loads(semlink(*words.split()).stdout)["points"][0]["accuracy"] is None
    assert not Path("out/accuracy.png").exists()


def test_a_board_encodes_every_trial_and_loads_each_overlay_once(monkeypatch):
    events = []

    class Board(ModelFpga):
        def __init__(self, spec, bundle):
            super().__init__(bundle)
            events.append(bundle.name)

        def encode(self, tiles):
            events.append("encode")
            return super().encode(tiles)

    monkeypatch.setattr("semlink.studies.bench.open_fpga", Board)
    job = {"models": ["digits", "digits-far"], "images": DIGITS[:20], "snr_db": [1, 2]}
    assert sweep(**job, fpga="board").points == sweep(**job, workers=1).points
    assert events == ["digits", "encode", "encode", "digits-far", "encode", "encode"]


def test_worker_processes_give_the_same_results(reference):
    assert sweep(**JOB, workers=2) == reference


def test_a_codec_that_cannot_be_copied_is_named_as_the_cause():
    codec = open_baseline("qam256")
    codec.device = threading.Lock()
    with pytest.raises(SemlinkError, match="one worker"):
        sweep(codec, PHOTOS[0], snr_db=5, workers=2)


def test_a_dask_cluster_gives_the_same_results(reference, monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "n_workers": 1, "threads_per_worker": 1}
    # Even with no dashboard the scheduler serves HTTP, and it must do so on loopback too.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options, scheduler_kwargs=quiet) as cluster:
        assert sweep(**JOB, scheduler=cluster.scheduler_address) == reference
        assert cluster.scheduler.n_tasks >= 8
        # A worker without numba would give the baselines fewer bits, and nothing would say so.
        monkeypatch.setattr(workers, "versions", lambda: {"semlink": "0.0"})
        with pytest.raises(SemlinkError, match="with no accelerator"):
            sweep(**JOB, scheduler=cluster.scheduler_address)


def test_a_cluster_finds_a_shipped_bundle_by_its_name():
    stored = StoredBundle.of(Bundle.open("digits-paper:ber2.5"))
    assert (stored.model, stored.variant) == ("digits-paper", "ber2.5")


def test_an_interrupted_sweep_resumes_with_the_same_results(
    reference, tmp_path, monkeypatch, no_files
):
    ran, run = [], Bench.run

    def interrupted_once(bench, trial):
        ran.append(trial.key)
        if len(ran) == 6:
            raise KeyboardInterrupt
        return run(bench, trial)

    monkeypatch.setattr(Bench, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        sweep(**JOB, workers=1, out=tmp_path)
    journal = tmp_path / "unfinished.jsonl"
    journal.write_bytes(journal.read_bytes()[:-40])  # as after a power cut
    assert sweep(**JOB, workers=1, out=tmp_path) == reference
    assert ran[6:8] == ran[4:6] and len(ran) == 10
    assert not journal.exists()


@pytest.mark.parametrize("change", [{"seed": 1}, {"radio": "rayleigh"}, {"images": PHOTOS[1]}])
def test_another_job_takes_nothing_from_the_journal(tmp_path, monkeypatch, change):
    job = {"models": "qam256", "images": PHOTOS[0], "snr_db": 10, "workers": 1}
    monkeypatch.setattr(Curves, "write", lambda curves, folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep(**job, out=tmp_path)
    monkeypatch.setattr(Curves, "write", lambda curves, folder: None)
    assert sweep(**job | change, out=tmp_path).points == sweep(**job | change).points


def test_bit_errors_have_the_rate_that_was_asked_for():
    clean, noisy = sweep("qam256", np.zeros_like(PHOTOS), ber=[0, 0.01], workers=1).points
    squared_error = 0.01 * sum(4**bit for bit in range(8)) + 0.01**2 * (255**2 - 21845)
    assert clean["psnr_db"] > 90
    assert noisy["psnr_pooled_db"] == pytest.approx(10 * np.log10(255**2 / squared_error), abs=0.15)


def test_bit_errors_reach_the_neural_decoder():
    points = sweep("digits", DIGITS, ber=[0, 0.02, 0.5], labels=LABELS, workers=1).points
    assert points[0]["psnr_db"] > points[1]["psnr_db"] + 1 > points[2]["psnr_db"] + 5
    assert points[2]["accuracy"] < 0.25


def test_a_baseline_gets_the_es_n0_of_its_model():
    curves = sweep(["jpeg", "digits"], DIGITS, ebn0_db=4, limit=20, workers=1)
    assert [point["snr_db"] for point in curves.points] == pytest.approx([2.928] * 2, abs=1e-3)
    assert [point["images"] for point in curves.points] == [20, 20]


def test_on_a_radio_the_gain_is_stepped_and_the_contenders_take_turns(monkeypatch):
    order, carry = [], DuplexRadio.carry

    def noting(radio, bursts):
        order.extend(burst.header.codec_id for burst in bursts)
        return carry(radio, bursts)

    monkeypatch.setattr(DuplexRadio, "carry", noting)
    with Plutos(SampleClock(), Channel()) as plutos:
        curves = sweep(
            ["digits", "jpeg"],
            TWO_SHARDS["images"][:160],
            tx_gain_db=[-46, -40],
            radio=plutos.uris[0],
            rx_radio=plutos.uris[1],
            settings=RadioSettings(timeout_s=60),
        )
    sounding, ours, theirs = order[:3]
    assert order == [sounding, ours, theirs] * 4
    weak, strong = curves.of("jpeg")
    assert strong["snr_db_measured"] - weak["snr_db_measured"] == pytest.approx(6, abs=1)
    assert strong["psnr_db"] > weak["psnr_db"] + 2
    assert weak["frames_lost"] == strong["frames_lost"] == 0
    assert curves.about["plotted_against"] == "snr_db_measured"


def test_a_codec_object_with_an_awkward_name_stays_text(tmp_path):
    codec = open_baseline("qam256")
    codec.info = replace(codec.info, name=(name := "=1+1 <b>$\\nonsense$ é"))
    sweep(codec, PHOTOS[0, :10, :10], snr_db=5, workers=1, out=tmp_path)
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["model"] == "'" + name
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>" not in page and "&lt;b&gt;" in page


@pytest.mark.filterwarnings("error:Glyph")
def test_a_folders_name_in_any_script_stays_text(tmp_path):
    (folder := tmp_path / "写真 <i>").mkdir()
    Image.fromarray(PHOTOS[0, :10, :10]).save(folder / "a.png")
    sweep("qam256", folder, snr_db=5, workers=1, out=tmp_path / "out")
    assert "写真 &lt;i&gt;" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_command_writes_everything_and_names_a_broken_file(semlink):
    Path("in").mkdir()
    Image.fromarray(PHOTOS[0]).save("in/a.png")
    Image.fromarray(PHOTOS[1, :50, :90, 0]).save("in/b.png")
    Path("in/c.png").write_text("no picture")
    words = "sweep in --model jpeg --model qam256 --snr-db -2,0:10:5 --workers 1 --json"
    result = semlink(*words.split())
    printed, stored = json.loads(result.stdout), Curves.load("out/results.json")
    assert result.exit_code == 1 and "c.png" in printed["unreadable"][0]
    assert printed == stored.to_json()
    assert [(p["snr_db"], p["images"]) for p in stored.of("jpeg")] == [
        (x, 2) for x in (-2, 0, 5, 10)
    ]
    assert {"seed", "versions", "models", "fpga", "radio"} < set(printed)
    assert all(
        Path(f"out/{m}.{k}").stat().st_size for m in ("psnr_db", "ssim") for k in ("png", "pdf")
    )
    page = Path("out/report.html").read_text("utf-8")
    assert page.count("src=") == page.count('src="data:') == 2 + 2 * 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--snr-db 5:0", "FIRST:LAST:STEP"),
        ("--snr-db 0:1:0", "FIRST:LAST:STEP"),
        ("--snr-db 0:1e9", "at most 1000"),
        ("--snr-db nan", "finite"),
        ("--snr-db 0,500", "between -100 and 100"),
        ("--snr-db 1 --ber 0", "one axis"),
        ("--ber 2.5", "0.025"),
        ("--ber 0 --radio rayleigh", "takes no radio"),
        ("--ber 0 --model jpeg-capacity", "sends no bits"),
        ("--ber 0 --model jpeg", "jpeg@10"),
        ("--tx-gains-db -30", "URI"),
        ("--model digits", "Two models"),
        ("--model nothing", "neither"),
    ],
)
def test_mistakes_get_one_message(semlink, options, cause):
    np.save("in.npy", DIGITS[:10])
    result = semlink("sweep", "in.npy", "--model", "digits", "--workers", 1, *options.split())
    assert result.exit_code and cause in result.stderr


def test_plots_never_land_among_the_inputs(tmp_path):
    Image.fromarray(PHOTOS[0]).save(tmp_path / "ssim.png")
    with pytest.raises(SemlinkError, match="mix with the pictures"):
        sweep("jpeg", tmp_path, snr_db=5, out=tmp_path)


def test_results_of_a_newer_format_are_refused(tmp_path):
    (path := tmp_path / "results.json").write_text('{"format_version": 2, "points": []}')
    with pytest.raises(SemlinkError, match="Upgrade"):
        Curves.load(path)
