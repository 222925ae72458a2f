// The steps of an elementwise chain whose results have one shape, run together tile by tile.
#pragma once

#include "graft/dnn/elemwise_chain.h"
#include "graft/dnn/tile_reader.h"

namespace graft::dnn {

/// An input of a chain or the result of a step, and where it is kept as a whole.
struct ChainValue {
  enum class Home : uint8_t { Nowhere, Input, Output, Workspace };

  TensorLayout layout;
  Home home = Home::Nowhere;
  /// Of the input or output, or in the workspace in bytes.
  size_t place = 0;
};

/// Where a value with a home starts.
std::byte* address_of(ChainValue::Home home, size_t place, const KernelArgs& args);

class ChainStage {
 public:
  /// `members` are steps of `param`, in order. What they need of other steps has a home, and so has
  /// what others need of them. No value is empty, and all are float32 or bool.
  ChainStage(const ElemwiseChain::Param& param, std::span<const size_t> members,
             std::span<const ChainValue> values, int threads);

  size_t scratch_bytes() const { return threads_ * nr_buffers_ * sizeof(TileReader::Buffer); }
  size_t held_bytes() const;

  void operator()(const KernelArgs& args, std::byte* scratch) const;

 private:
  // One of the fewest axes that the stage's shape can be walked along.
  struct Axis {
    int64_t size;
    // The elements of the stage's shape in one step along it.
    int64_t period;
    int64_t stride_bytes;
  };

  // A value that comes from outside the stage.
  struct Read {
    size_t value;
    ChainValue::Home home;
    size_t place;
    // Its element size, unless it is broadcast.
    int64_t dense_stride = 0;
    // Otherwise, the axes that it has.
    std::vector<Axis> axes;
    TileReader reader;
    size_t buffer = 0;

    int64_t offset_at(int64_t position) const;
  };

  struct Step {
    ElemwiseFunction function;
    ElemwiseRun blank;
    std::array<size_t, 3> operands{};
    size_t value;
    ChainValue::Home home;
    size_t place;
    // Set for a bool with a home. Like a value without one, it is computed in `buffer`.
    ConvertRun narrow = nullptr;
    std::optional<size_t> buffer;
  };

  void add_steps(const ElemwiseChain::Param& param, std::span<const size_t> members,
                 std::span<const ChainValue> values);
  void assign_buffers();
  void cut_into_tiles(const TensorShape& shape, std::span<const ChainValue> values);
  void run_tiles(const KernelArgs& args, std::byte* scratch, int64_t begin, int64_t end) const;

  std::vector<Read> reads_;
  std::vector<Step> steps_;
  size_t nr_buffers_ = 0;
  int threads_ = 1;
  std::optional<TiledNest> tiles_;
};

}  // namespace graft::dnn
