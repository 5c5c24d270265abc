"""The examples of `docs/own-models.md` and the notebook, run as they are written."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
NOTEBOOK = ROOT / "examples/own_model.ipynb"


def run(sources):
    names = {}
    for source in sources:
        exec(source, names)
    return names


def test_the_page_s_examples_run(semlink):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)
    names = run(blocks)
    assert names["result"].symbols_per_image == 64 * 512
    assert len(names["curves"].points) == 4
    assert names["latents"].grad.abs().sum() > 0

    Path("mine.py").write_text(blocks[0])
    for model in ("mine.py:codec", "mine"):
        assert semlink("demo", "--model", model).exit_code == 0


def test_the_notebook_s_check_names_each_layer_and_its_bundle_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    names = run(cell.source for cell in cells if "slow" not in cell.metadata.get("tags", ()))
    layers = [problem.split()[0] for problem in names["problems"]]
    assert layers == ["encoder.3", "encoder.4", "encoder.5", "decoder.2"]
    assert names["bundle"].manifest.folding["estimate"]["cycles"] <= 2000
    assert names["reference"].received.shape == names["picture"].shape


@pytest.mark.slow
def test_the_notebook_trains_a_model_that_runs_in_the_rtl(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "\n".join(output.get("text") or output.data.get("text/plain", "") for output in outputs)
    assert float(re.search(r"PSNR ([\d.]+)", text)[1]) > 19
    estimate = int(re.search(r"'cycles': (\d+)", text)[1])
    assert float(re.search(r"([\d.]+) cycles a tile", text)[1]) == pytest.approx(estimate, rel=0.1)
