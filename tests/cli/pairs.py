"""Two files, and what `diff` says of them."""

import json
import zipfile

from conftest import DATA, ordito, report

WRITTEN = DATA / "formats"


def found(a, b, *flags):
    done = ordito("diff", a, b, "--json", *flags, code=None)
    assert done.returncode < 2, done.stdout + done.stderr
    return json.loads(done.stdout)["files"][0]


def kind(a, b, *flags):
    return found(a, b, *flags)["kind"]


def kind_both_ways(a, b, *flags):
    kinds = {report("diff", x, y, *flags, code=None)["kind"] for x, y in [(a, b), (b, a)]}
    assert len(kinds) == 1
    return kinds.pop()


def edited(name, old, new, to=None):
    """A copy of one of the written files with one change."""
    contents = (WRITTEN / name).read_bytes()
    assert old in contents
    if name.endswith(".pt") and zipfile.is_zipfile(WRITTEN / name):  # It needs new checksums.
        with zipfile.ZipFile(WRITTEN / name) as source, zipfile.ZipFile(to or name, "w") as copy:
            for member in source.namelist():
                copy.writestr(member, source.read(member).replace(old, new, 1))
        return to or name
    with open(to or name, "wb") as file:
        file.write(contents.replace(old, new, 1))
    return to or name
