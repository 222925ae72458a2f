#include "graft/dnn/concat.h"

#include <cstring>

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/strided_copy.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

enum class Direction : uint8_t { Join, Split };

// The copy of one part into the whole, or out of it.
struct Move {
  size_t input;
  size_t output;
  int64_t source_offset;  // In bytes.
  int64_t target_offset;
  TensorLayout source;
  TensorLayout target;
};

// Empty parts need none.
std::vector<Move> moves(Direction direction, const Concat::Param& param, const Problem& problem) {
  const bool joins = direction == Direction::Join;
  const std::vector<TensorLayout>& parts = joins ? problem.inputs : problem.outputs;
  TensorLayout window = joins ? problem.outputs[0] : problem.inputs[0];
  const int axis = normalize_axis(param.axis, window.ndim);
  std::vector<Move> result;
  int64_t offset = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].total_nr_elems() == 0) continue;
    window[axis] = parts[i][axis];
    result.push_back(joins ? Move{i, 0, 0, offset, parts[i], window}
                           : Move{0, i, offset, 0, window, parts[i]});
    offset += window[axis] * window.stride[axis] * static_cast<int64_t>(size_of(window.dtype));
  }
  return result;
}

template <Direction Way>
Kernel bind_reference(const Concat::Param& param, const Problem& problem) {
  return {.run = [all = moves(Way, param, problem)](const KernelArgs& args) {
    for (const Move& move : all) {
      const std::byte* source = args.input<std::byte>(move.input) + move.source_offset;
      std::byte* target = args.output<std::byte>(move.output) + move.target_offset;
      const auto count = static_cast<int64_t>(move.source.total_nr_elems());
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(target + byte_offset_of(move.target, i),
                    source + byte_offset_of(move.source, i), size_of(move.source.dtype));
      }
    }
  }};
}

// Each thread takes the same share of every part, which tends to be the share that it produced.
template <Direction Way>
Kernel bind_tiled(const Concat::Param& param, const Problem& problem) {
  std::vector<std::pair<Move, StridedCopy>> copies;
  size_t bytes = 0;
  for (const Move& move : moves(Way, param, problem)) {
    copies.emplace_back(move, StridedCopy(move.source, move.target, 1));
    bytes += move.source.bytes();
  }
  const int threads = threads_for(problem.threads, static_cast<int64_t>(bytes / sizeof(float)));
  Kernel kernel{.held_bytes = copies.size() * sizeof(copies[0])};
  kernel.run = [threads, copies = std::move(copies)](const KernelArgs& args) {
    parallel(threads, [&](int piece) {
      for (const auto& [move, copy] : copies) {
        copy.run_piece(args.input<std::byte>(move.input) + move.source_offset,
                       args.output<std::byte>(move.output) + move.target_offset, piece, threads);
      }
    });
  };
  return kernel;
}

}  // namespace

std::span<const Algorithm<Concat::Param>> Concat::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference<Direction::Join>},
      {"tiled", claim<Priority::Normal>, bind_tiled<Direction::Join>},
  };
  return list;
}

std::span<const Algorithm<Split::Param>> Split::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference<Direction::Split>},
      {"tiled", claim<Priority::Normal>, bind_tiled<Direction::Split>},
  };
  return list;
}

}  // namespace graft::dnn
