#include "graft/dnn/row_copy.h"

#include <cstring>

#include "graft/dnn/strided_copy.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {

Kernel row_copy(const TensorLayout& layout, size_t rows, int threads) {
  const auto size = static_cast<int64_t>(size_of(layout.dtype));
  const auto bytes = static_cast<int64_t>(layout.bytes());
  const auto nr_rows = static_cast<int64_t>(rows);
  const int64_t row = bytes / size / nr_rows;
  const auto copy = [=, pieces = threads_for(threads, bytes / 8)](const KernelArgs& args) {
    const auto* source = args.input<std::byte>(0);
    auto* target = args.output<std::byte>(0);
    if (args.input_pitch == 0 && args.output_pitch == 0) {
      return parallel_ranges(pieces, bytes, [&](int64_t begin, int64_t end, int /*piece*/) {
        std::memcpy(target + begin, source + begin, end - begin);
      });
    }
    const int64_t from = std::max(args.input_pitch, row) * size;
    const int64_t to = std::max(args.output_pitch, row) * size;
    const BlockCopy block(size, {from, size}, {to, size});
    parallel_ranges(pieces, nr_rows, [&](int64_t begin, int64_t end, int /*piece*/) {
      block(source + begin * from, target + begin * to, end - begin, row);
    });
  };
  return {.run = copy, .input_row = row, .output_row = row, .algorithm = "copy"};
}

}  // namespace graft::dnn
