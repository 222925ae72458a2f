#include "graft/dnn/integer_matrix_mul.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

using Param = IntegerMatrixMul::Param;

// Reads bytes as int8 or as uint8.
struct Bytes {
  int32_t sign;

  explicit Bytes(DType dtype) : sign(dtype == DType::Int8 ? 128 : 0) {}
  int32_t operator()(uint8_t byte) const { return (byte ^ sign) - sign; }
};

struct Geometry {
  explicit Geometry(const Problem& problem)
      : m(problem.inputs[0].product(0, problem.inputs[0].ndim - 1)),
        k(problem.inputs[1][0]),
        n(problem.inputs[1][1]),
        zero_step(problem.inputs[3].total_nr_elems() == 1 ? 0 : 1),
        a(problem.inputs[0].dtype),
        b(problem.inputs[1].dtype) {}

  double flops() const { return 2 * static_cast<double>(m * n) * static_cast<double>(k); }
  int32_t a_zero(const KernelArgs& args) const { return a(*args.input<uint8_t>(2)); }
  int32_t b_zero(const KernelArgs& args, int64_t column) const {
    return b(args.input<uint8_t>(3)[column * zero_step]);
  }

  int64_t m;
  int64_t k;
  int64_t n;
  int64_t zero_step;
  Bytes a;
  Bytes b;
};

Kernel bind_reference(const Param& /*param*/, const Problem& problem) {
  const Geometry g(problem);
  const auto run = [g](const KernelArgs& args) {
    for (int64_t i = 0; i < g.m * g.n; ++i) {
      const int64_t a_zero = g.a_zero(args);
      const int64_t b_zero = g.b_zero(args, i % g.n);
      int64_t sum = 0;
      for (int64_t j = 0; j < g.k; ++j) {
        sum += (g.a(args.input<uint8_t>(0)[i / g.n * g.k + j]) - a_zero) *
               (g.b(args.input<uint8_t>(1)[j * g.n + i % g.n]) - b_zero);
      }
      args.output<int32_t>(0)[i] = static_cast<int32_t>(sum);
    }
  };
  return {.run = run, .flops = g.flops()};
}

// Float32 holds a sum of this many products of at most 255 * 255 exactly, in any order.
constexpr int64_t exact_depth = 256;
constexpr int64_t tile_rows = 48;

// The float kernel on slices that are too shallow to round, which are then added as integers.
class SlicedProduct {
 public:
  explicit SlicedProduct(const Problem& problem)
      : g_(problem),
        gemm_(g_.n),
        shares_(problem.threads, g_.m, gemm_, g_.k, g_.k),
        offsets_(strided_offsets(tile_rows, g_.k)),
        share_bytes_(align_up(tile_rows * (g_.k + gemm_.widest_panel()) * sizeof(float))) {}

  Kernel kernel() const {
    const Packing packing{
        .input = 1,
        .format = cat("bytes as floats ", g_.k, " from ", -g_.b.sign, " in ", gemm_),
        .bytes = gemm_.packed_width() * g_.k * sizeof(float),
        .pack = [self = *this](const void* b, void* packed) {
          self.pack(static_cast<const uint8_t*>(b), static_cast<float*>(packed));
        }};
    return {.run = *this,
            .workspace_bytes = shares_.count() * share_bytes_,
            .packings = {packing},
            .flops = g_.flops()};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange rows, IndexRange panels, int piece) {
      rows.for_each_block(tile_rows, [&](IndexRange block) {
        multiply(args, block, panels,
                 reinterpret_cast<float*>(args.workspace + piece * share_bytes_));
      });
    });
  }

 private:
  void pack(const uint8_t* b, float* packed) const {
    for (const Panel& panel : gemm_.panels()) {
      for (int64_t row = 0; row < g_.k; ++row) {
        float* line = packed + panel.position * g_.k + row * panel.width;
        const uint8_t* source = b + row * g_.n + panel.first_column;
        std::fill(std::transform(source, source + panel.columns, line, g_.b), line + panel.width,
                  0.0F);
      }
    }
  }

  // Converts rows of a, and starts their results with what b's zero points take away.
  void prepare(const KernelArgs& args, IndexRange rows, IndexRange columns, float* a) const {
    const Geometry g = g_;
    const int32_t zero = g.a_zero(args);
    for (int64_t row = rows.begin; row < rows.end; ++row, a += g.k) {
      const uint8_t* source = args.input<uint8_t>(0) + row * g.k;
      uint32_t sum = 0;
      for (int64_t j = 0; j < g.k; ++j) {
        const int32_t value = g.a(source[j]) - zero;
        a[j] = static_cast<float>(value);
        sum += value;
      }
      uint32_t* __restrict c = args.output<uint32_t>(0) + row * g.n;
      for (int64_t j = columns.begin; j < columns.end; ++j) c[j] = sum * -g.b_zero(args, j);
    }
  }

  void multiply(const KernelArgs& args, IndexRange rows, IndexRange panels, float* a) const {
    prepare(args, rows, gemm_.columns(panels), a);
    float* tile = a + tile_rows * g_.k;
    for (const Panel& panel : std::span(gemm_.panels()).subspan(panels.begin, panels.size())) {
      const float* b = args.input<float>(1) + panel.position * g_.k;
      IndexRange{0, g_.k}.for_each_block(exact_depth, [&](IndexRange slice) {
        gemm_.multiply(
            {a + slice.begin, std::span(offsets_).first(rows.size()), one_run, slice.size()},
            panel.padded(), b + slice.begin * panel.width, {tile, panel.width});
        for (int64_t i = 0; i < rows.size(); ++i) {
          uint32_t* c = args.output<uint32_t>(0) + (rows.begin + i) * g_.n + panel.first_column;
          for (int64_t j = 0; j < panel.columns; ++j)
            c[j] += static_cast<int32_t>(tile[i * panel.width + j]);
        }
      });
    }
  }

  Geometry g_;
  Gemm gemm_;
  GemmShares shares_;
  std::vector<int64_t> offsets_;
  size_t share_bytes_;
};

Kernel bind_gemm(const Param& /*param*/, const Problem& problem) {
  return SlicedProduct(problem).kernel();
}

}  // namespace

std::span<const Algorithm<Param>> IntegerMatrixMul::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"gemm", claim<Priority::Normal>, bind_gemm},
  };
  return list;
}

}  // namespace graft::dnn
