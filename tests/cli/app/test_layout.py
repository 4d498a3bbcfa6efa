"""What docs/design.md says of the source."""

import re

from conftest import ROOT


def test_the_includes_of_inject_point_down_its_list():
    listed = (ROOT / "docs/design.md").read_text().split("\ninject/")[1].split("\npython/")[0]
    folders = re.findall(r"^  (\w+)/", listed, re.MULTILINE)
    assert sorted(folders) == sorted(path.name for path in (ROOT / "inject").iterdir() if path.is_dir())
    for place, folder in enumerate(folders):
        for source in (ROOT / "inject" / folder).rglob("*.[ch]*"):
            assert not set(re.findall(r'#include "(\w+)/', source.read_text())) & set(folders[:place]), source
