// ops, devices, formats and presets.
#include "listing/listing.hpp"

#include "command.hpp"

namespace ordito::app {
namespace {

class Listing final : public Command {
 public:
  Listing(const std::string& command, const std::string& about, Report (*list)())
      : Command(command, about, "ordito " + command + " --json"), list_(list) {}

 private:
  Report run(Console& /*console*/) override { return list_(); }

  Report (*list_)();
};

class FormatsCommand final : public Command {
 public:
  FormatsCommand()
      : Command("formats", "List the file formats, and what each is compared as",
                "ordito formats --json\nordito formats wave.pvtu") {
    operands_name = "FILE";
    operands_help = "List instead the files that these refer to";
  }

 private:
  Report run(Console& /*console*/) override {
    return operands.empty() ? listing::file_formats() : listing::side_files(operands);
  }
};

}  // namespace

std::unique_ptr<Command> ops_command() {
  return std::make_unique<Listing>("ops", "List what each operation promises on each device", listing::operations);
}

std::unique_ptr<Command> presets_command() {
  return std::make_unique<Listing>("presets", "List what each preset sets", listing::presets);
}

std::unique_ptr<Command> formats_command() { return std::make_unique<FormatsCommand>(); }

std::unique_ptr<Command> devices_command() {
  return std::make_unique<Listing>("devices", "List the hardware", listing::devices);
}

}  // namespace ordito::app
