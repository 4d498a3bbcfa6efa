import re
import subprocess

from conftest import BINARY, needs, ordito, refusal, write


def commands():
    return re.findall(r"^  ([a-z]+) ", ordito("--help").stdout, re.MULTILINE)


def offered_by_bash(*words):
    script = 'source <("$0" completion bash); COMP_WORDS=(ordito "$@"); COMP_CWORD=$#; _ordito; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script, BINARY, *words], text=True).split()


def test_the_help_leads_with_the_main_commands_and_each_has_an_example():
    assert commands()[:5] == ["run", "trace", "exec", "diff", "audit"]
    assert sorted(commands()) == sorted(offered_by_bash(""))
    for name in commands():
        assert f"Examples:\n  ordito {name} " in ordito(name, "--help").stdout


def test_bash_completes_commands_and_flags_but_not_those_of_the_users_program():
    assert offered_by_bash("tr") == ["trace"]
    assert offered_by_bash("audit", "a.obj", "--req") == ["--require"]
    assert offered_by_bash("run", "--", "make", "--wh") == offered_by_bash("diff", "a") == []
    assert "bash, zsh" in refusal("completion", "tcsh")


@needs("zsh")
def test_zsh_completes_flags():
    stubs = "compdef() { :; }; compadd() { shift; echo $@; }"
    script = f'{stubs}; source <("$0" completion zsh); words=(ordito run --w); CURRENT=3; _ordito'
    offered = subprocess.check_output(["zsh", "-fc", script, BINARY], text=True).split()
    assert "--why" in offered and "--require" not in offered


@needs("fish")
def test_fish_completes_flags():
    write("ordito.fish", ordito("completion", "fish").stdout)
    command = ["fish", "-N", "-c", "function ordito; end; source ordito.fish; complete -C 'ordito audit --req'"]
    assert subprocess.check_output(command, text=True).startswith("--require\t")
