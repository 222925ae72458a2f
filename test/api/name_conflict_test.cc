#include <gmock/gmock.h>

#include <exception>

#include "graft/graft.h"

namespace graft {
namespace {

class SecondAdd final : public OperatorOf<SecondAdd> {
 public:
  static constexpr Signature signature{"Add", "x", "Takes a built-in operator's name."};
  using OperatorOf::OperatorOf;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
};

// As in a static initializer, no exception may leave it.
void start_up(void (*initializer)()) noexcept { initializer(); }

void define_second_add() {
  OperatorDefinition("Add")
      .argument("x")
      .composition([](const SymbolVarArray& inputs, const AttributeReader&) { return inputs; })
      .define();
}

TEST(NameConflictDeathTest, EndsAStartingProgramWithAMessage) {
  const char* const message = "^graft: an operator named 'Add' is registered already. Give yours";
  EXPECT_EXIT(start_up([] { GRAFT_REGISTER_OPERATOR(SecondAdd); }), testing::ExitedWithCode(1),
              message);
  EXPECT_EXIT(start_up(define_second_add), testing::ExitedWithCode(1), message);
}

TEST(NameConflictDeathTest, LeavesOtherUncaughtErrorsToTheProgram) {
  const auto fail_meanwhile = [] {
    std::set_terminate([] { std::_Exit(7); });
    try {
      define_second_add();
    } catch (const Error&) {
      start_up([] { fail("another"); });
    }
  };
  EXPECT_EXIT(fail_meanwhile(), testing::ExitedWithCode(7), "");
}

TEST(NameConflict, CanBeCaughtAndThenLeavesTheTerminateHandlerAsItWas) {
  const std::terminate_handler before = std::get_terminate();
  EXPECT_THROW(define_second_add(), Error);
  EXPECT_EQ(std::get_terminate(), before);
}

}  // namespace
}  // namespace graft
