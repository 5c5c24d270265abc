from cocotb_tools import config

from simulator import build_key


def test_a_build_is_not_shared_with_another_python_environment(monkeypatch, tmp_path):
    design = "top", {"top.v": "module top; endmodule"}, [], False
    here = build_key(*design)
    assert build_key(*design) == here
    monkeypatch.setattr(config, "libs_dir", tmp_path)
    assert build_key(*design) != here
