import pytest

from semlink import SemlinkError
from semlink.images.outputs import output_paths
from semlink.images.sources import find_sources


def test_an_input_is_known_under_another_spelling_of_its_name(tmp_path):
    (tmp_path / "A.PNG").touch()
    if not (tmp_path / "A.png").exists():  # as it does on a file system that ignores case
        (tmp_path / "A.png").hardlink_to(tmp_path / "A.PNG")
    with pytest.raises(SemlinkError, match="would overwrite an input"):
        output_paths(find_sources(tmp_path / "A.PNG"), tmp_path)
