import os
from pathlib import Path

import pytest
from conftest import ordito, python, refusal, report, shell, write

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


@pytest.mark.parametrize(
    "words",
    [
        ["tool", "--key", SECRET],
        ["tool", f"--key={SECRET}"],
        ["tool", f"wandb.key={SECRET}"],
        ["mysqldump", "-u", "me", f"-p{SECRET}"],
        ["sshpass", "-p", SECRET, "ssh"],
        ["docker", "login", "-p", SECRET],
        [f"mysql -h db -p{SECRET} < a.sql"],
    ],
)
def test_keys_and_clients_passwords_are_masked_also_on_standard_error(words):
    done = ordito("run", "-o", "r.json", *shell('echo "$@" >&2; exit 1'), "sh", *words, code=2)
    assert "[masked]" in done.stderr and SECRET not in done.stdout + done.stderr + Path("r.json").read_text()


def test_other_programs_keep_their_p_and_short_keys():
    words = ["mkdir", "-p", "results", "-pthread", "sort", "--key=2,2n"]
    assert report("run", "--runs", 2, "--", "echo", *words)["options"]["command"][1:] == words


def test_a_secret_in_the_names_and_values_that_differ_is_in_no_report():
    script = """echo "{\\"$A_TOKEN\\": {run}, \\"url\\": \\"$A_TOKEN/{run}\\"}" > {out}/$A_TOKEN.json"""
    reports = [f"r.{kind}" for kind in ("json", "md", "xml", "html")]
    done = ordito(
        "run", "--runs", 2, *(f"-o{name}" for name in reports), *shell(script), env={"A_TOKEN": SECRET}, code=1
    )
    assert SECRET not in done.stdout + done.stderr + "".join(Path(name).read_text() for name in reports)


@pytest.mark.parametrize("form", ['{\\"api_key\\": \\"%s\\"}', "password=%s"])
def test_secrets_that_differ_between_outputs_are_not_quoted(form):
    done = ordito(
        "run",
        "--runs",
        2,
        "-o",
        "r.json",
        *shell(f'printf "{form}" $(rev key){{run}} > {{out}}/a.json'),
        code=1,
        cwd=write("key", SECRET[::-1]).parent,
    )
    assert SECRET not in done.stdout + Path("r.json").read_text()


def test_a_secret_in_a_script_does_not_hide_the_rest():
    command = report("run", "--runs", 2, *python('token="abcdef"; print(1)'))["options"]["command"]
    assert command[-1] == "token=[masked]; print(1)"
