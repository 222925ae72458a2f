#include "graft/dnn/attention_blocks.h"

#include "graft/dnn/attention_geometry.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/gemm_packing.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/attention.h"

namespace graft::dnn {
namespace {

using simd::ScoreMask;

// Blocks are whole tiles of the product's kernel.
constexpr int64_t tile_rows = 6;
constexpr int64_t most_block_rows = 8 * tile_rows;
// So few queries read the keys and values where they lie, since packing would cost more.
constexpr int64_t few_queries = 3;
// Beside a score above `visible`, one that is masked by `hidden` gets a weight of exactly 0.
constexpr float hidden = -1e30F;
constexpr float visible = -1e29F;

// The length of `keys` without those at the end that `mask` hides from all of its `rows`.
int64_t unhidden_keys(const ScoreMask& mask, int64_t rows, int64_t keys) {
  int64_t length = 1;
  // Under a causal mask, the last row sees the most.
  for (int64_t row = mask.row_stride == 0 ? 0 : rows - 1; row >= 0; --row) {
    const int64_t first = row * mask.row_stride;
    int64_t end = keys;
    if (mask.flags != nullptr) {
      while (end > length && mask.flags[first + end - 1] == 0) --end;
    } else {
      while (end > length && mask.terms[first + end - 1] <= hidden) --end;
    }
    length = end;
  }
  return length;
}

class AttentionBlocks {
 public:
  AttentionBlocks(const Attention::Param& param, const Problem& problem)
      : param_(param),
        g_(param, problem),
        reads_in_place_(g_.queries <= few_queries && g_.q.column == 1 && g_.k.column == 1 &&
                        g_.v.column == 1),
        by_keys_(reads_in_place_ ? 1 : g_.keys),
        by_values_(g_.width),
        pitch_(odd_lines(g_.keys)),
        threads_(threads_for(problem.threads, work())),
        block_(block_rows()),
        blocks_(divide_up(g_.queries, block_)),
        offsets_(reads_in_place_ ? strided_offsets(g_.keys, g_.k.row)
                                 : strided_offsets(block_, g_.q.row)),
        score_offsets_(strided_offsets(block_, pitch_)),
        key_floats_(reads_in_place_ ? 0
                                    : round_up(by_keys_.packed_width() * g_.depth, line_floats)),
        value_floats_(
            reads_in_place_ ? 0 : round_up(by_values_.packed_width() * g_.keys, line_floats)) {}

  Kernel kernel() && {
    Kernel result{.workspace_bytes = threads_ * share_floats() * sizeof(float),
                  .flops = g_.flops(),
                  .held_bytes = offsets_.size() * sizeof(int64_t) +
                                by_keys_.panels().size() * sizeof(Panel) + sizeof(*this)};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelArgs& args) const {
    parallel_ranges(threads_, g_.heads * blocks_, [&](int64_t begin, int64_t end, int piece) {
      float* const scratch = reinterpret_cast<float*>(args.workspace) + piece * share_floats();
      Head head{.packed_keys = scratch,
                .packed_values = scratch + key_floats_,
                .scores = scratch + key_floats_ + value_floats_};
      for (int64_t task = begin; task < end; ++task) {
        if (task == begin || task % blocks_ == 0) enter(args, task / blocks_, head);
        const int64_t first = task % blocks_ * block_;
        attend(args, head, {first, std::min(first + block_, g_.queries)});
      }
    });
  }

 private:
  // What a thread is working on, and its scratch memory.
  struct Head {
    int64_t index = 0;
    const float* keys = nullptr;
    const float* values = nullptr;
    float* packed_keys;
    float* packed_values;
    float* scores;
  };

  // Reading a key or a value costs as much as several queries do.
  int64_t work() const {
    const double steps = g_.flops() / 16 * (1 + 4 / static_cast<double>(g_.queries));
    return static_cast<int64_t>(std::min(steps, 1e15));
  }

  // A block's scores fit L1, unless that would leave too few rows to pay for reading the keys.
  int64_t block_rows() const {
    const auto fitting = static_cast<int64_t>(cache_sizes().l1 * 3 / 4 / sizeof(float)) / pitch_;
    const int64_t most = std::clamp<int64_t>(fitting / tile_rows * tile_rows, 24, most_block_rows);
    const int64_t blocks = std::max(divide_up(threads_, g_.heads), divide_up(g_.queries, most));
    return std::min(divide_up(g_.queries, blocks * tile_rows) * tile_rows, g_.queries);
  }

  int64_t share_floats() const { return key_floats_ + value_floats_ + block_ * pitch_; }

