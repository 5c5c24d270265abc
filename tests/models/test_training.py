import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from torch import nn

from semlink import Link, samples
from semlink.bundle import Bundle
from semlink.cli import semlink
from semlink.errors import SemlinkError
from semlink_models import corpus as corpus_module
from semlink_models import fit as fitting
from semlink_models import layers
from semlink_models.architectures import ARCHITECTURES
from semlink_models.autoencoder import Autoencoder
from semlink_models.channels import AnalogChannel, DigitalChannel
from semlink_models.code import Code
from semlink_models.corpus import Corpus
from semlink_models.fit import Examples, Schedule, Stage, fit
from semlink_models.like import Changes, recipe_like
from semlink_models.muon import Muon
from semlink_models.recipes import RECIPES
from semlink_models.training import build, knows


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path / "cache"))


def train(*arguments):
    return CliRunner().invoke(semlink, ["train", *map(str, arguments)])


def test_a_folder_with_classes_becomes_a_bundle_that_the_link_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("semlink_models.training.CLASSIFIER_STEPS", 200)
    for number, (digit, label) in enumerate(zip(*samples.digits(), strict=True)):
        if label < 2:
            (folder := tmp_path / "data" / ("nought", "one")[label]).mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(digit.squeeze()).save(folder / f"{number}.png")
    (folder / "broken.png").write_bytes(b"no picture")
    arguments = ("--data", tmp_path / "data", "--epochs", 2, "--out", tmp_path / "mine")

    result = train(*arguments, "--code-length", 1024, "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["no errors"]["psnr_db"] > 22
    assert str(tmp_path) not in (tmp_path / "mine/manifest.json").read_text()
    with Link(tmp_path / "mine") as link:
        assert link.codec.info.classes == ("nought", "one")
        assert link.codec.info.tiles_per_frame == 5
        assert link.send(tmp_path / "data/nought").accuracy >= 0.9
    assert recipe_like(str(tmp_path / "mine"), Changes(data="mnist")).code.length == 1024
    assert "Give --data" in train("--like", tmp_path / "mine", "--out", tmp_path / "again").output
    assert "already holds a bundle" in train(*arguments).output


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--ratio 1/6", "does not apply"),
        ("--like photo --ratio 1/0", "not a ratio"),
        ("--like photo --ratio 1/10", "nearest is 5/48"),
        ("--like photo --latents 100", "multiple of 64"),
        ("--like photo --latent-bits 4", "at least 6 bits"),
        ("--tiles-per-frame 13", "do not fit a frame"),
        ("--code-length 1000", "one of"),
        ("--snr-db 5 0", "lowest and then"),
        ("--data nowhere", "not a file"),
        ("--epochs nan", "epochs"),
    ],
)
def test_mistakes_are_refused_before_training(tmp_path, arguments, message):
    result = train(*arguments.split(), "--out", tmp_path / "out")
    assert result.exit_code != 0 and message in result.output


def test_from_scratch_is_the_shipped_recipe_and_options_change_it():
    for name, recipe in RECIPES.items():
        assert recipe_like(name, Changes(from_scratch=True)) == recipe
    changes = Changes(ratio=Fraction(1, 12), channel="rayleigh", snr_db=(5, 30), epochs=3)
    recipe = recipe_like("photo", changes)
    assert (recipe.latents, recipe.starts_from, recipe.snr_range_db) == (512, "photo", (-10, 30))
    assert recipe.schedule.epochs == pytest.approx(3)
    assert {stage.channel for stage in recipe.schedule.stages} == {AnalogChannel((5, 30), 1)}


@pytest.mark.parametrize("from_scratch", [False, True])
def test_coarse_weights_are_clipped_and_then_held_still(from_scratch):
    changes = Changes(weight_bits=4, from_scratch=from_scratch, epochs=7)
    schedule = recipe_like("photo", changes).schedule
    assert schedule.epochs == pytest.approx(7)
    assert all(stage.clips_weights for stage in schedule.stages)
    assert [stage.frozen_layers for stage in schedule.stages[-5:-1]] == [1, 2, 3, 4]
    assert not schedule.stages[-1].trains_encoder
    assert not any(s.clips_weights for s in recipe_like("digits", Changes()).schedule.stages)


def test_the_shipped_classifier_is_kept_only_for_pictures_that_it_knows():
    digits, labels = samples.digits()
    tiles, bundle = digits.reshape(-1, 28, 28, 1), Bundle.open("digits")
    for pictures, known in (tiles, True), (np.rot90(tiles, axes=(1, 2)), False):
        examples = Examples(pictures, labels)
        assert knows(bundle, Corpus(examples, examples, classes=tuple("0123456789"))) == known


@pytest.mark.parametrize("name", RECIPES)
def test_a_model_with_more_latents_starts_from_all_that_the_bundle_has(name):
    recipe, start = RECIPES[name], Bundle.open(name)
    latents = recipe.latents + ARCHITECTURES[recipe.architecture].places
    wider = build(recipe_like(name, Changes(latents=latents)), start)
    for old, new in zip(build(recipe, start).parameters(), wider.parameters(), strict=True):
        assert torch.equal(new[tuple(map(slice, old.shape))], old)


