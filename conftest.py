from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from semlink import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and outside references, which sits beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture
def semlink(tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder; returns Click's result."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(
        cli.semlink, list(map(str, words)), catch_exceptions=False
    )
