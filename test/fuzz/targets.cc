#include "graft/test/fuzz/targets.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "graft/graph/comparison.h"
#include "graft/graph/context.h"
#include "graft/graph/resource_limits.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/graft_file.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/onnx/import.h"
#include "graft/serialization/onnx/tensor.h"
#include "graft/serialization/paddle/import.h"
#include "graft/serialization/paddle/translator.h"
#include "graft/test/fuzz/paddle_files.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/train/small_classifier.h"
#include "graft/train/trainer.h"

namespace graft::fuzz {
namespace {

using serialization::InputFile;

void expect(bool holds, std::string_view what) {
  if (!holds) throw std::logic_error(printable(what));
}

// An error is one printable line, and none of the standard library's.
void check_message(std::string_view message) {
  expect(std::ranges::none_of(message, [](uint8_t c) { return c < ' '; }), message);
  // libFuzzer would learn these words from `memcmp`, and make names of them.
  const auto same = [](char a, char b) { return a == b; };
  for (const std::string_view leak :
       {"::_M_", "bad optional access", "std::get: ", "map::at", "max_size()"}) {
    expect(std::ranges::search(message, leak, same).empty(), message);
  }
}

// Runs `action` as a careful caller would run a stranger's file. False if an `Error` ends it.
template <class Action>
bool succeeds(const Action& action) {
  // A count, unlike a deadline, ends a loop at the same point on every machine.
  int nr_steps = 0;
  const LimitScope scope(
      {.memory = MemoryLimit(size_t{4} << 20), .should_stop = [&] { return ++nr_steps > 20'000; }});
  try {
    action();
    return true;
  } catch (const Error& error) {
    check_message(error.what());
    return false;
  }
}

std::span<const std::byte> bytes_of(std::string_view file) {
  return std::as_bytes(std::span(file));
}

std::unique_ptr<InputFile> in_memory(std::string_view file) {
  return InputFile::make_mem_proxy(file.data(), file.size());
}

// Tame elements are good indices and masks. Wild ones are anything but.
HostTensorND invented(const TensorType& type, bool is_wild) {
  TensorShape shape;
  for (const Dim& dim : type.shape.has_rank() ? type.shape.dims() : std::vector<Dim>(2)) {
    shape.push_back(dim.is_known() ? dim.value() : (shape.ndim == 0 ? 2 : 4));
  }
  HostTensorND tensor(shape, DType::Float64);
  constexpr double wild[] = {-1, 2, 5, -7, 0, 1e3, 0x1p31, -0x1p63, 1e30, INFINITY, NAN};
  Random random(tensor.size());
  for (double& element : std::span(tensor.ptr<double>(), tensor.size())) {
    element = is_wild ? wild[random.integer(0, std::ssize(wild) - 1)] : random.uniform(0, 1.5);
  }
  return tensor.astype(type.dtype);
}

void run_once(Context& context, bool is_wild) {
  // More would be slow under the sanitizers, and a kernel cannot be stopped.
  constexpr double most_flops = 2e7;
  const Network& network = context.executable()->network();
  for (size_t i = 0; i < network.inputs.size(); ++i) {
    context.set_input(i, invented(network.inputs[i]->example().type, is_wild));
  }
  GRAFT_CHECK(context.statistics().flops <= most_flops, "too much work");
  context.run();
}

// Optimized on two threads, and as written on one.
Stage plan_and_run(const Network& network) {
  bool has_run = false;
  for (const int level : {2, 0}) {
    std::optional<Context> context;
    const CompileOptions options{.graph_opt_level = level, .threads = level == 0 ? 1 : 2};
    if (!succeeds([&] { context.emplace(Executable::make(network, options)); })) continue;
    for (const bool is_wild : {false, true})
      has_run |= succeeds([&] { run_once(*context, is_wild); });
  }
  return has_run ? Stage::Ran : Stage::Loaded;
}

template <class Load>
Stage load_plan_and_run(const Load& load) {
  Network network;
  return succeeds([&] { network = load(); }) ? plan_and_run(network) : Stage::Refused;
}

// Gives the tensor to a model that sums it, and saves it.
template <class Load>
Stage load_and_use(const Load& load) {
  HostTensorND tensor;
  if (!succeeds([&] { tensor = load(); })) return Stage::Refused;
  const bool has_run = succeeds([&] {
    std::vector<uint8_t> saved;
    serialization::save_npy(tensor, *serialization::OutputFile::make_vector_proxy(&saved));
    const auto file = InputFile::make_mem_proxy(saved.data(), saved.size());
    expect(serialization::load_npy(*file).identical_to(tensor),
           "a tensor changes when it is saved");
    ComputingGraph graph;
    const SymbolVar x = opr::Host2DeviceCopy::make(graph, std::make_shared<HostTensorND>(tensor));
    const SymbolVar sum = opr::reduce_sum(opr::Cast::make(x, DType::Float32));
    Context(Executable::make(Network::of({sum}), {.graph_opt_level = 0, .threads = 1})).run();
  });
  return has_run ? Stage::Ran : Stage::Loaded;
}

Stage exercise_graft(std::string_view file) {
  return load_plan_and_run([&] { return serialization::load_graft(*in_memory(file)); });
}

Stage exercise_onnx(std::string_view file) {
  return std::max(load_plan_and_run([&] {
                    return serialization::import_onnx(bytes_of(file), {.warn = check_message});
                  }),
                  load_and_use([&] { return serialization::load_onnx_tensor(*in_memory(file)); }));
}

Network import_with_invented_weights(std::span<const std::byte> bytes) {
  namespace paddle = serialization::paddle;
  const paddle::Program program = paddle::starts_as_legacy_program(bytes)
                                      ? paddle::parse_legacy_program(bytes)
                                      : paddle::parse_json_program(bytes);
  GRAFT_CHECK(!program.outputs.empty(), "no outputs");
  paddle::Weights weights;
  for (const auto& [name, declared] : program.weights) {
    weights[name] =
        invented({paddle::dtype_from_name(declared.element_type), declared.shape}, false);
  }
  return paddle::translate(program, weights, {.warn = check_message});
}

Stage exercise_paddle(std::string_view file) {
  const PaddleFiles files = PaddleFiles::split(file);
  return load_plan_and_run([&] {
    if (files.weights.empty()) return import_with_invented_weights(bytes_of(files.program));
    return serialization::import_paddle(bytes_of(files.program), bytes_of(files.weights),
                                        {.warn = check_message});
  });
}

Stage exercise_npy(std::string_view file) {
  // Shared memory is used in place where it can be, and borrowed memory is copied.
  const auto copy = std::make_shared<std::vector<char>>(file.begin(), file.end());
  const std::shared_ptr<const void> shared(copy, copy->data());
  return std::min(load_and_use([&] { return serialization::load_npy(*in_memory(file)); }),
                  load_and_use([&] {
                    return serialization::map_npy(*InputFile::make_mem_proxy(shared, copy->size()));
                  }));
}

const ScratchFolder& scratch() {
  static const ScratchFolder folder;
  return folder;
}

// A checkpoint replaces all of its state, so one serves every file.
train::Trainer& trainer() {
  static train::Trainer instance(train::small_classifier({.dropout = 0.25}),
                                 {.compile = {.threads = 1}, .warn = nullptr});
  return instance;
}

Seeds checkpoint_seeds() {
  Seeds seeds;
  for (int step = 0; step < 2; ++step) {
    trainer().save_checkpoint(scratch() / "checkpoint");
    seeds.push_back(read_file(scratch() / "checkpoint"));
    trainer().step(train::batch_of(step));
  }
  return seeds;
}

Stage exercise_checkpoint(std::string_view file) {
  train::Trainer& resumed = trainer();
  const auto path = scratch().write("checkpoint", file);
  if (!succeeds([&] { resumed.load_checkpoint(path); })) return Stage::Refused;
  const bool has_run = succeeds([&] {
    resumed.step(train::batch_of(0));
    resumed.evaluate(train::batch_of(1));
  });
  return has_run ? Stage::Ran : Stage::Loaded;
}

HostTensorND result_with(const CompileOptions& options) {
  static const std::string model =
      onnx_model("Conv f[1,4,6,6] F[4,4,3,3] pads=[1,1,1,1] ; MatMul $ F[6,5]");
  static const Network network = serialization::import_onnx(bytes_of(model));
  Context context(Executable::make(network, options));
  run_once(context, false);
  return context.output(0);
}

// Whatever the cache holds, the model runs and gives the right result.
Stage exercise_fast_run(std::string_view file) {
  static const HostTensorND expected = result_with({.graph_opt_level = 0});
  Stage stage = Stage::Ran;
  const auto warn = [&](std::string_view message) {
    check_message(message);
    stage = Stage::Refused;
  };
  const HostTensorND actual =
      result_with({.threads = 1, .fast_run_cache = scratch().write("choices", file), .warn = warn});
  const auto mismatch = compare(expected, actual, {.of_largest = 1e-3}).mismatch;
  expect(!mismatch, mismatch.value_or(""));
  return stage;
}

Seeds fast_run_seeds() {
  exercise_fast_run("");
  const std::string own = read_file(scratch() / "choices");
  // With another processor's choices, so that there are more names of algorithms.
  Tree shared = fast_run_syntax.decode(own);
  for (const char* name : {"reference", "gemm", "onednn", "depthwise", "winograd2", "phases"}) {
    shared.children.push_back(fast_run_syntax.decode(cat("other\tproblem\t", name, '\n'))["line"]);
  }
  return {own, fast_run_syntax.encode(shared)};
}

}  // namespace

std::span<const Target> targets() {
  static const Target all[] = {
      {"graft", graft_syntax, graft_seeds, exercise_graft},
      {"onnx", onnx_syntax, onnx_seeds, exercise_onnx},
      {"paddle_legacy", paddle_legacy_syntax, paddle_legacy_seeds, exercise_paddle},
      {"paddle_json", paddle_json_syntax, paddle_json_seeds, exercise_paddle},
      {"npy", npy_syntax, npy_seeds, exercise_npy},
      {"checkpoint", graft_syntax, checkpoint_seeds, exercise_checkpoint},
      {"fast_run", fast_run_syntax, fast_run_seeds, exercise_fast_run}};
  return all;
}

const Target& target_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : targets()) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  fail("expected one of the targets ", names, ", got ", quote(name));
}

}  // namespace graft::fuzz
