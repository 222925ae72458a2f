// Layer normalization and recurrences.
#include <cmath>

#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/recurrence.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;
using dnn::Cell;
using Vector = std::vector<double>;

TEST(LayerNorm, NormalizesTheLastAxis) {
  for (const bool centred : {true, false}) {
    const auto reference = [&](Numbers in) {
      return Array(in[0].shape, [&](const Index& i) {
        const int64_t size = in[1].shape[0];
        double mean = 0;
        double square = 0;
        for (int64_t k = 0; k < size; ++k) {
          const double x = in[0][with(i, -1, k)];
          mean += centred ? x / static_cast<double>(size) : 0;
          square += x * x / static_cast<double>(size);
        }
        return (in[0][i] - mean) / std::sqrt(square - mean * mean + 0.125) * in[1][i] + in[2][i];
      });
    };
    check<3>([&](Vars in) { return LayerNorm::make(in[0], in[1], in[2], {0.125, centred}); },
             reference)
        .run({TensorShape{2, 5}, TensorShape{5}, TensorShape{5}}, twice)
        .run({TensorShape{2, 1, 37}, TensorShape{37}, TensorShape{37}})
        .run({TensorShape{0, 3}, TensorShape{3}, TensorShape{3}});
  }
}

// ONNX's equations for one sequence in one direction. `in` holds the projected input, the weights,
// the state and the extra weights.
struct Equations {
  const Recurrence::Param& param;
  Numbers in;
  int64_t n;
  int64_t d;
  int64_t units = in[1].shape[2];

  double limited(double x) const {
    return param.clip > 0 ? std::clamp<double>(x, -param.clip, param.clip) : x;
  }
  double f(double x) const { return 1 / (1 + std::exp(-limited(x))); }
  double h(double x) const {
    return param.activations.empty() ? std::tanh(x) : 2 * std::tanh(x / 2);
  }
  double g(double x) const { return h(limited(x)); }

  double product(int64_t gate, int64_t k, const Vector& vector) const {
    double sum = 0;
    for (int64_t i = 0; i < units; ++i) sum += in[1][{d, gate * units + k, i}] * vector[i];
    return sum;
  }

  void step(int64_t t, Vector& hidden, Vector& cell) const {
    const Vector old = hidden;
    const auto x = [&](int64_t gate, int64_t k) { return in[0][{t, n, d, gate * units + k}]; };
    const auto sum = [&](int64_t gate, int64_t k) { return x(gate, k) + product(gate, k, old); };
    for (int64_t k = 0; k < units; ++k) {
      const auto extra = [&](int64_t gate) { return in[3][{d, gate * units + k}]; };
      if (param.cell == Cell::Simple) {
        hidden[k] = g(sum(0, k));
      } else if (param.is_lstm()) {
        const double input = f(sum(0, k) + extra(0) * cell[k]);
        const double forget =
            param.cell == Cell::Lstm ? f(sum(2, k) + extra(2) * cell[k]) : 1 - input;
        cell[k] = forget * cell[k] + input * g(sum(3, k));
        hidden[k] = f(sum(1, k) + extra(1) * cell[k]) * h(cell[k]);
      } else {
        Vector reset = old;
        for (int64_t i = 0; i < units; ++i) reset[i] *= f(sum(1, i));
        const double past = param.cell == Cell::Gru
                                ? product(2, k, reset)
                                : f(sum(1, k)) * (product(2, k, old) + extra(0));
        hidden[k] = (1 - f(sum(0, k))) * g(x(2, k) + past) + f(sum(0, k)) * old[k];
      }
    }
  }

  void run(int64_t length, Array& outputs, Array& state) const {
    const int64_t last = state.shape[0] - 1;
    Vector hidden(&state[{0, d, n, 0}], &state[{0, d, n, 0}] + units);
    Vector cell(&state[{last, d, n, 0}], &state[{last, d, n, 0}] + units);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t t = param.reverse == (d == 0) ? length - 1 - i : i;
      step(t, hidden, cell);
      std::ranges::copy(hidden, &outputs[{t, d, n, 0}]);
    }
    std::ranges::copy(cell, &state[{last, d, n, 0}]);
    std::ranges::copy(hidden, &state[{0, d, n, 0}]);
  }
};