def test_a_stage_may_round_the_weights_to_fewer_bits():
    model, sample = build(RECIPES["photo"]), Examples(np.zeros((1, 32, 32, 3), np.uint8))
    convolutions = [layer for layer in model.encoder if isinstance(layer, nn.Conv2d)]
    for bits, largest in (3, [3] * 6), (None, [7, 7, 127, 127, 127, 127]):
        model.begin(Stage(1, (0, 0), weight_bits=bits), sample)
        assert [int(c.quant_weight().int().abs().max()) for c in convolutions] == largest


@pytest.mark.parametrize("shape", [(12, 30), (30, 12), (8, 4, 3, 3)])
def test_muon_steps_as_that_of_pytorch(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.flatten(1).clone()
    options = {"lr": 0.1, "weight_decay": 0.2}
    pair = (
        Muon([ours], **options),
        torch.optim.Muon([theirs], **options, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(4, *shape):
        ours.grad, theirs.grad = gradient, gradient.flatten(1)
        for optimiser in pair:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.02 * (ours - start).norm()  # theirs is in bfloat16


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_reaches_every_weight(name):
    recipe = RECIPES[name]
    model, stage = build(recipe), replace(recipe.schedule.stages[0], quantised=True)
    tiles = np.random.default_rng(0).integers(
        256, size=(2, *ARCHITECTURES[recipe.architecture].subject.tile_shape)
    )
    model.begin(stage, batch := Examples(tiles.astype(np.uint8)))
    model.loss(stage, batch).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_INTERVAL_S", 0)
    data = Examples(samples.digits()[0].reshape(-1, 28, 28, 1)[:24])
    channel = AnalogChannel((0, 20), faded_share=0.5)
    stages = Stage(1, (1e-2, 1e-2), channel, quantised=False), Stage(2, (1e-2, 0), channel)

    def run(checkpoint, steps):
        def count(tiles):
            if next(remaining, None) is None:
                raise KeyboardInterrupt
            return tiles

        remaining = iter(range(steps))
        torch.manual_seed(0)
        encoder = nn.Sequential(layers.pixels(), layers.conv(1, 2, 4, 2), layers.signed(6))
        model = Autoencoder(encoder, nn.ConvTranspose2d(2, 1, 2, 2), augment=count)
        fit(model, Schedule(stages, batch=8), data, data, checkpoint)
        return model.state_dict()

    for steps in (2, 3):
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "checkpoint.npz", steps)
    torch.testing.assert_close(run(tmp_path / "checkpoint.npz", 4), run(None, 9), rtol=0, atol=0)


def test_large_pictures_are_cut_into_tiles_and_lose_their_labels(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        Image.new("L", (90, 64), 7).save(tmp_path / name / "grey.png")
    corpus = Corpus.load(tmp_path, (32, 32, 3))
    assert corpus.training.tiles.shape == (11, 32, 32, 3) and len(corpus.validation) == 1
    assert corpus.classes == () and (corpus.training.tiles == 7).all()
    with pytest.raises(SemlinkError, match="at least two"):
        Corpus.load(tmp_path / "a/grey.png", (96, 96, 1))


def test_many_large_pictures_share_a_sample_of_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_module, "SAMPLED_TILES", 20)
    for grey in (1, 2):
        Image.new("L", (320, 320), grey).save(tmp_path / f"{grey}.png")
    corpus = Corpus.load(tmp_path, (32, 32, 3))
    greys = np.concatenate([corpus.training.tiles, corpus.validation.tiles])[:, 0, 0, 0]
    assert np.bincount(greys).tolist() == [0, 10, 10]


def test_the_analog_channel_has_the_snr_that_it_reports():
    torch.manual_seed(0)
    received, snr_db = AnalogChannel((0, 20), faded_share=1)(torch.full((2000, 512), 9.0))
    noise_db = 10 * (2 * (received - 0.5**0.5).square().mean(1, keepdim=True)).log10()
    assert abs((noise_db + snr_db).mean()) < 0.05 and (noise_db + snr_db).std() < 0.3
    assert snr_db.mean() == pytest.approx(10 - 2.51, abs=0.5)  # Rayleigh's mean loss in dB


def test_the_digital_channel_flips_bits_and_fails_frames():
    torch.manual_seed(0)
    framing, zeros = Code(length=128, tiles_per_frame=1).framing(80), torch.zeros(2000, 20)
    clean, variance = DigitalChannel()(zeros + 1 / 3, 4, framing)
    assert clean == pytest.approx(zeros + 1 / 3) and not variance.any()
    flipped, variance = DigitalChannel(ber=0.1)(zeros, 4, framing)
    assert flipped.mean() == pytest.approx(0.1, abs=0.005) and not variance.any()
    _, variance = DigitalChannel(failed_share=0.25, snr_db=(-1, 0))(zeros, 4, framing)
    assert variance.any(1).float().mean() == pytest.approx(0.25, abs=0.04)
