"""Figure 2 of "Demo: Real-Time Semantic Communications with a Vision Transformer"."""

from __future__ import annotations

from pathlib import Path

from semlink.bundle import Bundle
from semlink.codecs import Model
from semlink.link import Link
from semlink.plugins import load_plugin
from semlink.studies.plots import Look, draw
from semlink.studies.reproduction import Study, Summary, table
from semlink.studies.style import COLOURS, saved_figure

SNR_DB = range(0, 41, 5)
SAMPLE_SNR_DB = (0, 10, 20, 40)
SAMPLES = 4
CHANNELS = {"awgn": "AWGN", "rayleigh": "Rayleigh"}


def reproduce(study: Study) -> Summary:
    bundle = study.bundle("photo-paper")
    looks: dict[str, Look] = {
        bundle.name: {"label": "ViT system, 1,536 symbols", "color": COLOURS[0]},
        "qam256": {"label": "Uncoded 256-QAM, 3,072 symbols", "color": COLOURS[1], "ls": "--"},
    }
    sweeps = {
        title: study.sweep(
            radio, [bundle, "qam256"], "cifar10", snr_db=SNR_DB, radio=radio, accuracy=False
        )
        for radio, title in CHANNELS.items()
    }
    with saved_figure(study.out / "ssim.png", (9, 3.8)) as figure:
        panels = figure.subplots(1, len(sweeps), sharey=True)
        for axes, (title, curves) in zip(panels, sweeps.items(), strict=True):
            draw(axes, curves, "ssim", looks)
            axes.set_title(f"CIFAR-10, {title}")
    _draw_samples(bundle, study.seed, study.out / "samples.png")
    return {f"SSIM, {title}": table(c, "ssim") for title, c in sweeps.items()}


def _draw_samples(bundle: Bundle, seed: int, path: Path) -> None:
    """The first test pictures through Rayleigh fading, each with its SSIM."""
    sent = load_plugin("datasets", "cifar10")()[0][:SAMPLES]
    systems: dict[str, Model] = {"ViT": bundle, "256-QAM": "qam256"}
    columns = [("Sent", sent, [""] * SAMPLES)]
    for name, model in systems.items():
        for snr_db in SAMPLE_SNR_DB:
            with Link(model, radio="rayleigh", snr_db=snr_db, seed=seed) as link:
                result = link.send(sent)
            captions = [f"{ssim:.3f}" for ssim in result.scores.ssim]
            columns.append((f"{name}\n{snr_db} dB", result.received, captions))
    with saved_figure(path, (len(columns), 1.25 * SAMPLES + 0.5)) as figure:
        grid = figure.subplots(SAMPLES, len(columns))
        for cells, (title, pictures, captions) in zip(grid.T, columns, strict=True):
            cells[0].set_title(title)
            for axes, picture, caption in zip(cells, pictures, captions, strict=True):
                axes.imshow(picture, interpolation="nearest")
                axes.set(xticks=[], yticks=[], xlabel=caption, frame_on=False)
