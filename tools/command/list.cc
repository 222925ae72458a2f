#include "graft/graph/pass.h"
#include "graft/graph/registry.h"
#include "graft/graph/suggestion.h"
#include "graft/serialization/onnx/converter.h"
#include "graft/tools/command/command_line.h"
#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

// Each entry goes into both, and one of them is printed.
struct Listing {
  Table table;
  Json entries = Json::array();
};

Listing list_passes() {
  Listing listing{Table("lrrl")};
  listing.table.add({"pass", "level", "order", ""});
  for (const Pass* pass : registered_passes()) {
    listing.table.add({pass->name, cat(pass->level), cat(pass->order), pass->description});
    listing.entries.push_back({{"name", pass->name},
                               {"level", pass->level},
                               {"order", pass->order},
                               {"description", pass->description}});
  }
  return listing;
}

Listing list_operators() {
  Listing listing{Table("ll")};
  for (const RegisteredOperator* entry : registered_operators()) {
    const auto& [name, arguments, description, version] = entry->signature;
    listing.table.add({cat(name, '(', arguments, ')'), cat(description)});
    listing.entries.push_back({{"name", name},
                               {"arguments", arguments},
                               {"description", description},
                               {"version", version}});
  }
  return listing;
}

Listing list_onnx() {
  Listing listing{Table("ll")};
  for (const auto& [domain, type] : serialization::supported_onnx_operators()) {
    listing.table.add({type, domain});
    listing.entries.push_back({{"name", type}, {"domain", domain}});
  }
  return listing;
}

class List final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("WHAT", what_,
                  "passes, in the order in which they run; operators; or onnx, for the ONNX "
                  "operators that can be imported");
    line.flag("--json", prints_json_, "Print one JSON object");
  }

  Listing make_listing() const {
    if (what_ == "passes") return list_passes();
    if (what_ == "operators") return list_operators();
    if (what_ == "onnx") return list_onnx();
    const std::vector<std::string> names = {"passes", "operators", "onnx"};
    fail<UsageError>("cannot list ", quote(what_), suggestion(what_, names));
  }

  int run() override {
    for (char& c : what_) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    const Listing listing = make_listing();
    if (prints_json_) {
      print_json({{what_, listing.entries}});
    } else {
      listing.table.print();
    }
    return 0;
  }

  std::string what_;
  bool prints_json_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_list() { return std::make_unique<List>(); }

}  // namespace graft::command
