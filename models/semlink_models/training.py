"""From a recipe to a measured bundle."""

from __future__ import annotations

import hashlib
import tempfile
import textwrap
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from semlink.bundle import QONNX, Bundle
from semlink.cache import cache_dir, content_key
from semlink.errors import SemlinkError
from semlink.link import Link
from semlink.neural import Network
from semlink.progress import announce
from semlink_hw import finn
from semlink_models.architectures import ARCHITECTURES, Subject
from semlink_models.autoencoder import Autoencoder
from semlink_models.classifiers import Classification
from semlink_models.corpus import Corpus, is_data_set
from semlink_models.export import make_bundle
from semlink_models.fit import Schedule, Task, fit
from semlink_models.layers import avoid_ties
from semlink_models.qonnx_file import write_qonnx
from semlink_models.recipes import Recipe
from semlink_models.restore import restore_decoder, restore_encoder

REPORTED_SNRS_DB = (0, 5, 10, 15, 20)
CLASSIFIER_STEPS = 1000
KNOWN_ACCURACY = 0.8


def train(recipe: Recipe, folder: Path, labels: Path | None = None) -> Bundle:
    """Train a bundle into `folder`. After an interruption, the same call goes on where it was."""
    architecture = ARCHITECTURES[recipe.architecture]
    subject = architecture.subject
    start = Bundle.open(recipe.starts_from) if recipe.starts_from else None
    model = build(recipe, start)
    corpus = Corpus.load(recipe.data, subject.tile_shape, tiled=subject.tiled, labels=labels)
    cycles = _feasible_cycles(model.encoder, subject, architecture.cycles)
    run = _Run(corpus, content_key(repr(record(recipe)), repr(start and dict(start.sha256))))

    run.fit("the autoencoder", model, recipe.schedule)
    avoid_ties(model.encoder, subject.tile_shape)
    variants = {}
    for name, schedule in recipe.variants.items():
        variant = build(recipe)
        variant.load_state_dict(model.state_dict())
        run.fit(f"the decoder {name}", variant, schedule)
        variants[name] = variant.decoder
    classifier, classes = _judge(run, subject, start, recipe.schedule)

    announce("Compiling and measuring the bundle")
    bundle = make_bundle(
        folder,
        model.encoder,
        model.decoder,
        subject.tile_shape,
        code=recipe.code,
        snr_range_db=recipe.snr_range_db,
        cycles=cycles,
        tiled=subject.tiled,
        classifier=classifier,
        classes=classes,
        variants=variants,
        recipe=record(recipe),
        measure=partial(_quality, corpus),
    )
    run.forget()
    return bundle


def build(recipe: Recipe, start: Bundle | None = None) -> Autoencoder:
    """The recipe's networks, with those weights of `start` that fit them."""
    architecture = ARCHITECTURES[recipe.architecture]
    channels, spare = divmod(recipe.latents, architecture.places)
    if spare or not channels:
        raise SemlinkError(
            f"{recipe.architecture} takes a multiple of {architecture.places} latents, "
            f"not {recipe.latents}."
        )
    torch.manual_seed(recipe.schedule.seed)
    model = Autoencoder(
        architecture.encoder(channels, recipe.bits),
        architecture.decoder(channels),
        latent_bits=recipe.bits.latents,
        framing=recipe.code.framing(recipe.latents * recipe.bits.latents) if recipe.code else None,
        snr_range_db=recipe.snr_range_db,
        augment=architecture.augment,
    )
    if start:
        restore_encoder(model.encoder, start)
        restore_decoder(model.decoder, start)
        model.ranges_fitted.fill_(True)
    return model


