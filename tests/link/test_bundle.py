import json
import shutil

import pytest
from PIL import Image

from semlink import Bundle, Link, SemlinkError, samples
from semlink.bundle import shipped_bundles


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(shipped_bundles()["digits"], tmp_path / "mine")


def edit(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.parametrize("name", shipped_bundles())
def test_shipped_bundles_are_whole_and_small(name):
    bundle = Bundle.open(name)
    assert bundle.name == name
    assert sum(file.stat().st_size for file in bundle.folder.iterdir()) < 10e6


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / "decoder.npz").unlink(), "lacks its file decoder.npz"),
        (lambda f: (f / "encoder.npz").write_bytes(b"PK"), "encoder.npz is damaged"),
        (lambda f: (f / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda f: (f / "manifest.json").write_text("[]"), "manifest.json is damaged"),
        (lambda f: edit(f, format_version=2), "version 2.*Upgrade"),
        (lambda f: edit(f, latents=41), "its code carries 1616"),
        (lambda f: edit(f, format_version="1"), "format_version must be a whole number"),
        (lambda f: edit(f, tiled="false"), "tiled must be true or false"),
        (lambda f: edit(f, tile_shape=[28, 28]), "tile_shape must be"),
        (lambda f: edit(f, snr_range_db=[20, 0]), "rising order"),
        (lambda f: edit(f, classes=list(range(10))), "names in quotes"),
        (lambda f: edit(f, sha256=[]), "manifest.json is damaged"),
    ],
)
def test_a_bad_bundle_is_refused_with_the_cause(folder, damage, cause):
    damage(folder)
    with pytest.raises(SemlinkError, match=cause):
        Bundle.open(folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"latents": 20, "latent_bits": 8}, "encoder gives 40 latents"),
        ({"tile_shape": [32, 32, 1]}, "(28, 28, 1).*states .32, 32, 1.|cannot run on"),
        ({"classes": ["odd", "even"]}, "classifier of digits gives 10 classes"),
    ],
)
def test_a_manifest_that_does_not_fit_its_networks_gives_no_result(folder, changes, cause):
    edit(folder, **changes)
    with pytest.raises(SemlinkError, match=cause), Link(folder) as link:
        assert link.send(Image.fromarray(samples.digits()[0][0])).verdicts


def test_a_folder_named_like_a_shipped_bundle_is_not_passed_over(folder, monkeypatch):
    folder = folder.rename(folder.with_name("photo"))
    monkeypatch.chdir(folder.parent)
    with pytest.raises(SemlinkError, match=r"Give \./photo"):
        Bundle.open("photo")
    assert Bundle.open("./photo").folder.samefile(folder)


def test_a_manifest_saved_by_a_windows_editor_opens(folder):
    path = folder / "manifest.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Bundle.open(folder).manifest == Bundle.open("digits").manifest


def test_a_further_decoder_is_chosen_by_name_and_is_the_same_on_the_air(folder):
    shutil.copy(folder / "classifier.npz", folder / "decoder-other.npz")
    sealed = Bundle.seal(folder, Bundle.open(folder).manifest)
    other = Bundle.open(f"{folder}:other")
    assert other.digest == sealed.digest
    assert [step.op for step in other.decoder.steps] == [
        step.op for step in sealed.classifier.steps
    ]
    with pytest.raises(SemlinkError, match="It has other"):
        Bundle.open(f"{folder}:third")


@pytest.mark.parametrize("value", [float("nan"), "2", -1])
def test_a_decision_llr_that_would_spoil_every_failed_frame_is_refused(folder, value):
    framing = json.loads((folder / "manifest.json").read_text())["framing"]
    edit(folder, framing={**framing, "decision_llr": value})
    with pytest.raises(SemlinkError, match="decision_llr must be a number"):
        Bundle.open(folder)
