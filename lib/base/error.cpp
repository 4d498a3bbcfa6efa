#include "base/error.hpp"

namespace ordito {

void fail_with(fmt::string_view message, fmt::format_args arguments) { throw Error(fmt::vformat(message, arguments)); }

}  // namespace ordito
