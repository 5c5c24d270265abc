"""Figures 6 to 15 of "An Autoencoder-Based Task-Oriented Semantic Communication System for M2M
Communication". The paper's "SNR" is Eb/N0."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import matplotlib
from matplotlib.ticker import PercentFormatter

from semlink.bundle import Bundle
from semlink.polar import PolarCode
from semlink.polar.curve import Experiment
from semlink.polar.plot import plot_curve
from semlink.progress import progress
from semlink.studies.curves import FORMAT_VERSION, Curves
from semlink.studies.paper_jpeg import PaperJpeg
from semlink.studies.plots import LABELS, Look, plot
from semlink.studies.reproduction import Study, Summary, table
from semlink.studies.style import COLOURS, saved_figure

CODE_EBN0_DB = (2.0, 2.5, 3.0, 3.5, 4.0, 4.5)
EBN0_DB = (2.5, 3.0, 3.5, 4.0, 4.5)
DIGIT_BERS = (0, 0.0125, 0.025, 0.04375, 0.1, 0.2, 0.373)
LAST_TRAINED_BER = 0.04375
PHOTO_BERS = (0, 0.001, 0.003, 0.005, 0.007)
LATENT_SIZES = Path(__file__).with_name("latent_sizes.json")


def reproduce(study: Study) -> Summary:
    replica, photos = study.bundle("digits-paper"), study.bundle("photo-digital")
    assert replica.manifest.framing
    code = replica.manifest.framing.code
    return {
        **_code(study, code),
        **_digits(study, replica, PaperJpeg(code)),
        **_photos(study, photos),
        **_latent_sizes(study),
    }


def _code(study: Study, code: PolarCode) -> Summary:
    frames = 20 * (study.limit or 10_000)
    with progress("Decoding", len(CODE_EBN0_DB)) as advance:
        points = [
            Experiment(code).measure(ebn0_db, max_frames=frames, seed=study.seed, advance=advance)
            for ebn0_db in CODE_EBN0_DB
        ]
    plot_curve(points, "Figure 6. PC(2048,1600) under SC decoding", _figure(study, 6))
    stored = {"format_version": FORMAT_VERSION, "seed": study.seed}
    (study.out / "code.json").write_text(json.dumps(stored | {"points": list(map(asdict, points))}))
    rows = {key: [getattr(point, key) for point in points] for key in ("ebn0_db", "fer", "ber")}
    return {"The code": rows}


def _digits(study: Study, replica: Bundle, jpeg: PaperJpeg) -> Summary:
    variants = [replica, *(replace(replica, variant=name) for name in sorted(replica.variants))]
    looks = _decoder_looks(variants)
    over_snr = study.sweep("digits-snr", [*variants, jpeg, "digits"], "mnist", ebn0_db=EBN0_DB)
    over_ber = study.sweep("digits-ber", [*variants, jpeg], "mnist", ber=DIGIT_BERS)
    trained = replace(over_ber, points=[p for p in over_ber.points if p["ber"] <= LAST_TRAINED_BER])
    ours = {"digits": {"label": "digits (not in the paper)", "color": COLOURS[2], "marker": "^"}}
    rivals = {name: looks[name] for name in (replica.name, variants[len(variants) // 2].name)}
    rivals[jpeg.info.name] = {"label": "JPEG, twice the bits", "color": COLOURS[1], "ls": "--"}
    figures: dict[int, tuple[Curves, str, str, Mapping[str, Look]]] = {
        7: (over_snr, "psnr_db", "PSNR against SNR", looks | ours),
        8: (over_snr, "accuracy", "Accuracy against SNR", looks | ours),
        9: (over_ber, "psnr_db", "PSNR against BER", looks),
        10: (trained, "accuracy", "Accuracy against BER", looks),
        13: (over_snr, "psnr_db", "Against JPEG, over SNR", rivals),
        14: (over_ber, "psnr_db", "Against JPEG, over BER", rivals),
    }
    for number, (curves, metric, title, chosen) in figures.items():
        plot(curves, metric, _figure(study, number), f"Figure {number}. MNIST: {title}", chosen)
    return {
        "MNIST, PSNR": table(over_snr, "psnr_db"),
        "MNIST, accuracy": table(over_snr, "accuracy"),
        "MNIST, PSNR under bit errors": table(over_ber, "psnr_db"),
        "MNIST, accuracy under bit errors": table(over_ber, "accuracy"),
    }


def _decoder_looks(variants: Sequence[Bundle]) -> dict[str, Look]:
    """The clean decoder in black, and the others darker as their training had more errors."""
    clean, *noisy = variants
    looks: dict[str, Look] = {clean.name: {"label": "Trained at BER 0", "color": "black"}}
    for rank, bundle in enumerate(noisy):
        colour = matplotlib.colormaps["Blues"](0.35 + 0.6 * rank / len(noisy))
        label = f"Trained at BER {str(bundle.variant).removeprefix('ber')}%"
        looks[bundle.name] = {"label": label, "color": colour, "marker": "."}
    return looks


def _photos(study: Study, bundle: Bundle) -> Summary:
    clean = replace(bundle, variant="clean")
    curves = study.sweep("photos-ber", [clean, bundle], "cifar10", ber=PHOTO_BERS)
    looks: dict[str, Look] = {
        clean.name: {"label": "Trained without errors", "color": "black"},
        bundle.name: {"label": "Trained with bit errors", "color": COLOURS[0]},
    }
    for number, metric, name in (11, "psnr_db", "PSNR"), (12, "accuracy", "Accuracy"):
        title = f"Figure {number}. CIFAR-10: {name} against BER"
        plot(curves, metric, _figure(study, number), title, looks)
    return {
        "CIFAR-10, PSNR": table(curves, "psnr_db"),
        "CIFAR-10, accuracy": table(curves, "accuracy"),
    }


def _latent_sizes(study: Study) -> Summary:
    """Weights for each size would be bulky, so the measured points ship in their place."""
    path = study.trained / LATENT_SIZES.name if study.retrain else LATENT_SIZES
    if study.retrain and not path.exists():
        study.train(path, "semlink_models.latent_sweep")
    points = json.loads(path.read_text())["points"]
    rows = {key: [point[key] for point in points] for key in ("latents", "psnr_db", "accuracy")}
    with saved_figure(_figure(study, 15), (8, 3.6)) as figure:
        figure.suptitle("Figure 15. MNIST: the size of the latent vector", fontsize="medium")
        for axes, metric in zip(figure.subplots(1, 2), ("psnr_db", "accuracy"), strict=True):
            axes.plot(rows["latents"], rows[metric])
            axes.set(xlabel="Latents, of 5 bits each", ylabel=LABELS[metric])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return {"Latent sizes" + ("" if study.retrain else ", as shipped"): rows}


def _figure(study: Study, number: int) -> Path:
    return study.out / f"figure-{number:02}.png"
