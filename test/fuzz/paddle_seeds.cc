#include <algorithm>
#include <set>

#include "graft/test/fuzz/paddle_files.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/fuzz/tree.h"
#include "graft/test/scratch_folder.h"

namespace graft::fuzz {
namespace {

using Variables = std::set<std::string>;

// Where a format's tree has its operators and their variables.
struct Dialect {
  const Syntax& syntax;
  std::string_view folder_suffix;
  std::string_view program_name;
  // From the root to the record that lists the operators.
  std::vector<std::string_view> path;
  std::string_view operation, type, fetch, inputs, outputs, variable, declaration;
};

void gather_variables(const Tree& tree, std::string_view role, Variables& found) {
  if (tree.role == role) found.insert(cat(tree.integer, tree.text));
  for (const Tree& child : tree.children) gather_variables(child, role, found);
}

Variables variables_in(const Tree& operation, std::string_view slots, const Dialect& dialect) {
  Variables found;
  for (const Tree& child : operation.children) {
    if (child.role == slots) gather_variables(child, dialect.variable, found);
  }
  return found;
}

// The operators that the one at `fetch` needs, and the declarations of their variables.
std::vector<Tree> needed_by(const std::vector<Tree>& block, size_t fetch, const Dialect& dialect) {
  Variables live;
  const auto is_live = [&](const std::string& name) { return live.contains(name); };
  std::vector<Tree> kept;
  for (size_t i = fetch + 1; i-- > 0;) {
    const Tree& item = block[i];
    if (item.role == dialect.operation) {
      Variables outputs = variables_in(item, dialect.outputs, dialect);
      if (i != fetch && std::ranges::none_of(outputs, is_live)) continue;
      if (i != fetch) live.merge(outputs);
      live.merge(variables_in(item, dialect.inputs, dialect));
    } else if (item.role == dialect.declaration && !is_live(cat(0, item["Variable.1"].text))) {
      continue;
    }
    kept.push_back(item);
  }
  std::ranges::reverse(kept);
  return kept;
}

void add_parts(const std::string& program, const Dialect& dialect, std::set<std::string>& seeds) {
  Tree root = dialect.syntax.decode(program);
  Tree* block = &root;
  for (const std::string_view role : dialect.path) {
    block = &*std::ranges::find(block->children, role, &Tree::role);
  }
  const std::vector<Tree> items = std::move(block->children);
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i][dialect.type].text != dialect.fetch) continue;
    block->children = needed_by(items, i, dialect);
    seeds.insert(dialect.syntax.encode(root));
  }
}

Seeds seeds_in(const Dialect& dialect) {
  std::set<std::string> seeds;
  for (const auto& entry : std::filesystem::directory_iterator("test/serialization/paddle/cases")) {
    const std::string name = entry.path().filename();
    if (!name.ends_with(dialect.folder_suffix)) continue;
    const std::string program = read_file(entry.path() / dialect.program_name);
    add_parts(program, dialect, seeds);
    if (name.starts_with("products") || name.starts_with("normalizations")) {
      seeds.insert(PaddleFiles{program, read_file(entry.path() / "inference.pdiparams")}.joined());
    }
  }
  return {seeds.begin(), seeds.end()};
}

}  // namespace

Seeds paddle_legacy_seeds() {
  return seeds_in({paddle_legacy_syntax,
                   "-legacy",
                   "inference.pdmodel",
                   {"Program.1"},
                   "Block.4",
                   "Op.3",
                   "fetch",
                   "Op.1",
                   "Op.2",
                   "Slot.2",
                   "Block.3"});
}

Seeds paddle_json_seeds() {
  return seeds_in({paddle_json_syntax,
                   "-json",
                   "inference.json",
                   {"file", "program", "regions", "regions[]", "blocks", "blocks[]", "ops"},
                   "ops[]",
                   "#",
                   "1.fetch",
                   "I",
                   "O",
                   "%"});
}

}  // namespace graft::fuzz
