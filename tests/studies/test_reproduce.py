import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from semlink import Bundle, Link, samples
from semlink.images import sources
from semlink.polar.design import Design
from semlink.studies import vit
from semlink.studies.curves import Curves
from semlink.studies.paper_jpeg import PaperJpeg
from semlink.studies.reproduction import Study
from semlink.studies.sweeping import sweep


@pytest.fixture
def reproduce(semlink, monkeypatch):
    """Runs a study on the samples in place of the data sets, without each sweep's own plots."""
    small = samples.photos()[:, 4::8, 4::8]
    datasets = {"mnist": samples.digits(), "cifar10": (small, np.array([0, 3, 0, 0]))}
    for module in sources, vit:
        monkeypatch.setattr(module, "load_plugin", lambda group, name: lambda: datasets[name])
    monkeypatch.setattr(Curves, "write", lambda curves, folder: None)
    return lambda name: json.loads(
        semlink("reproduce", name, "--limit", 20, "--workers", 1, "--json").stdout
    )


def test_the_autoencoder_papers_figures(reproduce):
    tables = reproduce("autoencoder")
    assert sorted(path.stem for path in Path("out").glob("*.png")) == [
        f"figure-{number:02}" for number in range(6, 16)
    ]
    assert tables["The code"]["fer"][1] == pytest.approx(0.73, abs=0.1)
    psnr_db = tables["MNIST, PSNR under bit errors"]
    clean, hardened, jpeg = (
        psnr_db[m] for m in ("digits-paper", "digits-paper:ber2.5", "paper-jpeg")
    )
    assert len(psnr_db) == 1 + 8 + 1
    assert clean[0] > jpeg[0] + 2
    assert hardened[3] > clean[3] > jpeg[3]


def test_the_vit_papers_figures(reproduce):
    for table in reproduce("vit").values():
        assert table["snr_db"] == list(range(0, 41, 5))
        assert (np.array(table["photo-paper"]) > table["qam256"])[:3].all()
    assert Path("out/samples.png").exists() and Path("out/ssim.png").exists()


@pytest.mark.slow
def test_the_comparison(reproduce):
    photos = reproduce("comparison")["CIFAR-10, PSNR"]
    assert (np.array(photos["avif-capacity"]) > photos["avif"]).all()
    assert Path("out/headline.png").exists()


def test_the_papers_jpeg_spends_twice_the_replicas_symbols():
    with Link(PaperJpeg(Design().code(2.5)), ebn0_db=6) as link:
        result = link.send(samples.digits()[0][:20])
    assert result.symbols_per_image == 409.6
    assert result.psnr_db > 14


def test_retraining_runs_once_for_each_length(tmp_path, monkeypatch):
    commands = []

    def train(command, **options):
        commands.append(command[1:])
        shutil.copytree(Bundle.open("digits").folder, command[command.index("--out") + 1])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", train)
    trial, whole = Study(tmp_path, retrain=True, epochs=0.5), Study(tmp_path, retrain=True)
    short, again, long = (study.bundle("digits").folder for study in (trial, trial, whole))
    assert short == again != long
    words = ["-m", "semlink", "train", "--like", "digits", "--from-scratch", "--out"]
    assert commands == [[*words, str(short), "--epochs", "0.5"], [*words, str(long)]]


def test_avif_is_as_strong_as_the_published_bpg_baselines(shared):
    """Yoo et al. report 29.73 dB over LDPC and 31.59 dB at capacity, on the whole test set."""
    sheet = np.asarray(Image.open(shared / "data/cifar10/test_batch.webp").convert("RGB"))
    pictures = sheet[:32, : 64 * 32].reshape(32, 64, 32, 3).swapaxes(0, 1)
    coded, bound = sweep(["avif", "avif-capacity"], pictures, snr_db=10, workers=1).points
    assert 29.73 < coded["psnr_db"] < bound["psnr_db"]
    assert bound["psnr_db"] == pytest.approx(31.59, abs=0.5)
