// `ordito devices` and `ordito ops`, which check nothing.
#pragma once

#include "document/report.hpp"

namespace ordito::listing {

[[nodiscard]] document::Report devices();
[[nodiscard]] document::Report operations();

}  // namespace ordito::listing