  // Heads that share their keys or values follow each other, and pack them once.
  void enter(const KernelArgs& args, int64_t index, Head& head) const {
    const float* keys = args.input<float>(1) + g_.k.at(index);
    const float* values = args.input<float>(2) + g_.v.at(index);
    if (!reads_in_place_ && keys != head.keys) {
      pack(by_keys_, {keys, {0, g_.k.row}, {g_.depth, g_.k.column}}, head.packed_keys);
    }
    if (!reads_in_place_ && values != head.values) {
      pack(by_values_, {values, {0, g_.v.column}, {g_.keys, g_.v.row}}, head.packed_values);
    }
    head.index = index;
    head.keys = keys;
    head.values = values;
  }

  static void pack(const Gemm& gemm, const PanelSource& source, float* packed) {
    for (const Panel& panel : gemm.panels()) {
      PanelSource part = source;
      part.data += panel.first_column * source.columns.stride;
      part.columns.count = panel.columns;
      pack_panel(part, panel.width, packed + panel.position * source.rows());
    }
  }

  void attend(const KernelArgs& args, const Head& head, IndexRange rows) const {
    ScoreMask masks[Attention::most_masks];
    int64_t keys = g_.keys;
    bool may_skip = true;
    for (size_t i = 0; i < g_.masks.size(); ++i) {
      const HeadMatrices& layout = g_.masks[i];
      const int64_t first = layout.at(head.index, rows.begin);
      masks[i] = {.row_stride = layout.row, .is_uniform = layout.column == 0};
      if (layout.heads.dtype == DType::Bool) {
        masks[i].flags = args.input<uint8_t>(Attention::first_mask + i) + first;
        may_skip = may_skip && param_.fill <= hidden;
      } else {
        masks[i].terms = args.input<float>(Attention::first_mask + i) + first;
      }
      if (!masks[i].is_uniform) keys = unhidden_keys(masks[i], rows.size(), keys);
    }
    float norms[most_block_rows];
    simd::Scores scores{.data = head.scores,
                        .pitch = pitch_,
                        .rows = rows.size(),
                        .keys = may_skip ? keys : g_.keys,
                        .scale = param_.scale,
                        .masks = std::span(masks, g_.masks.size()),
                        .fill = param_.fill,
                        .zero_nan = param_.zero_nan};
    const float* queries = args.input<float>(0) + g_.q.at(head.index, rows.begin);
    score(queries, head, scores);
    // The hidden keys count in a row that sees nothing else.
    if (!(softmax_.weigh(scores, norms) > visible) && scores.keys < g_.keys) {
      scores.keys = g_.keys;
      score(queries, head, scores);
      softmax_.weigh(scores, norms);
    }
    float* const output = args.output<float>(0) + g_.y.at(head.index, rows.begin);
    mix(scores, head, output);
    softmax_.normalize(output, g_.y.row, std::span(norms, rows.size()), g_.width);
  }

  void score(const float* queries, const Head& head, const simd::Scores& scores) const {
    if (reads_in_place_) {
      for (int64_t i = 0; i < scores.rows; ++i) {
        vectors_.dot_rows({head.keys, std::span(offsets_).first(scores.keys), one_run, g_.depth},
                          queries + i * g_.q.row, {scores.data + i * pitch_, 1});
      }
      return;
    }
    const simd::RowSet a{queries, std::span(offsets_).first(scores.rows), one_run, g_.depth,
                         g_.q.column};
    for (const Panel& panel : by_keys_.panels()) {
      if (panel.first_column >= scores.keys) break;
      by_keys_.multiply(a, panel.padded(), head.packed_keys + panel.position * g_.depth,
                        {scores.data + panel.first_column, pitch_});
    }
  }

  void mix(const simd::Scores& weights, const Head& head, float* output) const {
    if (reads_in_place_) {
      for (int64_t i = 0; i < weights.rows; ++i) {
        const std::span sums(output + i * g_.y.row, g_.width);
        std::ranges::fill(sums, 0.0F);
        vectors_.add_rows(weights.data + i * pitch_, 1, head.values, g_.v.row, weights.keys, sums);
      }
      return;
    }
    const simd::RowSet a{weights.data, std::span(score_offsets_).first(weights.rows), one_run,
                         weights.keys};
    for (const Panel& panel : by_values_.panels()) {
      by_values_.multiply(a, panel, head.packed_values + panel.position * g_.keys,
                          {output + panel.first_column, g_.y.row});
    }
  }

  Attention::Param param_;
  AttentionGeometry g_;
  bool reads_in_place_;
  Gemm by_keys_;
  Gemm by_values_;
  int64_t pitch_;
  int threads_;
  int64_t block_;
  int64_t blocks_;
  // Of the rows that are read in place: the keys', or else a block of queries'.
  std::vector<int64_t> offsets_;
  std::vector<int64_t> score_offsets_;
  int64_t key_floats_;
  int64_t value_floats_;
  simd::AttentionKernel softmax_ = simd::attention_kernel();
  simd::MatrixVectorKernel vectors_ = simd::matrix_vector_kernel();
};

}  // namespace

Kernel bind_attention_blocks(const Attention::Param& param, const Problem& problem) {
  return AttentionBlocks(param, problem).kernel();
}

}  // namespace graft::dnn
