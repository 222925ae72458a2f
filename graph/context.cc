#include "graft/graph/context.h"

#include "graft/dnn/thread_pool.h"
#include "graft/graph/entry_point.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/machine.h"
#include "graft/graph/planner.h"
#include "graft/graph/ports.h"
#include "graft/graph/thread_count.h"

namespace graft {
namespace {

using Tensors = std::span<const HostTensorND* const>;

template <class T>
void append(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void append(std::string& key, const HostTensorND& tensor, bool with_elements) {
  const TensorShape& shape = tensor.shape();
  key += static_cast<char>(tensor.dtype());
  key += static_cast<char>(shape.ndim);
  key.append(reinterpret_cast<const char*>(shape.begin()), shape.ndim * sizeof(int64_t));
  if (with_elements && !tensor.empty()) {
    key.append(static_cast<const char*>(tensor.raw_ptr()), tensor.bytes());
  }
}

}  // namespace

struct Context::State {
  // A segment of the latest plan. Comparing keys spares a warm run the cache and its lock.
  struct Link {
    std::string key;
    std::shared_ptr<const Segment> segment;
  };

  // What a node with dynamic shapes keeps between runs.
  struct DynamicNode {
    std::vector<HostTensorND> outputs;
    std::vector<Context> subgraphs;
  };

  explicit State(std::shared_ptr<const Executable> shared)
      : executable(std::move(shared)),
        program(executable->program()),
        ports(executable->network(), program.schedule),
        machine(program.schedule) {}

  const Segment& segment_for(size_t depth, Tensors arrived);
  const Segment& first_segment();
  DynamicNode& dynamic_node(size_t position);
  void cross(const Boundary& boundary);
  void run();

