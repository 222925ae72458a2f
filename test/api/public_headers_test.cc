#include <map>
#include <sstream>

#include "graft/test/listed_files.h"
#include "graft/test/scratch_folder.h"

namespace graft {
namespace {

// What each public header includes, with its quotes or angle brackets, by its own such name.
std::map<std::string, std::vector<std::string>> read_includes() {
  std::map<std::string, std::vector<std::string>> includes;
  for (const std::string& path : listed_files("PUBLIC_HEADERS")) {
    auto& list = includes[cat("\"graft/", path.substr(path.starts_with("api/") ? 4 : 0), '"')];
    std::istringstream words(read_file(path));
    for (std::string word; words >> word;) {
      if (word == "#include" && words >> word) list.push_back(word);
    }
  }
  return includes;
}

TEST(PublicHeaders, IncludeOnlyOneAnotherAndTheStandardLibrary) {
  const auto includes = read_includes();
  for (const auto& [header, list] : includes) {
    for (const std::string& included : list) {
      const bool is_standard = included[0] == '<' && included.find_first_of("./") == included.npos;
      const bool is_gtest = header.starts_with("\"graft/test") && included == "<gtest/gtest.h>";
      EXPECT_TRUE(is_standard || is_gtest || includes.contains(included))
          << header << " includes " << included << ", which api/public_headers.bzl does not list";
    }
  }
}

TEST(PublicHeaders, AllComeWithGraftHOrTestingH) {
  auto unreached = read_includes();
  for (std::vector<std::string> next = {"\"graft/testing.h\""}; !next.empty();) {
    const auto entry = unreached.extract(next.back());
    next.pop_back();
    if (entry) next.insert(next.end(), entry.mapped().begin(), entry.mapped().end());
  }
  EXPECT_THAT(unreached, testing::IsEmpty());
}

}  // namespace
}  // namespace graft
