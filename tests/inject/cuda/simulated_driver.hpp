// What the handles of the simulated libcuda.so.1 stand for.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <string>

struct CUmod_st {
  std::string ptx;
};

struct CUfunc_st {
  CUmodule module;
  std::string name;

  /// Each has 8 bytes. A kernel that is not in its module's text has one.
  [[nodiscard]] std::size_t count_arguments() const {
    const std::size_t begin = module->ptx.find(".entry " + name + "(");
    if (begin == std::string::npos) return 1;
    return 1 + std::ranges::count(module->ptx.substr(begin, module->ptx.find(')', begin) - begin), ',');
  }
};
