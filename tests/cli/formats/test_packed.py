"""Archives, images, and files that --convert turns into others."""

import io
import lzma
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, ordito, refusal, report, shell, write
from pairs import found, kind
from PIL import Image, PngImagePlugin

FILES = {"out/table.csv": "a,b\n1.5,2\n3.5,4\n", "out/ünï.txt": "done\n"}


def pack(name, files, time=0):
    files = {member: data.encode() if isinstance(data, str) else data for member, data in files.items()}
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as archive:
            for member, data in files.items():
                archive.writestr(zipfile.ZipInfo(member, (2000 + time, 1, 1, 0, 0, 0)), data, zipfile.ZIP_DEFLATED)
        return name
    with tarfile.open(name, "w:" + {"tar": "", "tgz": "gz"}.get(ending := name.split(".")[-1], ending)) as archive:
        for member, data in files.items():
            entry = tarfile.TarInfo(member)
            entry.size, entry.mtime = len(data), time
            archive.addfile(entry, io.BytesIO(data))
    return name


@pytest.mark.parametrize("name", ["b.zip", "b.tar", "b.tgz", "b.tar.bz2", "b.tar.xz"])
def test_an_archive_is_a_folder(name):
    a = pack("a.zip", FILES)
    assert kind(a, pack(name, dict(reversed(FILES.items())), time=1)) == "metadata"
    assert kind(a, pack(name, {**FILES, "out/table.csv": "a,b\n3.5,4\n1.5,2\n"})) == "reordered"
    assert found(a, pack(name, {**FILES, "run.log": ""}))["first"] == "'run.log': only the second has this file"
    assert kind(a, name, "--ignore", "*.log") == "metadata"
    assert "nothing was compared" in refusal("diff", a, name, "--ignore", "*")
    for member, text in FILES.items():
        write(f"folder/{member}", text)
    assert (kind("folder", a), kind(name, "folder")) == ("metadata", "changed")
    write(name, Path(name).read_bytes()[: 1100 if name == "b.tar" else -30])
    assert f"{name}: " in refusal("diff", a, name)


def test_two_equal_archives_with_everything_ignored_do_not_pass():
    assert "nothing was compared" in refusal("diff", pack("a.zip", FILES), pack("b.zip", FILES), "--ignore", "out")


def test_no_name_in_an_archive_reaches_the_disk():
    os.mkfifo("secret")  # Opening it would never end.
    Path("in").mkdir()
    for name, text in [("in/a.tar", "1"), ("in/b.tar", "2")]:
        pack(name, {"../escaped.raw": text, os.path.abspath("absolute.raw"): text})
        with tarfile.open(name, "a") as archive:
            link = tarfile.TarInfo("link")
            link.type, link.linkname = tarfile.SYMTYPE, os.path.abspath("secret")
            archive.addfile(link)
    assert found("in/a.tar", "in/b.tar", "--convert", "*.raw=cat {in}")["differing_parts"] == 2
    assert not list(Path().rglob("*.raw")) and not os.listdir(os.environ["TMPDIR"])


def test_a_gltf_takes_its_buffer_from_its_archive_alone():
    files = {path.name: path.read_bytes() for path in (DATA / "inputs").glob("gltf_interleaved.*")}
    spaced = {**files, "gltf_interleaved.gltf": files["gltf_interleaved.gltf"] + b"\n"}
    assert kind(pack("a.zip", files), pack("b.zip", spaced)) == "metadata"
    write("gltf_interleaved.bin", spaced.pop("gltf_interleaved.bin"))
    assert "nothing outside it is read" in refusal("diff", "a.zip", pack("b.zip", spaced))


def test_archives_past_the_limits_are_refused():
    for name in "ab":
        inner = name
        for _ in range(12):
            inner = Path(pack(f"{name}.zip", {"inner.zip" if len(inner) > 1 else "text": inner})).read_bytes()
    assert "limit of 8 levels" in refusal("diff", "a.zip", "b.zip")
    write("bomb.txt.xz", lzma.compress(bytes(1 << 24), preset=0) * 100)
    assert "bomb.txt.xz: the file is past the limit" in refusal("diff", "bomb.txt.xz", "a.zip")
    assert kind("bomb.txt.xz", "bomb.txt.xz") == "identical"


