// Which inputs an output of interpolation or pooling takes along one axis, and their weights.
#pragma once

#include "layers/image.hpp"

namespace ordito::kernels {

struct Span {
  i32 begin, end;
};

struct Filter {
  ordito_axis axis;
  i32 inputs;
  i32 outputs;

  /// Both ends rise with the output.
  [[nodiscard]] ORDITO_HD Span span(i32 output) const {
    if (is_antialiased()) return cut(floor(centre(output) - reach() + 0.5), floor(centre(output) + reach() + 0.5));
    if (is_adaptive()) {
      return {static_cast<i32>(i64{output} * inputs / outputs),
              static_cast<i32>(divide_up((u64{1} + output) * inputs, outputs))};
    }
    if (is_window()) return cut(window_start(output), window_start(output) + axis.window);
    const double below = floor(source(output));
    const int side = axis.filter == ORDITO_CUBIC ? 1 : 0;
    return {clamped(below - side), clamped(below + 1 + side) + 1};
  }

  /// No span is longer.
  [[nodiscard]] i32 longest_span() const {
    const double most = is_antialiased() ? 2 * reach() + 2
                        : is_adaptive()  ? static_cast<double>(inputs) / greater(outputs, 1) + 2
                        : is_window()    ? axis.window
                                         : 4;
    return static_cast<i32>(lesser<double>(most, inputs));
  }

  /// Calls `use(input, weight)` for the inputs of the span.
  template <class Use>
  ORDITO_HD void weigh(i32 output, const Use& use) const {
    const Span all = span(output);
    double total = 0;
    for (i32 input = all.begin; is_antialiased() && input < all.end; ++input) total += bell(output, input);
    for (i32 input = all.begin; input < all.end; ++input)
      use(input, is_antialiased() ? bell(output, input) / (total == 0 ? 1 : total) : weight(output, input, all));
  }

 private:
  [[nodiscard]] ORDITO_HD bool is_antialiased() const {
    return axis.filter == ORDITO_ANTIALIASED_LINEAR || axis.filter == ORDITO_ANTIALIASED_CUBIC;
  }
  [[nodiscard]] ORDITO_HD bool is_adaptive() const { return axis.filter >= ORDITO_ADAPTIVE_MEAN; }
  [[nodiscard]] ORDITO_HD bool is_window() const { return axis.filter >= ORDITO_WINDOW_MEAN && !is_adaptive(); }

  [[nodiscard]] ORDITO_HD i32 clamped(double input) const {
    return static_cast<i32>(lesser<double>(greater(input, 0.0), inputs - 1));
  }

  [[nodiscard]] ORDITO_HD Span cut(double begin, double end) const {
    return {static_cast<i32>(lesser<double>(greater(begin, 0.0), inputs)),
            static_cast<i32>(lesser<double>(greater(end, 0.0), inputs))};
  }

  [[nodiscard]] ORDITO_HD double window_start(i32 output) const {
    return static_cast<double>(i64{output} * axis.stride - axis.padding);
  }

  [[nodiscard]] ORDITO_HD double centre(i32 output) const { return axis.scale * (output + 0.5); }

  [[nodiscard]] ORDITO_HD double source(i32 output) const {
    return axis.align_corners != 0 ? axis.scale * output : centre(output) - 0.5;
  }

  [[nodiscard]] ORDITO_HD double reach() const {
    return (axis.filter == ORDITO_ANTIALIASED_CUBIC ? 2 : 1) * greater(axis.scale, 1.0);
  }

  [[nodiscard]] ORDITO_HD double bell(i32 output, i32 input) const {
    const double x = fabs(input + 0.5 - centre(output)) / greater(axis.scale, 1.0);
    return axis.filter == ORDITO_ANTIALIASED_LINEAR ? greater(1 - x, 0.0) : x < 2 ? cubic(x, -0.5) : 0;
  }

  [[nodiscard]] ORDITO_HD double weight(i32 output, i32 input, Span all) const {
    if (axis.filter == ORDITO_WINDOW_SUM || axis.filter == ORDITO_ADAPTIVE_SUM) return axis.scale;
    if (axis.filter == ORDITO_PADDED_MEAN)
      return 1 / lesser<double>(axis.window, static_cast<double>(inputs) + axis.padding - window_start(output));
    if (axis.filter >= ORDITO_WINDOW_MEAN) return 1.0 / (all.end - all.begin);
    // The input at an edge also stands for those beyond it.
    const double at = source(output);
    const int side = axis.filter == ORDITO_CUBIC ? 1 : 0;
    double sum = 0;
    for (int step = -side; step <= 1 + side; ++step) {
      const double distance = fabs(floor(at) + step - at);
      if (clamped(floor(at) + step) == input) sum += side == 1 ? cubic(distance, -0.75) : 1 - distance;
    }
    return sum;
  }
};

}  // namespace ordito::kernels
