#include <algorithm>

#include "graft/test/listed_files.h"
#include "graft/test/scratch_folder.h"

namespace graft {
namespace {

using Lines = std::vector<std::string>;

// Without their indentation, and without the empty ones.
Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream >> std::ws, line);) lines.push_back(line);
  return lines;
}

std::vector<Lines> cpp_blocks(const Lines& page) {
  std::vector<Lines> blocks;
  for (auto line = page.begin(); line != page.end(); ++line) {
    if (*line != "```cpp" && *line != "```c++" && *line != "```cc") continue;
    blocks.emplace_back(line + 1, std::find(line, page.end(), "```"));
  }
  return blocks;
}

// A line "// ..." in the block stands for any lines of the source.
bool is_excerpt(std::span<const std::string> block, std::span<const std::string> source) {
  while (!block.empty()) {
    const auto gap = std::ranges::find(block, "// ...");
    const auto found = std::ranges::search(source, std::span(block.begin(), gap));
    if (found.empty() && gap != block.begin()) return false;
    source = {found.end(), source.end()};
    block = {gap == block.end() ? gap : gap + 1, block.end()};
  }
  return true;
}

TEST(Docs, AnExcerptHasTheLinesOfItsSourceInOrder) {
  const Lines source = lines_of("a;\n  b;\n\nc;\nd;\n");
  const auto quotes = [&](const std::string& code) {
    return is_excerpt(cpp_blocks(lines_of("Text\n```cpp\n" + code + "\n```\nText")).at(0), source);
  };
  EXPECT_TRUE(quotes("b;\nc;"));
  EXPECT_TRUE(quotes("// ...\na;\n// ...\nd;"));
  EXPECT_FALSE(quotes("a;\nc;"));
  EXPECT_FALSE(quotes("d;\n// ...\na;"));
  EXPECT_FALSE(quotes("b"));
}

TEST(Docs, EveryCppBlockIsAnExcerptOfCodeThatTheTestsRun) {
  std::vector<Lines> sources;
  for (const std::string& path : listed_files("SOURCES")) {
    sources.push_back(lines_of(read_file(path)));
  }
  size_t nr_blocks = 0;
  for (const std::string& page : listed_files("PAGES")) {
    for (const Lines& block : cpp_blocks(lines_of(read_file(page)))) {
      ++nr_blocks;
      EXPECT_TRUE(
          std::ranges::any_of(sources, [&](const Lines& s) { return is_excerpt(block, s); }))
          << page << ": no file that test/docs/BUILD lists has the block that starts with\n"
          << block.front();
    }
  }
  EXPECT_GT(nr_blocks, 0);
}

TEST(Docs, EveryLinkToAPageLeadsToOne) {
  const std::vector<std::string> pages = listed_files("PAGES");
  size_t nr_links = 0;
  for (const std::filesystem::path page : pages) {
    const std::string text = read_file(page);
    for (size_t at = text.find("]("); at != std::string::npos; at = text.find("](", at + 1)) {
      const std::string link = text.substr(at + 2, text.find_first_of("#)", at) - at - 2);
      if (!link.ends_with(".md")) continue;
      ++nr_links;
      const auto target = (page.parent_path() / link).lexically_normal();
      EXPECT_TRUE(std::ranges::any_of(
          pages,
          [&](const std::filesystem::path& other) { return other.lexically_normal() == target; }))
          << page << " links to " << link;
    }
  }
  EXPECT_GT(nr_links, 0);
}

}  // namespace
}  // namespace graft
