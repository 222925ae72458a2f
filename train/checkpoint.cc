#include "graft/train/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "graft/opr/io.h"
#include "graft/serialization/graft_file.h"

namespace graft::train {
namespace {

using serialization::InputFile;

constexpr int64_t format_version = 1;
constexpr const char* version_key = "checkpoint";

template <class T>
T number_in(const InputFile& file, const Network& stored, const char* key) {
  const auto found = stored.metadata.find(key);
  if (found == stored.metadata.end()) file.reject("is not a checkpoint: it has no ", quote(key));
  const std::string& text = found->second;
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || text.starts_with('-')) {
    file.reject("is damaged: expected a count for ", quote(key), ", got ", quote(text));
  }
  return value;
}

std::string setting_key(const std::string& name) { return "setting/" + name; }

}  // namespace

void check_finite(std::span<const Parameter> parameters) {
  for (const auto& [name, weight] : parameters) {
    const std::span values(weight->value().ptr<float>(), weight->value().size());
    GRAFT_CHECK(std::ranges::all_of(values, [](float x) { return std::isfinite(x); }),
                "training has diverged: ", quote(name), " is no longer finite");
  }
}

void Checkpoint::save(const std::filesystem::path& path, const Position& position) const {
  check_finite(tensors);
  Network network{ComputingGraph::make()};
  for (const auto& [name, weight] : tensors) {
    network.outputs.push_back(
        {name, opr::ImmutableTensor::adopt(*network.graph, weight->value(), name)});
  }
  network.metadata = {{version_key, cat(format_version)},
                      {"steps", cat(position.nr_steps)},
                      {"seed", std::to_string(position.seed)}};
  for (const auto& [name, value] : settings) network.metadata[setting_key(name)] = value;
  serialization::save_graft(network, path);
}

Position Checkpoint::load(const std::filesystem::path& path) const {
  const auto file = InputFile::make_fs(path);
  Network stored = serialization::load_graft(*file);
  if (const auto version = number_in<int64_t>(*file, stored, version_key);
      version != format_version) {
    fail<UnsupportedError>(file->name(), " is a checkpoint of version ", version,
                           ", and this graft reads version ", format_version);
  }
  const Position position{number_in<int64_t>(*file, stored, "steps"),
                          number_in<uint64_t>(*file, stored, "seed")};
  if (position.nr_steps > INT64_MAX / 2) file->reject("is damaged: it counts too many steps");
  for (const auto& [name, value] : settings) {
    // One that the file lacks is not held against it, so that a later graft can add settings.
    const auto was = stored.metadata.find(setting_key(name));
    if (was != stored.metadata.end() && was->second != value) {
      file->reject("is of another run: its ", name, " was ", quote(was->second), ", not ",
                   quote(value));
    }
  }

  std::map<std::string, const HostTensorND*> values;
  for (const NamedVar& output : stored.outputs) values[output.name] = output.var.constant();
  for (const auto& [name, weight] : tensors) {
    const HostTensorND* value = values[name];
    if (value == nullptr) file->reject("is of another run: it has no tensor ", quote(name));
    if (!(value->layout() == weight->layout())) {
      file->reject("is of another run: its ", quote(name), " is ", value->layout(), ", not ",
                   weight->layout());
    }
  }
  if (values.size() != tensors.size()) {
    file->reject("is of another run: it has ", values.size(), " tensors, not ", tensors.size());
  }
  for (const auto& [name, weight] : tensors) weight->assign(values[name]->transient());
  return position;
}

}  // namespace graft::train