  std::shared_ptr<const Executable> executable;
  Executable::Program& program;
  Ports ports;
  Machine machine;
  int threads = 1;
  Machine::Observer observer;
  std::vector<Link> chain;
  // How much of `chain` is known to follow from its first link.
  size_t chain_length = 0;
  std::unordered_map<size_t, DynamicNode> dynamic_nodes;
  // Kept for their capacity.
  std::string key;
  std::vector<HostTensorND> reads;
  std::vector<const HostTensorND*> arrivals;
};

const Segment& Context::State::segment_for(size_t depth, Tensors arrived) {
  const Segment* parent = depth > 0 ? chain[depth - 1].segment.get() : nullptr;
  const Boundary* boundary = parent != nullptr && parent->boundary ? &*parent->boundary : nullptr;
  key.clear();
  append(key, reinterpret_cast<uintptr_t>(&program));
  append(key, parent != nullptr ? parent->id : 0);
  append(key, threads);
  for (size_t i = 0; i < arrived.size(); ++i) {
    append(key, *arrived[i],
           boundary != nullptr ? !boundary->kernel.run
                               : program.schedule[executable->network().inputs[i]].is_value);
  }
  if (depth == chain.size()) chain.emplace_back();
  Link& link = chain[depth];
  if (link.key != key) {
    if (depth == 0) ports.check_inputs();
    std::shared_ptr<const Segment> segment = program.plans->find(key);
    if (segment == nullptr) {
      segment = program.plans->add(key, plan_segment(*executable, boundary, arrived, threads));
    }
    link.key = key;
    link.segment = std::move(segment);
    chain_length = depth;
  }
  chain_length = std::max(chain_length, depth + 1);
  return *link.segment;
}

const Segment& Context::State::first_segment() {
  return entry_point([&]() -> const Segment& { return segment_for(0, ports.inputs()); });
}

Context::State::DynamicNode& Context::State::dynamic_node(size_t position) {
  if (const auto found = dynamic_nodes.find(position); found != dynamic_nodes.end()) {
    return found->second;
  }
  DynamicNode fresh;
  for (const SymbolVar output : program.schedule.nodes[position].node->outputs()) {
    fresh.outputs.emplace_back(output.dtype());
  }
  if (const auto found = program.subgraphs.find(position); found != program.subgraphs.end()) {
    for (const auto& subgraph : found->second) fresh.subgraphs.emplace_back(subgraph);
  }
  return dynamic_nodes[position] = std::move(fresh);
}

// Leaves in `arrivals` what the next segment depends on.
void Context::State::cross(const Boundary& boundary) {
  reads.clear();
  arrivals.clear();
  for (const auto& [var, layout, place] : boundary.reads) {
    reads.push_back(
        HostTensorND::borrow(machine.address(place), layout.bytes(), layout, layout.dtype));
  }
  if (!boundary.kernel.run) {
    for (const HostTensorND& tensor : reads) arrivals.push_back(&tensor);
    return;
  }
  const Schedule::Node& entry = program.schedule.nodes[boundary.position];
  DynamicNode& node = dynamic_node(boundary.position);
  for (Context& subgraph : node.subgraphs) subgraph.state_->threads = threads;
  const auto start = std::chrono::steady_clock::now();
  try {
    boundary.kernel.run({reads, node.outputs, node.subgraphs});
  } catch (...) {
    rethrow_naming(*entry.node);
  }
  for (const HostTensorND& output : node.outputs) {
    machine.set_slot(entry.slot + arrivals.size(), output.raw_ptr());
    arrivals.push_back(&output);
  }
  if (!observer) return;
  const auto duration = std::chrono::steady_clock::now() - start;
  std::vector<TensorView> views;
  for (const HostTensorND& output : node.outputs) views.push_back(output.view());
  observer({*entry.node, "dynamic", 0, 0, start, duration, views});
}

void Context::State::run() {
  ports.begin_run();
  check_stop();
  Tensors arrived = ports.inputs();
  for (size_t i = 0; i < arrived.size(); ++i) {
    machine.set_slot(first_input_slot + i, arrived[i]->raw_ptr());
  }
  machine.begin_run();
  for (size_t depth = 0;; ++depth) {
    const Segment& segment = segment_for(depth, arrived);
    for (const auto& [index, layout] : segment.outputs) {
      machine.set_slot(program.schedule.first_output_slot + index,
                       ports.prepare_output(index, layout));
    }
    machine.run(segment, depth == 0, threads, observer);
    if (!segment.boundary) break;
    cross(*segment.boundary);
    arrived = arrivals;
  }
  ports.end_run();
}

Context::Context(std::shared_ptr<const Executable> executable) {
  GRAFT_CHECK(executable != nullptr, "expected an executable, got a null pointer");
  state_ = entry_point([&] { return std::make_unique<State>(std::move(executable)); });
  set_threads(state_->executable->options().threads);
}

Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Context Context::clone() const {
  return entry_point([&] {
    Context copy(state_->executable);
    copy.state_->threads = state_->threads;
    copy.state_->ports = state_->ports.clone();
    copy.state_->machine.copy_state_from(state_->machine);
    for (const auto& [position, node] : state_->dynamic_nodes) {
      for (size_t i = 0; i < node.subgraphs.size(); ++i) {
        copy.state_->dynamic_node(position).subgraphs[i] = node.subgraphs[i].clone();
      }
    }
    return copy;
  });
}

const std::shared_ptr<const Executable>& Context::executable() const { return state_->executable; }

int Context::threads() const { return state_->threads; }

void Context::set_threads(int threads) {
  GRAFT_CHECK(threads >= 0 && threads <= dnn::max_threads, "expected from 0 to ", dnn::max_threads,
              " threads, got ", threads);
  state_->threads = thread_count(threads);
}

void Context::set_input(Port input, const HostTensorND& tensor) {
  state_->ports.set_input(state_->ports.input_index(input), tensor);
}

void Context::bind_input(Port input, std::shared_ptr<HostTensorND> tensor) {
  state_->ports.bind_input(state_->ports.input_index(input), std::move(tensor));
}

const HostTensorND& Context::input(Port input) const {
  return state_->ports.input(state_->ports.input_index(input));
}

void Context::set_output_buffer(Port output, std::span<std::byte> buffer) {
  state_->ports.set_output_buffer(state_->ports.output_index(output), buffer);
}

std::optional<TensorLayout> Context::output_layout(Port output) {
  const size_t wanted = state_->ports.output_index(output);
  for (const auto& [index, layout] : state_->first_segment().outputs) {
    if (index == wanted) return layout;
  }
  const TensorType& type = state_->executable->network().outputs[wanted].var.type();
  if (!type.shape.is_known()) return std::nullopt;
  return TensorLayout(type.shape.known(), type.dtype);
}

void Context::run() {
  entry_point<dnn::KernelFloatMode>([&] { state_->run(); });
}

const HostTensorND& Context::output(Port output) const {
  return state_->ports.output(state_->ports.output_index(output));
}

void Context::feed_back(Port output, Port input) {
  state_->ports.feed_back(state_->ports.output_index(output), state_->ports.input_index(input));
}

void Context::reset_state() {
  state_->ports.reset_streams();
  state_->machine.clear_state();
  for (auto& [position, node] : state_->dynamic_nodes) {
    for (Context& subgraph : node.subgraphs) subgraph.reset_state();
  }
}

void Context::set_observer(std::function<void(const StepReport&)> observer) {
  state_->observer = std::move(observer);
}

PlanStatistics Context::statistics() {
  state_->first_segment();
  PlanStatistics total;
  for (const State::Link& link : std::span(state_->chain).first(state_->chain_length)) {
    const Segment& segment = *link.segment;
    total.arena_bytes = std::max(total.arena_bytes, segment.arena_bytes);
    total.live_bytes_bound = std::max(total.live_bytes_bound, segment.live_bytes_bound);
    total.nr_steps += segment.steps.size();
    for (const Segment::StepInfo& info : segment.infos) total.flops += info.flops;
    total.is_complete = !segment.boundary;
  }
  return total;
}

void Context::trim() {
  state_->chain.clear();
  state_->chain_length = 0;
  state_->machine.free_arena();
  for (auto& [position, node] : state_->dynamic_nodes) {
    for (HostTensorND& output : node.outputs) output = HostTensorND(output.dtype());
    for (Context& subgraph : node.subgraphs) subgraph.trim();
  }
  state_->executable->trim();
}

}  // namespace graft
