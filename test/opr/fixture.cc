#include "test/opr/fixture.h"

#include "graft/graph/comparison.h"
#include "graft/graph/function.h"
#include "graft/opr/io.h"

namespace graft::test {

SymbolVar GraphTest::declared(const Shape& shape, DType dtype) {
  return opr::Host2DeviceCopy::make(graph_, TensorType{dtype, shape});
}

SymbolVar GraphTest::input(const HostTensorND& value) {
  return opr::Host2DeviceCopy::make(graph_, std::make_shared<HostTensorND>(value));
}

SymbolVar GraphTest::input(const TensorShape& shape, const std::vector<float>& values) {
  return input(HostTensorND::of(shape, values));
}

SymbolVar GraphTest::list(const std::vector<int64_t>& values) {
  return opr::integers(graph_, values);
}

HostTensorND GraphTest::run(SymbolVar var, int level) {
  HostTensorND result;
  graph_.options().graph_opt_level = level;
  graph_.options().poison_memory = true;
  graph_.compile({make_callback_copy(var, result)})->execute();
  return result;
}

HostTensorND GraphTest::value_of(SymbolVar var) { return run(var, 0); }

testing::AssertionResult GraphTest::gives(SymbolVar var, const TensorShape& shape,
                                          const std::vector<double>& values) {
  const HostTensorND expected = HostTensorND::of(shape, values).astype(var.dtype());
  for (const int level : {0, 2}) {
    if (const auto mismatch = compare(expected, run(var, level), {.mixed = 1e-5}).mismatch) {
      return testing::AssertionFailure() << "at level " << level << ": " << *mismatch;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult fails_with(const std::function<void()>& action,
                                    std::initializer_list<std::string_view> pieces) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (const std::string_view piece : pieces) {
      if (message.find(piece) == std::string_view::npos) {
        return testing::AssertionFailure() << quote(piece) << " is not in " << quote(message);
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace graft::test
