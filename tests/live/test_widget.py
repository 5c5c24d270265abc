"""The widget, in real Jupyter servers and kernels."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from semlink import SemlinkError, notebooks, samples
from semlink.live import Dashboard

ROOT = Path(__file__).parents[2]
IMAGE = ROOT / "build/board-image"


@pytest.fixture
def board_python(monkeypatch):
    """The board's Jupyter, with this checkout's runtime. The first use downloads packages."""
    if not (IMAGE / "ready").exists():
        subprocess.run([ROOT / "scripts/make-board-image"], check=True)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/sw:{ROOT}/models")
    return IMAGE / "bin/python"


@pytest.fixture
def jupyter(stack, tmp_path, page, until):
    """Opens the live demo's notebook, with other back ends in the cell that names them."""

    def start(python, module, path, back_ends, *more, host="127.0.0.1"):
        notebook = nbformat.read(Path(notebooks.__file__).with_name("4_live_demo.ipynb"), 4)
        notebook.cells[1].source = back_ends
        nbformat.write(notebook, tmp_path / "live.ipynb")
        settings = tmp_path / "lab/user-settings/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
        environment = os.environ | dict.fromkeys(folders, str(tmp_path))
        with socket.create_server(("127.0.0.1", 0)) as free:  # Old servers cannot take port 0.
            port = free.getsockname()[1]
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
        command = [python, "-m", module, *options, *more]
        server = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment))
        stack.callback(server.terminate)
        (file,) = until(lambda: [f for f in tmp_path.glob("*server-*.json") if f.stat().st_size])
        about = json.loads(file.read_text())
        page.goto(f"http://{host}:{about['port']}/{path}/live.ipynb?token={about['token']}")

    return start


def run_all_in_lab(page):
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    page.locator(".lm-MenuBar-itemLabel", has_text="Run").click()
    page.locator(
        ".lm-Menu [data-command$=':run-all-cells'], [data-command='runmenu:run-all']"
    ).click()


def run_all_in_classic(page):
    page.wait_for_function("window.Jupyter?.notebook?.kernel?.info_reply?.status == 'ok'")
    page.evaluate("Jupyter.notebook.execute_all_cells()")


def work_the_widget(page, shown, control):
    shown(model="photo")
    page.select_option("#size", "32")
    page.locator("#level").fill(page.get_attribute("#level", "min"))
    page.locator("#level").press("ArrowRight")  # Jupyter must leave the key to the slider.
    shown(size=32, **control)
    expect(page.locator("#classical .lost")).to_be_visible()
    page.locator("#file").set_input_files(samples.FOLDER / "cat.png")
    shown(source="upload")


def test_in_jupyterlab_and_closing_the_tab_silences_the_radio(pluto, jupyter, page, shown, until):
    back_ends = f"FPGA, RADIO = 'model', {pluto.options['radio']!r}"
    jupyter(
        sys.executable, "jupyterlab", "lab/tree", back_ends, "--LabApp.extension_manager=readonly"
    )
    run_all_in_lab(page)
    work_the_widget(page, shown, {"tx_gain_db": -79.5})
    assert pluto.tx.gain_db == -79.5
    page.close()
    until(pluto.is_silent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "path", "run_all"),
    [("jupyterlab", "lab/tree", run_all_in_lab), ("notebook", "notebooks", run_all_in_classic)],
)
def test_in_the_jupyter_of_the_board(board_python, jupyter, page, shown, module, path, run_all):
    by_name = (
        f"--{'NotebookApp' if module == 'notebook' else 'ServerApp'}.local_hostnames=board.test"
    )
    jupyter(board_python, module, path, "FPGA, RADIO = 'model', 'awgn'", by_name, host="board.test")
    run_all(page)
    work_the_widget(page, shown, {"snr_db": -4.5})
    page.get_by_role("button", name="Camera").click()
    expect(page.locator("#notice")).to_contain_text("ssh -L 9000:127.0.0.1:")


def test_python_works_the_controls_and_a_new_dashboard_closes_the_last(pluto, stack, until):
    first = Dashboard("digits", **pluto.options)
    stack.callback(first.close)
    first.set(tx_gain_db=np.arange(-33, 0)[0])
    first.show(np.zeros((1, 4000), np.uint8))
    first.show(samples.digits()[0][4])
    first.engine.watch(3600)
    assert until(lambda: first.engine.round).contest.ours.verdicts[0] == "4"
    assert pluto.tx.gain_db == -33
    for mistake in (np.zeros((8, 8)), np.zeros((3, 8, 8), np.uint8), "missing.png"):
        with pytest.raises(SemlinkError):
            first.show(mistake)
    stack.callback(Dashboard("digits").close)
    assert pluto.is_silent()
