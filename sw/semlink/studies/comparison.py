"""The shipped models against the classical links, with the same symbols and power."""

from __future__ import annotations

from semlink.studies.plots import Look, draw, plot
from semlink.studies.reproduction import Study, Summary, table
from semlink.studies.style import COLOURS, saved_figure

# Fitting AVIF to a budget takes about 10 ms a picture, so the first pictures stand for the rest.
DIGITS, PHOTOS = 1920, 2048
DIGIT_SNR_DB = range(-4, 7)
PHOTO_SNR_DB = range(-5, 21, 5)
FADING_SNR_DB = range(0, 21, 5)

_CLASSICAL: dict[str, Look] = {
    "avif-capacity": {
        "label": "AVIF at capacity (a bound)",
        "color": "0.4",
        "ls": ":",
        "marker": "",
    },
    "avif": {"label": "AVIF + polar + QAM", "color": COLOURS[1], "ls": "--", "marker": "s"},
    "jpeg": {"label": "JPEG + polar + QAM", "color": COLOURS[4], "ls": "--", "marker": "v"},
}
_OURS: Look = {"color": COLOURS[0], "marker": "o", "linewidth": 2.2, "zorder": 3}
_DIGITS: dict[str, Look] = {
    "digits": {**_OURS, "label": "digits"},
    "digits-far": {**_OURS, "label": "digits-far", "color": COLOURS[5], "marker": "D"},
    "digits-paper": {"label": "digits-paper (the replica)", "color": COLOURS[2], "marker": "^"},
    **_CLASSICAL,
}
_PHOTOS: dict[str, Look] = {"photo": {**_OURS, "label": "photo"}, **_CLASSICAL}


def reproduce(study: Study) -> Summary:
    digits = study.sweep("digits", list(_DIGITS), "mnist", DIGITS, snr_db=DIGIT_SNR_DB)
    photos = study.sweep("photos", list(_PHOTOS), "cifar10", PHOTOS, snr_db=PHOTO_SNR_DB)
    panels = {
        "MNIST, 204.8 symbols a digit": (digits, _DIGITS),
        "CIFAR-10, 512 symbols a picture": (photos, _PHOTOS),
    }
    with saved_figure(study.out / "headline.png", (10, 4)) as figure:
        for axes, (title, (curves, looks)) in zip(
            figure.subplots(1, 2), panels.items(), strict=True
        ):
            draw(axes, curves, "psnr_db", looks)
            axes.set_title(f"{title}, simulated AWGN")
    fading = study.sweep(
        "fading", list(_PHOTOS), "cifar10", PHOTOS // 2, snr_db=FADING_SNR_DB, radio="rayleigh"
    )
    title = "CIFAR-10, 512 symbols a picture, Rayleigh fading"
    plot(fading, "psnr_db", study.out / "fading.png", title, _PHOTOS)
    return {
        "MNIST, PSNR": table(digits, "psnr_db"),
        "MNIST, accuracy": table(digits, "accuracy"),
        "CIFAR-10, PSNR": table(photos, "psnr_db"),
        "CIFAR-10, SSIM": table(photos, "ssim"),
        "CIFAR-10, PSNR under fading": table(fading, "psnr_db"),
    }
