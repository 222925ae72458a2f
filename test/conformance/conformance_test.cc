// ONNX's own test data, through `graft check`, and the page that lists the operators.
#include <fstream>
#include <map>
#include <sstream>

#include "graft/serialization/onnx/converter.h"
#include "graft/test/program.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// What became of each case that did not pass: "Refused" or "Differs".
using Failures = std::map<std::string, std::string>;

Failures listed_failures(const std::string& suite) {
  Failures listed;
  std::istringstream lines(read_file("test/conformance/remaining_cases.txt"));
  std::string outcome;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  " + suite + '/')) listed[line.substr(2)] = outcome;
    if (!line.starts_with(' ')) outcome = line.substr(0, line.find(':'));
  }
  return listed;
}

// Checks that the list is current, and gives the number of cases that pass.
size_t check_suite(const std::string& suite, int level) {
  const fs::path root = std::getenv("ONNX_TEST_DATA");
  std::vector<std::string> words = {"check", "--rtol=1e-3", "--atol=1e-6",
                                    cat("--opt-level=", level)};
  for (const fs::path& folder : fs::directory_iterator(root / suite)) {
    words.push_back(suite / folder.filename());
  }
  const Outcome outcome = run_program("GRAFT", root, words);
  Failures found;
  size_t nr_passed = 0;
  std::istringstream lines(outcome.out);
  std::string name;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("ok ")) ++nr_passed;
    if (line.starts_with("FAILED  ")) found[name = line.substr(8)] = "Refused";
    if (line.starts_with("  ")) found[name] = "Differs";
  }
  EXPECT_EQ(outcome.status, found.empty() ? 0 : 1);
  EXPECT_EQ(nr_passed + found.size(), words.size() - 4);

  Failures listed = listed_failures(suite);
  for (const auto& [failed, how] : found) {
    EXPECT_EQ(listed[failed], how) << "remaining_cases.txt is wrong about " << failed;
    listed.erase(failed);
  }
  EXPECT_THAT(listed, testing::IsEmpty()) << "these pass; take them off remaining_cases.txt";
  return nr_passed;
}

class Conformance : public testing::TestWithParam<int> {};

TEST_P(Conformance, NodeCasesPassOrAreListed) { EXPECT_GE(check_suite("node", GetParam()), 1400); }

TEST_P(Conformance, SimpleModelsPassOrAreListed) { check_suite("simple", GetParam()); }

TEST_P(Conformance, AllOfPyTorchsCasesPass) {
  EXPECT_EQ(check_suite("pytorch-converted", GetParam()), 82);
  EXPECT_EQ(check_suite("pytorch-operator", GetParam()), 35);
}

INSTANTIATE_TEST_SUITE_P(AtLevel, Conformance, testing::Values(0, 2),
                         testing::PrintToStringParamName());

std::string operator_page() {
  const auto operators = serialization::supported_onnx_operators();
  std::string page =
      cat("# ONNX operators\n\ngraft imports these ", operators.size(),
          " operators, within the limits that [ONNX models](onnx.md) states. `./dev bazel run "
          "//test/conformance:conformance_test` writes this page from the registry of converters.");
  char letter = 0;
  for (const auto& [domain, type] : operators) {
    const bool is_new_line = std::exchange(letter, type[0]) != type[0];
    page += cat(is_new_line ? (page.ends_with('.') ? "\n\n- " : "\n- ") : ", ", domain,
                domain.empty() ? "" : ".", type);
  }
  return page + '\n';
}

TEST(OperatorPage, ListsTheRegistry) {
  fs::path page = "docs/onnx-operators.md";
  // Only `bazel run` sets this.
  if (const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    page = checkout / page;
    std::ofstream(page) << operator_page();
  }
  EXPECT_EQ(read_file(page), operator_page());
}

}  // namespace
}  // namespace graft
