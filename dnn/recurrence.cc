#include "graft/dnn/recurrence.h"

#include "graft/dnn/activate.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/gemm_packing.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/recurrent_cell.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// The two costly parts of a step, as they are defined.
template <class T>
struct PlainArithmetic {
  int64_t units;

  // Adds `rows` vectors times the `index`th square block of the weights to rows `stride` apart.
  void add_product(const T* vectors, int64_t rows, const T* weights, int64_t index, T* sums,
                   int64_t stride) const {
    for (int64_t i = 0; i < rows * units; ++i) {
      const T* vector = vectors + i / units * units;
      const T* line = weights + (index * units + i % units) * units;
      double sum = 0;
      for (int64_t k = 0; k < units; ++k) sum += static_cast<double>(vector[k]) * line[k];
      sums[i / units * stride + i % units] += static_cast<T>(sum);
    }
  }

  void activate(const GateFunction& function, T* values) const {
    for (int64_t i = 0; i < units; ++i) values[i] = static_cast<T>(function(values[i]).value);
  }
};

// The same on packed weights and in vectors.
class FastArithmetic {
 public:
  explicit FastArithmetic(const RecurrenceGeometry& g)
      : units_(g.units), gemm_(g.units), offsets_(strided_offsets(g.batch, g.units)) {}

  Packing packing(int64_t blocks) const {
    const auto pack = [=, gemm = gemm_, units = units_](const void* weights, void* packed) {
      for (int64_t block = 0; block < blocks; ++block) {
        for (const Panel& panel : gemm.panels()) {
          const float* first =
              static_cast<const float*>(weights) + (block * units + panel.first_column) * units;
          pack_panel(
              {first, {panel.columns, units}, {units, 1}}, panel.width,
              static_cast<float*>(packed) + (block * gemm.packed_width() + panel.position) * units);
        }
      }
    };
    return {.input = 1,
            .format = cat(blocks, " recurrent blocks of ", units_, " in ", gemm_),
            .bytes = blocks * gemm_.packed_width() * units_ * sizeof(float),
            .pack = pack};
  }

  void add_product(const float* vectors, int64_t rows, const float* weights, int64_t index,
                   float* sums, int64_t stride) const {
    const simd::RowSet a{vectors, std::span(offsets_).first(rows), one_run, units_};
    const simd::Destination c{.data = sums, .stride = stride, .addend = sums};
    for (const Panel& panel : gemm_.panels()) {
      gemm_.multiply(a, panel, weights + (index * gemm_.packed_width() + panel.position) * units_,
                     c.at(0, panel.first_column));
    }
  }

  void activate(const GateFunction& function, float* values) const {
    using Kind = GateFunction::Kind;
    if (function.clip > 0 || function.kind > Kind::Relu) {
      PlainArithmetic<float>{units_}.activate(function, values);
      return;
    }
    constexpr Activation same[] = {Activation::Sigmoid, Activation::Tanh, Activation::Relu};
    epilogue_({.activation = same[static_cast<int>(function.kind)]}, nullptr, values, units_, 1,
              units_);
  }

 private:
  int64_t units_;
  Gemm gemm_;
  std::vector<int64_t> offsets_;
  simd::EpilogueFunction epilogue_ = simd::epilogue_function();
};

// Takes some sequences through all their steps in one direction. The state lives in its output.
template <class T, class Arithmetic>
class Sweep {
 public:
  Sweep(const RecurrenceGeometry& g, const Arithmetic& arithmetic, const KernelArgs& args,
        int64_t direction, IndexRange rows)
      : g_(g),
        arithmetic_(arithmetic),
        args_(args),
        direction_(direction),
        rows_(rows),
        units_(g.units),
        width_(g.gates * g.units),
        functions_(g.functions[direction]),
        extra_(args.input<T>(4) + direction * 3 * g.units),
        hidden_(args.output<T>(1) + g.state_at(0, direction, rows.begin)),
        gates_(reinterpret_cast<T*>(args.workspace) +
               (direction * g.batch + rows.begin) * (width_ + units_)),
        spare_(gates_ + rows.size() * width_) {}

  void run() {
    const int64_t* lengths = args_.input<int64_t>(3) + rows_.begin;
    const int64_t longest = *std::max_element(lengths, lengths + rows_.size());
    for (int64_t step = 0; step < longest; ++step) {
      for (int64_t i = 0; i < rows_.size(); ++i) {
        // A sequence that has ended goes through the products too, and its result is dropped.
        const int64_t t = step < lengths[i] ? g_.time(direction_, step, lengths[i]) : 0;
        std::copy_n(args_.input<T>(0) + g_.projected_at(t, direction_, rows_.begin + i), width_,
                    gates_ + i * width_);
      }
      add_products();
      for (int64_t i = 0; i < rows_.size(); ++i) {
        if (step >= lengths[i]) continue;
        update(i);
        const int64_t t = g_.time(direction_, step, lengths[i]);
        std::copy_n(hidden_ + i * units_, units_, output(t, i));
      }
    }
    for (int64_t i = 0; i < rows_.size(); ++i) {
      for (int64_t t = lengths[i]; t < g_.steps; ++t) std::fill_n(output(t, i), units_, T{0});
    }
  }

 private:
  T* output(int64_t t, int64_t row) const {
    return args_.output<T>(0) + g_.state_at(t, direction_, rows_.begin + row);
  }

  void add_product(const T* vectors, int64_t gate, T* sums, int64_t stride) const {
    arithmetic_.add_product(vectors, rows_.size(), args_.input<T>(1), direction_ * g_.gates + gate,
                            sums, stride);
  }