def _quality(corpus: Corpus, bundle: Bundle) -> dict[str, Any]:
    """Through the link: without errors if digital, and over AWGN if analog."""
    split, examples = ("test", corpus.test) if corpus.test else ("validation", corpus.validation)

    def figures(**channel: Any) -> dict[str, float]:
        with Link(bundle.folder, **channel) as link:
            report = link.send(examples.tiles, examples.labels).report
        return {k: round(report[k], 4) for k in ("psnr_db", "ssim", "accuracy") if k in report}

    if bundle.manifest.framing:
        points = {"no errors": figures(radio="ideal")}
    else:
        points = {f"snr_db {snr}": figures(radio="awgn", snr_db=snr) for snr in REPORTED_SNRS_DB}
    return {"split": split, "tiles": len(examples), **points}


class _Run:
    """Fits tasks to one corpus, with checkpoints that only the very same training finds again."""

    def __init__(self, corpus: Corpus, key: str) -> None:
        digest = hashlib.sha256(np.ascontiguousarray(corpus.training.tiles).data)
        digest.update(np.asarray(corpus.training.labels if corpus.classes else 0).tobytes())
        self.corpus, self._key = corpus, content_key(key, digest.digest())

    def checkpoint(self, what: str) -> Path:
        return cache_dir("training") / f"{self._key}-{content_key(what)}.npz"

    def fit(self, what: str, task: Task, schedule: Schedule) -> None:
        checkpoint = self.checkpoint(what)
        verb = "Resuming" if checkpoint.exists() else "Training"
        announce(f"{verb} {what}, on {len(self.corpus.training):,} tiles")
        fit(task, schedule, self.corpus.training, self.corpus.validation, checkpoint)

    def forget(self) -> None:
        for checkpoint in cache_dir("training").glob(f"{self._key}-*.npz"):
            checkpoint.unlink()


def _feasible_cycles(encoder: nn.Module, subject: Subject, cycles: int) -> int | None:
    """`cycles` if a folding reaches it, or None for the fastest. Fails now if none fits at all."""
    with tempfile.TemporaryDirectory() as folder:
        write_qonnx(encoder, subject.tile_shape, qonnx := Path(folder, QONNX))
        try:
            finn.fold(qonnx, cycles=cycles)
        except SemlinkError:
            fastest = finn.fold(qonnx)["estimate"]["cycles"]
            announce(
                f"This encoder will take {fastest:,} cycles a tile in the FPGA, not {cycles:,}."
            )
            return None
    return cycles


def _judge(
    run: _Run, subject: Subject, start: Bundle | None, schedule: Schedule
) -> tuple[nn.Module | Network | None, tuple[str, ...]]:
    """A classifier and its classes: the starting bundle's, unless there are other ones to learn."""
    classes = run.corpus.classes
    if start and start.classifier and (not classes or knows(start, run.corpus)):
        announce(f"Keeping the classifier of {start.name}")
        return start.classifier, start.manifest.classes
    if not classes:
        return None, ()
    announce(f"The classes are {textwrap.shorten(', '.join(classes), 200)}")
    torch.manual_seed(schedule.seed)
    task = Classification(subject.classifier(len(classes)), subject.augment)
    usual = replace(subject.schedule, seed=schedule.seed)
    # A small folder needs more passes, to make enough steps. A trial of under an epoch stays short.
    steps = usual.epochs * max(1, len(run.corpus.training) // usual.batch)
    factor = max(1, CLASSIFIER_STEPS / steps) * min(1, schedule.epochs)
    run.fit("the classifier", task, usual.scaled(factor))
    return task.classifier, classes


def knows(bundle: Bundle, corpus: Corpus) -> bool:
    """Whether its classifier can judge the corpus. Many data sets name their classes 0 to 9."""
    if not bundle.classifier or corpus.classes != bundle.manifest.classes:
        return False
    sample = corpus.training[:1000]
    return np.mean(bundle.classifier(sample.tiles).argmax(1) == sample.labels) >= KNOWN_ACCURACY


def record(recipe: Recipe) -> dict[str, Any]:
    """The recipe for the manifest, without the user's folders."""
    source = recipe.starts_from and Path(recipe.starts_from).name
    named = replace(
        recipe, data=recipe.data if is_data_set(recipe.data) else "", starts_from=source
    )
    return {"epochs": round(recipe.schedule.epochs, 3), **asdict(named)}
