import json
import shutil

import pytest

from semlink import Bundle, SemlinkError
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
    ],
)
def test_a_bad_bundle_is_refused_with_the_cause(folder, damage, cause):
    damage(folder)
    with pytest.raises(SemlinkError, match=cause):
        Bundle.open(folder)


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