  void add_products() {
    const bool is_gru = g_.gates == 3;
    for (int64_t gate = 0; gate < (is_gru ? 2 : g_.gates); ++gate) {
      add_product(hidden_, gate, gates_ + gate * units_, width_);
    }
    if (is_gru) add_reset_product();
  }

  void add_reset_product() {
    const bool resets_first = g_.cell == Cell::Gru;
    if (!resets_first) {
      for (int64_t i = 0; i < rows_.size(); ++i) std::copy_n(extra_, units_, spare_ + i * units_);
      add_product(hidden_, 2, spare_, units_);
    }
    for (int64_t i = 0; i < rows_.size(); ++i) {
      T* reset = gates_ + i * width_ + units_;
      T* spare = spare_ + i * units_;
      arithmetic_.activate(functions_[0], reset);
      if (resets_first) {
        for (int64_t k = 0; k < units_; ++k) spare[k] = reset[k] * hidden_[i * units_ + k];
      } else {
        multiply_add(reset, spare, reset + units_);
      }
    }
    if (resets_first) add_product(spare_, 2, gates_ + 2 * units_, width_);
  }

  void multiply_add(const T* a, const T* b, T* sums) const {
    for (int64_t k = 0; k < units_; ++k) sums[k] += a[k] * b[k];
  }

  void update(int64_t row) {
    T* gates = gates_ + row * width_;
    T* hidden = hidden_ + row * units_;
    if (g_.gates == 4) {
      update_lstm(gates, hidden, hidden + g_.state_at(1, 0, 0));
      return;
    }
    arithmetic_.activate(functions_[0], gates);
    if (g_.gates == 1) {
      std::copy_n(gates, units_, hidden);
      return;
    }
    T* fresh = gates + 2 * units_;
    arithmetic_.activate(functions_[1], fresh);
    for (int64_t k = 0; k < units_; ++k)
      hidden[k] = (1 - gates[k]) * fresh[k] + gates[k] * hidden[k];
  }

  void update_lstm(T* input, T* hidden, T* cell) const {
    T* output = input + units_;
    T* forget = output + units_;
    T* fresh = forget + units_;
    multiply_add(extra_, cell, input);
    arithmetic_.activate(functions_[0], input);
    if (g_.cell == Cell::LstmCoupled) {
      for (int64_t k = 0; k < units_; ++k) forget[k] = 1 - input[k];
    } else {
      multiply_add(extra_ + 2 * units_, cell, forget);
      arithmetic_.activate(functions_[0], forget);
    }
    arithmetic_.activate(functions_[1], fresh);
    for (int64_t k = 0; k < units_; ++k) cell[k] = forget[k] * cell[k] + input[k] * fresh[k];
    multiply_add(extra_ + units_, cell, output);
    arithmetic_.activate(functions_[0], output);
    std::copy_n(cell, units_, hidden);
    arithmetic_.activate(functions_[2], hidden);
    for (int64_t k = 0; k < units_; ++k) hidden[k] *= output[k];
  }

  const RecurrenceGeometry& g_;
  const Arithmetic& arithmetic_;
  const KernelArgs& args_;
  const int64_t direction_;
  const IndexRange rows_;
  const int64_t units_;
  const int64_t width_;
  const std::array<GateFunction, 3>& functions_;
  const T* extra_;
  T* hidden_;
  T* gates_;
  T* spare_;
};

// Directions and sequences are independent, so threads never meet between steps.
template <class T, class Arithmetic>
Kernel make_sweeps(const RecurrenceGeometry& g, const Problem& problem,
                   const Arithmetic& arithmetic) {
  const int64_t products = g.steps * g.batch * g.directions * g.gates * g.units * g.units;
  const int threads = threads_for(problem.threads, products / 8);
  const int64_t parts = std::min(g.batch, divide_up(threads, g.directions));
  const auto run = [=, state_size = problem.inputs[2].total_nr_elems()](const KernelArgs& args) {
    g.check_lengths(args.input<int64_t>(3));
    std::copy_n(args.input<T>(2), state_size, args.output<T>(1));
    parallel_ranges(threads, g.directions * parts, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t task = begin; task < end; ++task) {
        const IndexRange rows = IndexRange{0, g.batch}.part(task % parts, parts);
        Sweep<T, Arithmetic>(g, arithmetic, args, task / parts, rows).run();
      }
    });
  };
  return {.run = run,
          .workspace_bytes = g.directions * g.batch * (g.gates + 1) * g.units * sizeof(T),
          .flops = 2 * static_cast<double>(products)};
}

Kernel bind_reference(const Recurrence::Param& param, const Problem& problem) {
  const RecurrenceGeometry g(param, problem);
  return visit_real_type(problem.inputs[0].dtype, [&]<class T>() {
    return make_sweeps<T>(g, problem, PlainArithmetic<T>{g.units});
  });
}

Kernel bind_gemm(const Recurrence::Param& param, const Problem& problem) {
  const RecurrenceGeometry g(param, problem);
  const FastArithmetic arithmetic(g);
  Kernel kernel = make_sweeps<float>(g, problem, arithmetic);
  kernel.packings = {arithmetic.packing(g.directions * g.gates)};
  return kernel;
}

}  // namespace

std::span<const Algorithm<Recurrence::Param>> Recurrence::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32_or_float64>, bind_reference},
      {"gemm", claim<Priority::Normal, gives_float32>, bind_gemm},
  };
  return list;
}

}  // namespace graft::dnn
