import re
import subprocess

from conftest import BINARY, needs, ordito, refusal, write


def commands():
    return re.findall(r"^  ([a-z]+) ", ordito("--help").stdout, re.MULTILINE)


def offered_by_bash(*words):
    script = 'source <("$0" completion bash); COMP_WORDS=(ordito "$@"); COMP_CWORD=$#; _ordito; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script, BINARY, *words], text=True).split()


def test_the_help_leads_with_the_main_commands_and_each_has_an_example():
    assert commands()[:5] == ["run", "check", "trace", "exec", "diff"]
    assert sorted(commands()) == sorted(offered_by_bash(""))
    for name in commands():
        assert f"Examples:\n  ordito {name} " in ordito(name, "--help").stdout


def test_bash_completes_commands_and_flags_but_not_those_of_the_users_program():
    assert offered_by_bash("tr") == ["trace"]
    assert offered_by_bash("audit", "a.obj", "--req") == ["--require"]
    assert offered_by_bash("run", "--", "make", "--wh") == offered_by_bash("diff", "a") == []
    assert "bash, zsh" in refusal("completion", "tcsh")


def test_bash_completes_the_values_of_options():
    assert offered_by_bash("audit", "--require", "s") == offered_by_bash("audit", "--require", "=", "s") == ["solid"]
    assert offered_by_bash("diff", "--allow", "noise,reo") == ["noise,reordered"]
    assert offered_by_bash("exec", "--preset", "gpu") == ["gpu-libraries", "gpu-streams", "gpu"]
    assert offered_by_bash("run", "--", "make", "--vary", "") == offered_by_bash("run", "--keep", "") == []


@needs("zsh")
def test_zsh_completes_flags_and_values():
    def offered(*words):
        stubs = "compdef() { :; }; compset() { :; }; _files() { :; }; compadd() { shift; echo $@; }"
        script = f'{stubs}; source <("$0" completion zsh); words=(ordito "$@"); CURRENT=$#words; _ordito'
        return subprocess.check_output(["zsh", "-fc", script, BINARY, *words], text=True).split()

    assert "--why" in offered("run", "--w") and "--require" not in offered("run", "--w")
    assert offered("audit", "--dtype", "") == offered("audit", "--dtype=f") == ["float32", "float64"]
    assert offered("run", "--", "make", "--vary", "") == []


@needs("fish")
def test_fish_completes_flags_and_values():
    def offered(line):
        command = ["fish", "-N", "-c", f"function ordito; end; source ordito.fish; complete -C '{line}'"]
        return [each.split("\t")[0] for each in subprocess.check_output(command, text=True).splitlines()]

    write("ordito.fish", ordito("completion", "fish").stdout)
    assert offered("ordito audit --req") == ["--require"]
    assert offered("ordito run --vary clock,thr") == ["clock,threads"]
