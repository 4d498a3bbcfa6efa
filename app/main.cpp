// Turns arguments into a command, and its outcome into an exit code.
#include <CLI/CLI.hpp>
#include <cfenv>
#include <iostream>
#include <mutex>

#include "base/text.hpp"
#include "help.hpp"
#include "process/interrupt.hpp"
#include "render/secrets.hpp"

namespace ordito::app {
namespace {

constexpr int kCouldNotCheck = static_cast<int>(Status::error);

std::string footer_of(const std::string& examples) {
  std::string footer = "Examples:\n";
  for (const std::string_view line : split_lines(examples)) footer.append("  ").append(line);
  return footer;
}

/// CLI11 reads an argument such as [old] as a list. A NUL, which no argument can hold, hides the last bracket from it.
Values guarded(Values arguments) {
  for (std::string& argument : arguments) {
    if (argument.starts_with('[') && argument.ends_with(']')) argument += '\0';
  }
  return arguments;
}

Values unguarded(Values arguments) {
  for (std::string& argument : arguments) std::erase(argument, '\0');
  return arguments;
}

void declare(CLI::App& parser, Setting& setting) {
  const auto given = [&setting](const Values& values) {
    setting.values = unguarded(values);
    setting.origin = setting.flags.substr(setting.flags.find("--"));
  };
  if (setting.type == Setting::Type::flag) {
    parser.add_flag_function(
        setting.flags, [given](std::int64_t count) { given({count > 0 ? "true" : "false"}); }, setting.help);
    return;
  }
  const std::string help =
      setting.help + (setting.binding.otherwise.empty() ? "" : " (default: " + setting.binding.otherwise[0] + ")");
  parser
      .add_option(setting.flags, CLI::callback_t([given](const Values& values) { return given(values), true; }), help)
      ->type_name(setting.placeholder)
      ->multi_option_policy(setting.is_list()   ? CLI::MultiOptionPolicy::TakeAll
                            : setting.is_single ? CLI::MultiOptionPolicy::Throw
                                                : CLI::MultiOptionPolicy::TakeLast);
}

void declare(CLI::App& parser, Command& command) {
  CLI::App* subcommand = parser.add_subcommand(command.name, command.summary)->footer(footer_of(command.examples));
  if (!command.operands_name.empty()) {
    const auto given = [&command](const Values& values) { return command.operands = unguarded(values), true; };
    subcommand->add_option(command.operands_name, CLI::callback_t(given), command.operands_help)
        ->type_name("")
        ->expected(1, -1)
        ->allow_extra_args()
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  for (Setting& setting : command.settings.all()) {
    if (!setting.flags.empty()) declare(*subcommand, setting);
  }
}

/// `error_code` is set also if it throws.
int run(Values arguments, Terminal& terminal, int& error_code) {
  Commands commands = audit_commands();
  for (const auto make :
       {diff_command, sort_command, run_command, check_command, exec_command, trace_command, math_command,
        merge_command, docs_command, ops_command, devices_command, formats_command, presets_command})
    commands.push_back(make());

  CLI::App parser("", "ordito");
  parser.set_version_flag("--version", "ordito " ORDITO_VERSION);
  parser.require_subcommand(0, 1);
  Values names{"completion"};
  for (const auto& command : commands) {
    command->error_code = &error_code;
    declare(parser, *command);
    names.push_back(command->name);
  }
  std::string shell;
  CLI::App* completion =
      parser.add_subcommand("completion", "Print a shell's completion script")
          ->footer(footer_of("ordito completion bash > ~/.local/share/bash-completion/completions/ordito\n"
                             "source <(ordito completion zsh)\nordito completion fish | source"));
  completion->add_option("SHELL", shell, "bash, zsh or fish")->type_name("")->required();
  parser.formatter_fn([&](const CLI::App* /*app*/, const std::string& /*name*/, CLI::AppFormatMode /*mode*/) {
    return overview(commands);
  });
  if (!arguments.empty() && !arguments[0].starts_with('-') &&
      std::count(names.begin(), names.end(), arguments[0]) == 0) {
    fail("there is no command {}; did you mean '{}'?", excerpt(arguments[0]), nearest_word(arguments[0], names));
  }

  // What follows "--" is the user's, and no parser looks at it.
  std::optional<Values> tail;
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--"); dashes != arguments.end()) {
    tail.emplace(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  try {
    parser.parse(guarded({arguments.rbegin(), arguments.rend()}));
  } catch (const CLI::Success& help) {
    return parser.exit(help);
  } catch (const CLI::ParseError& error) {
    for (const auto& command : commands) {
      if (parser.got_subcommand(command->name)) command->give_up(terminal);
    }
    fail("{}; see 'ordito {}--help'", error.what(),
         parser.get_subcommands().empty() ? "" : parser.get_subcommands()[0]->get_name() + " ");
  }
  for (const auto& command : commands) {
    if (!parser.got_subcommand(command->name)) continue;
    const Status status = command->execute(tail, terminal);
    return status == Status::error ? error_code : static_cast<int>(status);
  }
  if (completion->parsed()) return (std::cout << completion_script(commands, shell)).flush() ? 0 : kCouldNotCheck;
  std::cerr << parser.help();
  return kCouldNotCheck;
}

}  // namespace
}  // namespace ordito::app

int main(int argc, char** argv) {
  std::fesetenv(FE_DFL_ENV);  // A parent project's -ffast-math links in code that flushes subnormals.
  ordito::process::survive_file_size_limit();
  // A thread that cannot be started throws inside oneTBB, where nothing of ours can catch it.
  std::set_terminate([] {
    static std::mutex once;
    once.lock();
    try {
      if (std::current_exception()) throw;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "ordito: cannot go on: %s; if memory or processes are limited, try fewer --threads\n",
                   error.what());
      std::_Exit(ordito::app::kCouldNotCheck);
    }
    std::abort();
  });
  ordito::render::note_secrets({argv + 1, argv + argc});
  ordito::app::Terminal terminal;
  int error_code = ordito::app::kCouldNotCheck;
  try {
    return ordito::app::run({argv + 1, argv + argc}, terminal, error_code);
  } catch (const ordito::process::Interrupted& interrupt) {
    terminal.error("interrupted");
    std::signal(interrupt.signal, SIG_DFL);
    std::raise(interrupt.signal);
  } catch (const std::bad_alloc&) {
    terminal.error("out of memory");
  } catch (const std::exception& error) {
    terminal.error(error.what());
  }
  return error_code;
}
