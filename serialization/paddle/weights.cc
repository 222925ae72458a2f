#include "graft/serialization/paddle/weights.h"

#include <algorithm>
#include <cstring>

#include "graft/serialization/foreign_file.h"
#include "graft/serialization/importing/stored_bytes.h"
#include "graft/serialization/paddle/files.h"

namespace graft::serialization::paddle {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const std::byte>;

// Old programs declare a scalar as a list of one, and an empty tensor is stored with any type.
bool fits(const Declaration& declared, const Declaration& stored) {
  if (declared.shape.nr_elements() == 0 && stored.shape.nr_elements() == 0) return true;
  const bool are_single = declared.shape.nr_elements() == 1 && stored.shape.nr_elements() == 1;
  return declared.element_type == stored.element_type &&
         (are_single || !differ(declared.shape, stored.shape));
}

// The records of a file have no names: only their order tells which is which.
class Records {
 public:
  explicit Records(const InputFile& file) : file_(file), rest_(file.bytes()) {
    if (file.text().starts_with('\x80')) file.reject(checkpoint_explanation);
    if (file.text().starts_with('\0')) return;
    const auto kind = describe_foreign_file(file.text());
    file.reject("does not hold Paddle weights", kind ? cat(": it is ", *kind) : "");
  }

  HostTensorND next(const std::string& name, const Declaration& declared) {
    name_ = name;
    const Declaration stored = header();
    if (!fits(declared, stored)) {
      file_.reject("does not fit the program: expected ", printable(declared.element_type),
                   declared.shape, " for ", quote(name), ", got ", stored.element_type,
                   stored.shape);
    }
    const DType dtype = dtype_from_name(stored.element_type);
    if (!stored.shape.is_known() || !(stored.shape.nr_elements() * size_of(dtype)).is_known())
      fail_damaged();
    const TensorLayout layout(stored.shape.known(), dtype);
    const Bytes elements = take(layout.bytes());
    return tensor_from_bytes(file_, {&elements, 1}, layout, true);
  }

  void finish() const {
    if (rest_.empty()) return;
    file_.reject("does not fit the program: it has ", rest_.size(),
                 " more bytes after the last weight, ", quote(name_));
  }

 private:
  Declaration header() {
    if (number<uint32_t>() != 0) fail_damaged();
    // Each level lists where sequences start, which a weight has no use for.
    for (auto levels = number<uint64_t>(); levels > 0; --levels) take(number<uint64_t>());
    if (number<uint32_t>() != 0) fail_damaged();
    const Bytes description = take(number<uint32_t>());
    try {
      return parse_tensor_description(description);
    } catch (const FileError&) {
      fail_damaged();
    }
  }

  Bytes take(uint64_t size) {
    if (size > rest_.size()) {
      file_.reject("is cut short: expected ", size, " more bytes for ", quote(name_), ", got ",
                   rest_.size());
    }
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  template <class T>
  T number() {
    T value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  [[noreturn]] void fail_damaged() const {
    file_.reject("is damaged where ", quote(name_), " should start");
  }

  const InputFile& file_;
  Bytes rest_;
  std::string name_;
};

std::unique_ptr<InputFile> open_for(const std::string& name, const fs::path& path) {
  try {
    return InputFile::make_fs(path);
  } catch (Error& error) {
    error.add_context(cat("weight ", quote(name)));
    throw;
  }
}

// Names come from the program, and must not lead out of its folder.
fs::path file_of(const std::string& name, const fs::path& folder) {
  const fs::path relative(name);
  if (relative.is_absolute() || std::ranges::count(relative, fs::path("..")) > 0 ||
      name.find('\0') != std::string::npos) {
    return {};
  }
  return folder / relative;
}

Weights read_separate_files(const Program& program, const fs::path& folder) {
  Weights weights;
  for (const auto& [name, declared] : program.weights) {
    const fs::path path = file_of(name, folder);
    if (path.empty())
      fail<FileError>("the weight ", quote(name), " lies outside the program's folder");
    const auto file = open_for(name, path);
    Records records(*file);
    weights[name] = records.next(name, declared);
    records.finish();
  }
  return weights;
}

}  // namespace

Weights read_weights(const Program& program, const InputFile& file) {
  if (program.weights.empty()) file.reject("does not fit the program, which has no weights");
  Records records(file);
  Weights weights;
  for (const auto& [name, declared] : program.weights) weights[name] = records.next(name, declared);
  records.finish();
  return weights;
}

Weights find_weights(const Program& program, const InputFile& program_file) {
  if (program.weights.empty()) return {};
  const std::string& first = program.weights.begin()->first;
  const std::string wanted =
      cat(quote(first),
          program.weights.size() > 1 ? cat(" and ", program.weights.size() - 1, " more") : "");
  if (program_file.path().empty()) {
    fail<FileError>("its weights (", wanted,
                    ") are missing: pass them to import_paddle with the program");
  }
  const std::vector<fs::path> candidates = weights_files_of(program_file.path());
  for (const fs::path& path : candidates) {
    if (is_file(path)) return read_weights(program, *open_for(first, path));
  }
  const fs::path folder = program_file.folder();
  if (std::ranges::any_of(program.weights, [&](const auto& entry) {
        return is_file(file_of(entry.first, folder));
      })) {
    return read_separate_files(program, folder);
  }
  const fs::path checkpoint = fs::path(program_file.path()).replace_extension(".pdparams");
  fail<FileError>(
      "its weights (", wanted, ") are missing: expected ", quote(candidates[0].string()),
      is_file(checkpoint) ? cat("; ", quote(checkpoint.string()), ' ', checkpoint_explanation)
                          : "");
}

}  // namespace graft::serialization::paddle