// The fifth input holds the lengths.
auto recurrence_case(const Recurrence::Param& param) {
  return check_all<5, 2>(
      [=](Vars in) { return Recurrence::make(in[0], in[1], in[2], in[4], in[3], param); },
      [=](Numbers in) {
        const TensorShape& state = in[2].shape;
        Arrays results = {Array({in[0].shape[0], state[1], state[2], state[3]}), in[2]};
        for_each_index({state[2], state[1]}, [&](const Index& i) {
          Equations{param, in, i[0], i[1]}.run(static_cast<int64_t>(in[4].values[i[0]]), results[0],
                                               results[1]);
        });
        return results;
      });
}

void check_recurrence(const Recurrence::Param& param, int64_t directions) {
  auto checker = recurrence_case(param);
  checker.set_input_dtype(4, DType::Int64).set_input_generator(4, generators::uniform(0, 3));
  for (const auto& [batch, units] : {std::pair{4, 2}, {2, 3}, {0, 1}}) {
    const int64_t width = param.nr_gates() * units;
    checker.run({TensorShape{3, batch, directions, width}, TensorShape{directions, width, units},
                 TensorShape{param.is_lstm() ? 2 : 1, directions, batch, units},
                 TensorShape{directions, 3 * units}, TensorShape{batch}},
                {.numdiff_eps = 1e-4});
  }
}

TEST(Recurrence, FollowsEachCellsEquationsOverSequencesOfAnyLength) {
  for (const Cell cell :
       {Cell::Simple, Cell::Gru, Cell::GruLinearBeforeReset, Cell::Lstm, Cell::LstmCoupled}) {
    SCOPED_TRACE(cat(cell));
    check_recurrence({cell}, 2);
  }
}

TEST(Recurrence, TakesOtherActivationsAndAClip) {
  check_recurrence(
      {Cell::Lstm, true, 0.75, {"Sigmoid", "ScaledTanh", "ScaledTanh"}, {0, 0, 2, 0.5, 2, 0.5}}, 1);
}

TEST(Recurrence, HasSecondDerivatives) {
  auto checker = recurrence_case({Cell::Lstm});
  checker.set_input_dtype(4, DType::Int64).set_input_generator(4, generators::uniform(1, 2));
  for (const bool is_last : {false, false, true}) {
    checker.run({TensorShape{2, 2, 1, 4}, TensorShape{1, 4, 1}, TensorShape{2, 1, 2, 1},
                 TensorShape{1, 3}, TensorShape{2}},
                {.numdiff_eps = 1e-4, .second_derivatives = is_last});
  }
}

using SequenceLayers = GraphTest;

// One step of one unit, which is tanh(input + weight * state).
TEST_F(SequenceLayers, TheBackwardRecurrenceGivesAllGradientsAtOnce) {
  const auto build = [](Vars in) {
    ComputingGraph& graph = in[0].graph();
    const SymbolVar extra =
        ImmutableTensor::make(graph, HostTensorND::zeros({1, 3}, in[0].dtype()));
    return RecurrenceBackward::make(
        {in[0], in[1], in[2], integers(graph, {1}), extra, in[3], in[3]}, {Cell::Simple});
  };
  const auto reference = [](Numbers in) {
    const auto at = [&](size_t i) { return in[i].values[0]; };
    const double grad = 2 * at(3) / std::pow(std::cosh(at(0) + at(1) * at(2)), 2);
    const auto like = [&](size_t i, double value) {
      return Array(in[i].shape, [=](const Index&) { return value; });
    };
    return Arrays{like(0, grad), like(1, grad * at(2)), like(2, grad * at(1))};
  };
  const TensorShape one{1, 1, 1, 1};
  auto checker = check_all<4, 3>(build, reference);
  for (int i = 0; i < 3; ++i)
    checker.run({one, TensorShape{1, 1, 1}, one, one}, {.numdiff_eps = 1e-4});
}

TEST_F(SequenceLayers, ALengthPastTheInputIsAnError) {
  const SymbolVar one = input({1, 1, 1, 1}, {1});
  const SymbolVarArray outputs = Recurrence::make(one, input({1, 1, 1}, {1}), one, list({2}),
                                                  input({1, 3}, {0, 0, 0}), {Cell::Simple});
  EXPECT_ERROR(value_of(outputs[0]), "sequence lengths from 0 to 1, got 2");
}

}  // namespace
}  // namespace graft::test
