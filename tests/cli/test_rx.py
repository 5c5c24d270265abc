import json
from pathlib import Path

from PIL import Image

from semlink import samples

DIGITS = samples.digits()[0]
AIR = ("--radio", "air.sigmf-meta")


def numbers():
    return sorted(int(path.stem) for path in Path("out").glob("*.png"))


def test_a_reference_leaves_out_the_broken_file_that_tx_left_out(semlink):
    Path("in").mkdir()
    for index in range(3):
        Image.fromarray(DIGITS[index]).save(f"in/{index}.png")
    Path("in/1.png").write_text("not a picture")
    semlink("tx", "in", *AIR, "--repeat", 2)
    report = json.loads(semlink("rx", *AIR, "--reference", "in", "--json").stdout)
    assert report["images"] == 4
    assert report["psnr_db"] > 20
