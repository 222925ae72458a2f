#include "graft/dnn/window.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/dnn/index_range.h"

namespace graft::dnn {
namespace {

// Keeps every product of two window quantities far from overflow.
constexpr int64_t largest = int64_t{1} << 24;

int64_t pick(const char* what, const std::vector<int64_t>& values, int index, int rank,
             int64_t smallest) {
  if (values.empty()) return smallest;
  GRAFT_CHECK(values.size() == 1 || std::ssize(values) == rank, what, " ", values, " do not fit ",
              rank, " spatial axes");
  const int64_t value = values[values.size() == 1 ? 0 : index];
  GRAFT_CHECK(value >= smallest && value <= largest, what, " must be from ", smallest, " to ",
              largest, ", got ", values);
  return value;
}

}  // namespace

WindowAxis WindowAxis::resolved(Padding padding, int64_t size) const {
  if (padding == Padding::EXPLICIT) return *this;
  int64_t total = 0;
  if (padding != Padding::VALID) {
    const int64_t outputs = divide_up(size, stride);
    total = std::max<int64_t>(0, (outputs - 1) * stride + extent() - size);
  }
  WindowAxis result = *this;
  result.pad_begin = padding == Padding::SAME_LOWER ? total - total / 2 : total / 2;
  result.pad_end = total - result.pad_begin;
  return result;
}

WindowAxis window_axis(int index, int rank, int64_t kernel, const std::vector<int64_t>& strides,
                       const std::vector<int64_t>& dilations, const std::vector<int64_t>& pads) {
  GRAFT_CHECK(kernel >= 1 && kernel <= largest, "a window's size must be from 1 to ", largest,
              ", got ", kernel);
  const bool two_sided = std::ssize(pads) == int64_t{2} * rank;
  const int nr_pads = two_sided ? 2 * rank : rank;
  return {.kernel = kernel,
          .stride = pick("strides", strides, index, rank, 1),
          .dilation = pick("dilations", dilations, index, rank, 1),
          .pad_begin = pick("pads", pads, index, nr_pads, 0),
          .pad_end = pick("pads", pads, two_sided ? rank + index : index, nr_pads, 0)};
}

}  // namespace graft::dnn