def test_a_run_that_packs_its_results_is_judged_by_them():
    script = "echo 1.5 > r.txt; touch -d 200{run}-01-01 r.txt; tar czf {out}/r.tgz r.txt; rm r.txt"
    assert report("run", "--runs", 2, "--allow", "metadata", *shell(script))["kind"] == "metadata"


@pytest.mark.parametrize("flags", [["--ignore", "*.log"], ["--ignore-lines", "^took"]])
def test_a_run_whose_archives_differ_only_in_what_is_ignored_is_metadata(flags):
    script = "echo 1.5 > r.txt; echo took {run} > r.log; tar cf {out}/r.tar r.txt r.log; rm r.txt r.log"
    assert report("run", "--runs", 2, "--allow", "metadata", *flags, *shell(script))["kind"] == "metadata"


PIXELS = np.random.default_rng(2).integers(1, 5, (6, 9, 3), "u1") * 50


def test_how_a_png_holds_its_pixels_is_metadata():
    image, notes = Image.fromarray(PIXELS), PngImagePlugin.PngInfo()
    notes.add_text("Date", "today")
    image.save("a.png")
    for other in [image, image.convert("RGBA"), image.quantize(64, Image.Quantize.MAXCOVERAGE)]:
        other.save("b.png", pnginfo=notes, compress_level=1)
        assert kind("a.png", "b.png") == "metadata"
    image.save("b.png", dpi=(300, 300))
    assert kind("a.png", "b.png") == "changed"


@pytest.mark.parametrize(("pixels", "channel"), [(PIXELS, "red"), (PIXELS[..., 0].astype("u2") * 300, "grey")])
def test_one_step_in_one_pixel_is_changed_unless_a_tolerance_allows_it(pixels, channel):
    other = pixels.copy()
    other.reshape(6, 9, -1)[4, 7, 0] += 1
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(other).save("b.png")
    assert found("a.png", "b.png")["first"].startswith(f"pixel (7, 4), {channel}: ")
    assert (kind("a.png", "b.png"), kind("a.png", "b.png", "--abs", 1)) == ("changed", "noise")
    assert "truncated" in refusal("diff", "a.png", write("b.png", Path("b.png").read_bytes()[:-20]))


@pytest.fixture
def raw():
    return write("a $(x) {out}.raw", "\0 1.5 2.5\n"), write("-b.raw", "\1 1.5 2.5000001\n").resolve()


@pytest.mark.parametrize(
    "command",
    [
        "cut -c 2,3- {in}",
        "dd if={in} of={out}/a.txt bs=1 skip=1",
        "sh -c 'cut -c2- \"$0\" | tee $1/a >$1/b' {in} {out}",
    ],
)
def test_a_converter_is_run_on_each_side_without_a_shell(raw, command):
    assert "--convert '*.raw=" in " ".join(found(*raw)["notes"])
    assert kind(*raw, "--convert", f"*.raw={command}") == "noise"
    assert kind(*raw, "--convert", f"*.other={command}") == "changed"


@pytest.mark.parametrize(
    ("converter", "cause"),
    [
        ("*.raw=sh -c 'echo no licence >&2; exit 3' {in}", "exited with code 3\n  | no licence"),
        ("*.raw=true {in} {out}", "wrote nothing"),
        ("*.raw=no-such-tool {in}", "no-such-tool"),
        ("*.raw=echo same", "has no {in}"),
        ("cat {in}", "GLOB=COMMAND"),
    ],
)
def test_a_converter_that_gives_nothing_to_compare_is_an_error(raw, converter, cause):
    assert cause in refusal("diff", *raw, "--convert", converter, "--allow", "metadata,noise")


def test_a_run_converts_and_one_side_may_need_no_converter(raw):
    flags = ["--convert", "*.raw=tail -c +2 {in}", "--allow", "metadata"]
    assert report("run", "--runs", 2, *flags, *shell("echo {run}same > {out}/a.raw"))["kind"] == "metadata"
    ordito("diff", raw[0], write("plain.txt", " 1.5 2.5\n"), *flags)
    shutil.copy(raw[0], "same.raw")
    assert kind(raw[0], "same.raw", *flags) == "identical"
