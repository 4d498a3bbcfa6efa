#include "help.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "device.hpp"

namespace ordito::app {
namespace {

constexpr const char* kShells = "bash zsh fish";

std::string group(const Commands& commands, const char* title, const Values& names, bool with_examples) {
  std::string text = fmt::format("\n{}:\n", title);
  for (const std::string& name : names) {
    const Command& command = **std::ranges::find(commands, name, [](const auto& each) { return each->name; });
    text += fmt::format("  {:<12}{}\n", name, command.summary);
    if (with_examples) text += fmt::format("{:16}{}\n", "", command.examples.substr(0, command.examples.find('\n')));
  }
  return text;
}

/// Each long flag, with its setting.
std::vector<std::pair<std::string, const Setting*>> flags_of(const Command& command) {
  std::vector<std::pair<std::string, const Setting*>> flags;
  for (const Setting& setting : command.settings.all()) {
    if (!setting.flags.empty()) flags.emplace_back(setting.flags.substr(setting.flags.find("--")), &setting);
  }
  return flags;
}

/// What follows `--`, and whatever is no flag or choice, is left to the shell. A list is completed after its last
/// comma.
std::string bourne_script(const Commands& commands, bool is_zsh) {
  std::string names = "completion";
  std::string cases = fmt::format("    completion) known='{}' ;;\n", kShells);
  std::string values;
  for (const auto& command : commands) {
    names += " " + command->name;
    cases += "    " + command->name + ") flags='--help";
    for (const auto& [flag, setting] : flags_of(*command)) {
      cases += " " + flag;
      if (const Values& choices = setting->binding.choices; !choices.empty())
        values += fmt::format("    '{} {}') known='{}' ;;\n", command->name, flag, joined(choices, " "));
    }
    cases += "' ;;\n";
  }
  const char* script = is_zsh ? R"(#compdef ordito
_ordito() {{
    local known= flags= word=${{words[CURRENT]}} flag=${{words[CURRENT-1]}}
  [[ " ${{words[1,CURRENT-1]}} " != *" -- "* ]] || {{ _files; return; }}
  [[ $word != --*=* ]] || flag=${{word%%=*}} word=
  case ${{words[2]}} in
{0}  esac
  case "${{words[2]}} $flag" in
{2}  esac
  ((CURRENT > 2)) || known='{1}' flags='--help --version'
  [[ $word != -* ]] || known=$flags
  if [[ -n $known ]]; then compset -P '*[,=]'; compadd -- ${{=known}}; else _files; fi
}}
if [[ ${{funcstack[1]}} == _ordito ]]; then _ordito; else compdef _ordito ordito; fi
)"
                              : R"(_ordito() {{
    local known= flags= word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD-1]}}
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
  [[ $flag != = ]] || flag=${{COMP_WORDS[COMP_CWORD-2]}}
  [[ $word != = ]] || word=
  case ${{COMP_WORDS[1]}} in
{0}  esac
  case "${{COMP_WORDS[1]}} $flag" in
{2}  esac
  ((COMP_CWORD > 1)) || known='{1}' flags='--help --version'
  [[ $word != -* ]] || known=$flags
  mapfile -t COMPREPLY < <(compgen -P "${{word%"${{word##*,}}"}}" -W "$known" -- "${{word##*,}}")
}}
complete -o default -F _ordito ordito
)";
  return fmt::format(fmt::runtime(script), cases, names, values);
}

std::string fish_script(const Commands& commands) {
  const auto in_quotes = [](const std::string& text) {
    std::string result = "'";
    for (const char c : text) result += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return result + "'";
  };
  std::string script = fmt::format(
      "complete -c ordito -f -n __fish_use_subcommand -a completion\n"
      "complete -c ordito -f -n '__fish_seen_subcommand_from completion' -a '{}'\n",
      kShells);
  for (const auto& command : commands) {
    script += fmt::format("complete -c ordito -f -n __fish_use_subcommand -a {} -d {}\n", command->name,
                          in_quotes(command->summary));
    for (const auto& [flag, setting] : flags_of(*command)) {
      std::string value = setting->type == Setting::Type::flag ? "" : " -r";
      if (const Values& choices = setting->binding.choices; !choices.empty())
        value = fmt::format(R"( -x -a '(__fish_complete_list , "string join \n {}")')", joined(choices, " "));
      script += fmt::format("complete -c ordito -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n", command->name,
                            flag.substr(2), value, in_quotes(setting->help));
    }
  }
  return script;
}

}  // namespace

std::string overview(const Commands& commands) {
  Values operations;
  for (const kernels::Operation* operation : kernels::operations()) operations.emplace_back(operation->name);
  return "Shows that geometry, simulation or training results change from run to run, finds why, and cures it.\n"
         "Usage: ordito COMMAND [OPTIONS]; 'ordito COMMAND --help' has the options.\n" +
         group(commands, "Check and cure your own program", {"run", "check", "trace", "exec"}, true) +
         group(commands, "Check and sort files", {"diff", "audit", "sort"}, true) +
         group(commands, "Audit one operation", operations, false) +
         group(commands, "Other checks", {"math", "merge", "docs"}, true) +
         group(commands, "Look things up", {"presets", "formats", "devices", "ops"}, false) +
         "  completion  Print the completion script for bash, zsh or fish\n"
         "  --version   Print the version\n"
         "\nExit codes: 0 the check held, 1 results differ, 2 it could not be checked.\n";
}

std::string completion_script(const Commands& commands, const std::string& shell) {
  const std::string chosen = to_choice(shell, {"bash", "zsh", "fish"});
  return chosen == "fish" ? fish_script(commands) : bourne_script(commands, chosen == "zsh");
}

}  // namespace ordito::app
