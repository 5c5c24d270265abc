"""The tutorial notebooks, run in real kernels on the virtual devices."""

import re
from importlib.metadata import entry_points
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import semlink.notebooks

FOLDER = Path(semlink.notebooks.__file__).parent
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


@pytest.fixture
def run(tmp_path):
    """Runs notebook `number`; returns all that it showed, as text, and its kinds of output."""

    def execute(number):
        notebook = nbformat.read(NOTEBOOKS[number - 1], 4)
        folder = {"metadata": {"path": tmp_path}}
        NotebookClient(notebook, timeout=None, startup_timeout=300, resources=folder).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        texts = [output.get("text") or output.data.get("text/plain", "") for output in outputs]
        return "\n".join(texts), {kind for output in outputs for kind in output.get("data", {})}

    return execute


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_one_cell_names_the_back_ends_and_no_output_is_stored(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    first, *rest = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert first.metadata.tags == ["parameters"]
    assert not any(re.search(r'"sim"|"board"|ip:', cell.source) for cell in rest)
    assert not any(cell.outputs or cell.execution_count for cell in (first, *rest))


def test_pynq_finds_the_notebooks():
    (entry,) = entry_points(group="pynq.notebooks", name="semlink")
    assert entry.load() is semlink.notebooks


def test_first_link(run):
    text, kinds = run(1)
    lost = [int(count) for count in re.findall(r"(\d+) of 10 frames lost", text)]
    assert (lost[0], lost[-1]) == (0, 10)
    *_, ours, classical, photo = map(float, re.findall(r"PSNR ([\d.]+)", text))
    assert classical < ours and photo > 20
    assert "text/html" in kinds


def test_inside_the_fpga(run):
    text, _ = run(2)
    assert int(re.search(r"before decoding: (\d+)", text)[1]) > 20
    assert "after decoding: 0\n" in text
    assert "decoder_cycles_per_frame" in text and "encoder_cycles_per_tile" in text


def test_over_the_air(run):
    text, kinds = run(3)
    snrs_db = [float(snr) for snr in re.findall(r"dB, SNR (\S+) dB", text)]
    assert snrs_db == pytest.approx([20, 10, 0], abs=1)
    assert "image/png" in kinds


def test_live_demo(run):
    _, kinds = run(4)
    assert "application/vnd.jupyter.widget-view+json" in kinds
