"""The page, in headless Chromium with its fake camera."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from semlink.live import views
from semlink.live.views import MAX_UPLOAD_BYTES


@pytest.fixture
def visit(page, serve, make_engine, shown):
    """Opens a dashboard, which must raise no error and ask no other server for anything."""
    errors, hosts = [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))

    def start(*model, **setup):
        engine = make_engine(*model, **setup)
        page.goto(serve(engine))
        shown()
        return engine

    yield start
    page.close()
    assert not errors and len(hosts) == 1


def number(page, selector):
    return float(page.inner_text(selector).split()[0].replace("\N{MINUS SIGN}", "-"))


def pixels(page, panel):
    read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return np.reshape(page.locator(f"#{panel} .picture").evaluate(read), (-1, 4))[:, :3]


def test_the_classical_picture_falls_off_its_cliff_while_ours_fades(page, visit, shown):
    visit("photo", radio="sim", size=64)
    ours, classical = [], []
    for snr_db in (16, 6, 0):
        page.locator("#level").fill(str(snr_db))
        shown(snr_db=snr_db)
        assert number(page, "#measured") == pytest.approx(snr_db, abs=1)
        ours.append(number(page, "#ours .psnr"))
        classical.append(number(page, "#classical .psnr"))
    assert ours[0] > ours[1] > ours[2] > classical[2] + 4
    assert classical[0] - 8 > classical[1] == classical[2]
    assert (pixels(page, "classical") == 128).all()
    assert np.abs(pixels(page, "ours") - pixels(page, "sent")).mean() < 30
    expect(page.locator("#classical .lost")).to_be_visible()
    expect(page.locator("#ours .lost")).to_be_hidden()
    assert number(page, "#classical .frames-lost") > number(page, "#ours .frames-lost")
    assert min(number(page, "#fps"), number(page, "#latency"), number(page, "#ours .ssim")) > 0
    assert page.inner_text("#radio") == "sim: two virtual Plutos"
    assert page.get_attribute("#cliff .line.ours", "d").count("L") == 3  # 12, 16, 6 and 0 dB
    assert page.get_attribute("#constellation .ours", "d").count("M") > 300
    expect(page.locator("#spectrum")).to_contain_text("MHz")

    page.select_option("#channel", "rayleigh")
    expect(page.locator("#radio")).to_have_text("rayleigh: a textbook channel")
    expect(page.locator("#spectrum-note")).to_contain_text("no modem")


def test_a_drawn_digit_is_recognised_at_the_far_end(page, visit, shown):
    visit("photo", size=32)
    page.get_by_role("button", name="Draw").click()
    shown(model="digits", source="drawing")
    for digit, stroke in {
        "7": [(80, 60), (240, 60), (140, 280)],
        "1": [(170, 50), (160, 280)],
    }.items():
        page.get_by_role("button", name="Clear").click()
        pad = page.locator("#pad").bounding_box()
        for index, (x, y) in enumerate(stroke):
            page.mouse.move(pad["x"] + x, pad["y"] + y)
            if not index:
                page.mouse.down()
        page.mouse.up()
        expect(page.locator("#ours .verdict")).to_have_text(digit)
        expect(page.locator("#sent .verdict")).to_have_text(digit)


def test_uploads_good_bad_and_huge(page, visit, shown, until, tmp_path):
    def upload(name):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload").click()
        chooser.value.set_files(tmp_path / name)

    visit("photo", size=32)
    (tmp_path / "<i>notes.png").write_text("not a picture")
    upload("<i>notes.png")
    expect(page.get_by_role("alert")).to_contain_text("<i>notes.png is not a JPEG, PNG")
    (tmp_path / "film.png").write_bytes(bytes(MAX_UPLOAD_BYTES + 1))
    upload("film.png")
    expect(page.get_by_role("alert")).to_contain_text("film.png cannot be read")

    Image.new("RGB", (300, 200), (40, 90, 200)).save(tmp_path / "blue.png")
    upload("blue.png")
    shown(source="upload")
    assert (pixels(page, "sent") == (40, 90, 200)).all()
    assert np.abs(pixels(page, "ours") - (40, 90, 200)).mean() < 25
    expect(page.get_by_role("alert")).to_be_hidden()

    Image.new("RGB", (2000, 1500), (200, 90, 40)).save(tmp_path / "huge.bmp")
    assert (tmp_path / "huge.bmp").stat().st_size > MAX_UPLOAD_BYTES
    upload("huge.bmp")
    until(lambda: (pixels(page, "sent") == (200, 90, 40)).all())


def test_the_camera_is_sent_saved_only_when_asked_and_let_go(page, visit, shown, until):
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    page.add_init_script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wish) => (window.camera = await open(wish));
    """)
    engine = visit("photo", size=32)
    page.get_by_role("button", name="Camera").click()
    until(lambda: np.median(pixels(page, "ours"), axis=0).argmax() == 1)  # The fake one is green.
    first = pixels(page, "sent")
    until(lambda: (pixels(page, "sent") != first).any())
    assert not downloads
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    with Image.open(download.value.path()) as sheet:
        assert sheet.size == (96, 32)
    page.get_by_role("button", name="Sample").click()
    shown(source="sample")
    assert engine.order.picture is None
    assert page.evaluate("window.camera.active") is False


def test_stopping_or_closing_the_page_silences_the_radio(pluto, page, visit, shown, until):
    visit(**pluto.options)
    expect(page.locator("#level-name")).to_have_text("Transmit gain")
    page.locator("#level").fill("-36")
    shown(tx_gain_db=-36)
    pluto.server.disconnect(3600)
    expect(page.locator("#banner")).to_contain_text("does not answer")
    pluto.server.disconnect(0)
    expect(page.locator("#status")).to_have_text("Running")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_have_text("Stopped")
    assert pluto.is_silent()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#status")).to_have_text("Running")
    assert pluto.tx.gain_db == -36
    page.close()
    until(pluto.is_silent)


def test_loading_an_overlay_shows_its_progress(page, visit, shown):
    engine = visit(fpga="sim")
    assert "Verilator" in page.inner_text("#fpga")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_have_text("Stopped")
    page.locator("#banner").evaluate("""banner => new MutationObserver(() => {
        if (!banner.querySelector("progress").hidden) window.loading ??= banner.innerText;
    }).observe(banner, {subtree: true, childList: true})""")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#status")).to_have_text("Running")
    assert re.match(r"Loading the overlay for digits… \d+ s", page.evaluate("window.loading"))
    assert engine.round.contest.ours.psnr_db > 20


def test_no_figure_is_cut_off_at_any_width_however_long_the_demo_has_run(page, visit, monkeypatch):
    visit("photo", size=32)
    describe = views._describe_link
    cut_off = """figures => figures.filter(figure =>
        figure.scrollWidth > figure.clientWidth ||
        figure.getBoundingClientRect().right > figure.closest(".card").getBoundingClientRect().right
    ).map(figure => figure.innerText)"""
    for frames, text in (8_888, "8,888"), (88_800_000, "88.8M"):
        counts = {"frames": frames, "frames_lost": frames}
        monkeypatch.setattr(views, "_describe_link", lambda *a, c=counts: describe(*a) | c)
        expect(page.locator("#ours .frames-lost")).to_have_text(text)
        for width in 320, 570, 661, 905, 980, 1400:
            page.set_viewport_size({"width": width, "height": 700})
            assert page.locator("dt, dd").evaluate_all(cut_off) == [], width
