#include "graft/serialization/paddle/import.h"

#include <set>

#include "graft/graph/entry_point.h"
#include "graft/serialization/foreign_file.h"
#include "graft/serialization/importing/refusals.h"
#include "graft/serialization/paddle/files.h"
#include "graft/serialization/paddle/ops/families.h"
#include "graft/serialization/paddle/translator.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace paddle {
namespace {

// Gives the program of `file` to `use`, and names the file in any error.
template <class Use>
auto with_program(const InputFile& file, const Use& use) {
  if (!looks_like_paddle(file.bytes())) {
    if (!file.path().empty()) reject_companion_file(file.path());
    const auto kind = describe_foreign_file(file.text());
    file.reject("is not a Paddle program", kind ? cat(": it is ", *kind) : "");
  }
  try {
    const bool is_legacy = starts_as_legacy_program(file.bytes());
    return use(is_legacy ? parse_legacy_program(file.bytes()) : parse_json_program(file.bytes()));
  } catch (Error& error) {
    error.add_context(cat("cannot import ", file.name()));
    throw;
  }
}

Names unknown_operators(const Program& program) {
  Names unknown;
  for (const auto* operations : {&program.operations, &program.nested}) {
    for (const Operation& operation : *operations) {
      if (find_converter(operation.type) == nullptr)
        unknown.push_back(printable(operation.spelling));
    }
  }
  return unknown;
}

Network import_files(const InputFile& file, const InputFile* weights_file,
                     const ImportOptions& options) {
  return entry_point([&]() -> Network {
    return with_program(file, [&](const Program& program) {
      if (program.outputs.empty()) {
        fail<FileError>("it fetches no output: it is cut short, or was not exported for inference");
      }
      Weights weights;
      try {
        weights = weights_file != nullptr ? read_weights(program, *weights_file)
                                          : find_weights(program, file);
      } catch (const UnsupportedError& error) {
        fail<UnsupportedError>("graft does not support ", error.what());
      } catch (const FileError&) {
        // Nobody should go looking for weights that would be of no use.
        Refusals refusals;
        for (const std::string& name : unknown_operators(program)) refusals.add(name);
        refusals.report();
        throw;
      }
      ImportOptions named = options;
      named.warn = [&](const std::string& message) {
        if (options.warn) options.warn(cat(file.name(), ": ", message));
      };
      return translate(program, weights, named);
    });
  });
}

}  // namespace
}  // namespace paddle

Network import_paddle(const std::filesystem::path& path, const ImportOptions& options) {
  return import_paddle(*InputFile::make_fs(paddle::locate_program(path)), options);
}

Network import_paddle(const InputFile& program, const ImportOptions& options) {
  return paddle::import_files(program, nullptr, options);
}

Network import_paddle(const InputFile& program, const InputFile& weights,
                      const ImportOptions& options) {
  return paddle::import_files(program, &weights, options);
}

Network import_paddle(std::span<const std::byte> program, std::span<const std::byte> weights,
                      const ImportOptions& options) {
  const auto file = InputFile::make_mem_proxy(program.data(), program.size());
  if (weights.empty()) return import_paddle(*file, options);
  return import_paddle(*file, *InputFile::make_mem_proxy(weights.data(), weights.size()), options);
}

std::vector<std::string> unsupported_paddle_operators(const InputFile& program) {
  const paddle::Names uses = paddle::with_program(program, paddle::unknown_operators);
  const std::set<std::string> distinct(uses.begin(), uses.end());
  return {distinct.begin(), distinct.end()};
}

bool looks_like_paddle(std::span<const std::byte> bytes) {
  return paddle::starts_as_legacy_program(bytes) || paddle::starts_as_json_program(bytes);
}

}  // namespace graft::serialization
