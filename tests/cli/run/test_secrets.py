import os
from pathlib import Path

import pytest
from conftest import ordito, python, refusal, report, shell

SECRET = "s3cr3tV4lue"


def test_a_search_uses_a_secret_seed_and_ends_without_it():
    source = "import os; key = os.urandom(8).hex(); print(key); print(key, file=open('keys', 'a'))"
    found = report("run", "--why", "--runs", 3, *python(source), code=1)
    first = Path("keys").read_text().split()
    os.remove("keys")
    report("run", "--why", "--runs", 3, *python(source), code=1)
    public = ordito("exec", "--preset", "random", *python("import os; print(os.urandom(8).hex())")).stdout.strip()
    assert not set(first) & {public, *Path("keys").read_text().split()} and first.count(first[-1]) == 1
    assert "--preset random --" in found["advice"] and any("predictable" in note for note in found["notes"])


def test_a_search_that_finds_nothing_ends_without_the_preset_too():
    ordito("run", "--why", "--runs", 3, *shell('echo "$ORDITO_RANDOM" >> seeds; echo $$'), code=1)
    seeds = Path("seeds").read_text().splitlines()
    assert any(seeds) and seeds[-1] == ""


@pytest.mark.parametrize(
    "words",
    [
        [f"--token={SECRET}"],
        ["--api-key", SECRET],
        [f"--password={SECRET} and more"],
        [f"PGPASSWORD={SECRET}"],
        [f"https://me:{SECRET}@example.com/a"],
        [f"https://example.com/a?x=1&access_token={SECRET}&y=2"],
        ["-H", f"Authorization: Bearer {SECRET}"],
        ["-u", f"me:{SECRET}"],
        [f"fetch --hf_token '{SECRET}' && train"],
        [f'{{"client_secret": "{SECRET}"}}'],
    ],
)
@pytest.mark.parametrize("script", ['echo "$@" {run}', 'echo "$@" >&2; exit 1'])
def test_secrets_in_a_command_are_masked_in_every_report(words, script):
    command = ["--prepare", f"true --token={SECRET}", *shell(script), "sh", *words]
    done = ordito("run", "--runs", 2, "--results-dir", "out", *command, code=None)
    stored = [path.read_text() for path in Path("out").iterdir()]
    assert len(stored) == 5 and "[masked]" in done.stdout and SECRET[:6] not in "".join([done.stdout, *stored])
    assert "secret was left out" in refusal("run", "-e", "out/resolved-spec.yaml")


def test_secrets_of_the_environment_are_masked_where_the_command_prints_them():
    variables = {"API_KEY": SECRET, "DATABASE_URL": "postgres://me:an0therOne@host/db"}
    found = report("run", *shell("echo $API_KEY $DATABASE_URL >&2; exit 1"), env=variables, code=2)
    assert found["error"].endswith("[masked] postgres://me:[masked]@host/db")


def test_ordinary_arguments_stay_and_another_token_is_no_change():
    words = [
        "--max-tokens=4096",
        "--tokenizer",
        "bert-base",
        "-pass",
        "2",
        "--eos-token",
        "</s>",
        "--author=someone",
        "-u",
        "1000:1000",
    ]
    assert report("run", "--runs", 2, *shell("echo 1"), *words)["options"]["command"][3:] == words
    ordito("run", "--runs", 2, "-o", "saved.json", *shell("echo 1"), "--token=first-one")
    found = report("run", "--runs", 2, "--baseline", "saved.json", *shell("echo 1"), "--token=second-one")
    assert "options" not in found["baseline"]["changed"]
