import numpy as np
import pytest

from semlink import metrics, samples

skimage = pytest.importorskip("skimage.metrics", reason="the outside reference")


@pytest.mark.parametrize(
    ("height", "width", "channels"), [(11, 11, 1), (28, 28, 1), (43, 200, 3), (256, 75, 3)]
)
def test_psnr_and_ssim_equal_scikit_images(height, width, channels):
    sent = samples.photos()[:, :height, :width, :channels]
    noise = np.random.default_rng(0).normal(0, 9, sent.shape)
    received = np.clip(sent + noise, 0, 255).astype(np.uint8)
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    pairs = list(zip(sent, received, strict=True))
    assert metrics.ssim(sent, received) == pytest.approx(
        [skimage.structural_similarity(*p, data_range=255, channel_axis=2, **wang) for p in pairs],
        abs=1e-4,
    )
    assert metrics.psnr_db(metrics.squared_error(sent, received) / sent[0].size) == pytest.approx(
        [skimage.peak_signal_noise_ratio(*pair) for pair in pairs]
    )


def test_a_perfect_or_tiny_picture_gives_no_infinity():
    picture = np.zeros((1, 5, 5, 1), np.uint8)
    assert metrics.squared_error(picture, picture) == 1
    assert np.isnan(metrics.ssim(picture, picture)).all()
