import json
import subprocess
import sys

from PIL import Image

from semlink_hw import tools


def test_help_lists_every_command_without_loading_numpy():
    code = (
        "import sys; from semlink.cli import semlink; semlink(['--help'], standalone_mode=False);"
        "print('numpy' in sys.modules)"
    )
    *lines, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {"send", "tx", "rx", "build", "train", "setup"} <= {
        line.split()[0] for line in lines if line
    }
    assert loaded == "False"


def test_demo_reports_and_draws(semlink):
    report = json.loads(semlink("demo", "--json").stdout)
    assert (report["images"], report["fpga"], report["radio"]) == (100, "model", "awgn")
    assert Image.open(report["picture"]).width > 1000


def test_a_missing_simulator_is_named_and_nothing_takes_its_place(semlink, monkeypatch, tmp_path):
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path))
    monkeypatch.setattr(tools, "search_path", lambda: str(tmp_path))
    tools.verilator_version.cache_clear()
    result = semlink("demo", "--fpga", "sim")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Verilator is not installed. Run `semlink setup`." in result.stderr


def test_a_missing_package_is_named():
    code = "import sys; sys.modules['pynq'] = None; from semlink.cli import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "demo", "--fpga", "sim"], capture_output=True, text=True
    )
    assert run.returncode == 1
    assert "pynq" in run.stderr
    assert "semlink setup" in run.stderr
    assert "Traceback" not in run.stderr
