#include "graft/graph/planner.h"

#include <algorithm>
#include <unordered_set>

#include "graft/dnn/float_mode.h"
#include "graft/dnn/inline_packing.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/fast_run.h"
#include "graft/graph/memory.h"
#include "graft/graph/node_table.h"
#include "graft/graph/placement.h"

namespace graft {
namespace {

using Tensors = std::span<const HostTensorND* const>;

// A result up to this size that follows from shapes and constants is computed while planning.
constexpr size_t most_folded_elements = 256;
// Only for a larger tensor does the planner ask whether the machine could hold it.
constexpr size_t always_planned_bytes = size_t{1} << 30;

class Planner {
 public:
  Planner(const Executable& executable, const Boundary* previous, int threads);

  void start(Tensors inputs);
  void resume(const Boundary& previous, Tensors arrived);
  std::shared_ptr<const Segment> plan();

 private:
  const Schedule::Node& entry() const { return schedule_.nodes[position_]; }
  const OperatorNode& node() const { return *entry().node; }

  bool plan_node();
  void gather_inputs();
  void check_growth() const;
  bool should_evaluate() const;
  void plan_implementation(Implementation implementation);
  void plan_kernel(dnn::Kernel kernel);
  bool is_lasting(const PlannedVar& var) const;
  void pack_lasting_inputs(dnn::Kernel& kernel);
  void close(std::shared_ptr<const LiveTensors> live);

  const Network& network_;
  Executable::Program& program_;
  const Schedule& schedule_;
  dnn::AlgorithmPolicy policy_;
  size_t position_;
  SegmentBuilder builder_;
  Placement vars_;
  std::unordered_set<Slot> packed_slots_;
  // Of the node at `position_`: the facts of all its inputs, and what its kernel gets.
  std::vector<const Facts*> facts_;
  std::vector<PlannedVar*> data_;
  dnn::Problem problem_;
  std::vector<StepOperand> inputs_;
  std::vector<StepOperand> outputs_;
  // What the segment ends on.
  std::vector<PlannedVar*> reads_;
  DynamicKernel dynamic_kernel_;
};

Planner::Planner(const Executable& executable, const Boundary* previous, int threads)
    : network_(executable.network()),
      program_(executable.program()),
      schedule_(program_.schedule),
      policy_(program_.policy),
      position_(previous != nullptr ? previous->position : 0),
      builder_(executable.options().poison_memory),
      vars_(schedule_, builder_, position_, previous, threads),
      problem_{.threads = threads} {
  if (program_.fast_run == nullptr) return;
  policy_.choose = [this](const dnn::Operation& operation, const dnn::Problem& problem) {
    return program_.fast_run->choose(node().op(), operation, problem);
  };
}

void Planner::start(Tensors inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SymbolVar input = network_.inputs[i];
    PlannedVar& var = vars_.describe(input, inputs[i]->layout());
    if (schedule_[input].is_value) {
      vars_.make_known(var, inputs[i]->clone());
    } else {
      vars_.locate(var, {builder_.add_buffer({.place = {schedule_[input].slot}})});
    }
  }
  for (size_t i = 0; i < network_.outputs.size(); ++i) {
    const SymbolVar var = network_.outputs[i].var;
    const std::vector<size_t>& outputs = schedule_[var].outputs;
    if (var.owner().op().source() && !outputs.empty() && outputs[0] == i) {
      vars_.deliver(vars_.get(var));
    }
  }
}

void Planner::resume(const Boundary& previous, Tensors arrived) {
  // Those that nothing reads afterwards must give their memory back.
  for (const SymbolVar input : node().inputs()) vars_.get(input);
  if (!previous.kernel.run) {
    for (size_t i = 0; i < arrived.size(); ++i) {
      vars_.make_known(vars_.get(previous.reads[i].var), arrived[i]->clone());
    }
    return;
  }
  for (size_t i = 0; i < arrived.size(); ++i) {
    const TensorType& promised = node().output(i).type();
    GRAFT_CHECK(
        promised.dtype == arrived[i]->dtype() && !differ(promised.shape, arrived[i]->shape()),
        node(), ": expected output ", i, " to be ", promised, ", got ", arrived[i]->layout());
    PlannedVar& var = vars_.describe(node().output(i), arrived[i]->layout());
    vars_.locate(var, {builder_.add_buffer({.place = {static_cast<Slot>(entry().slot + i)}})});
    vars_.deliver(var);
  }
  ++position_;
}

bool Planner::should_evaluate() const {
  const auto is_known = [](const PlannedVar* var) { return var->facts.tensor != nullptr; };
  const auto is_small = [](const auto& out) {
    return out.total_nr_elems() <= most_folded_elements;
  };
  return entry().traits.is_pure() && std::ranges::all_of(data_, is_known) &&
         (entry().feeds_value || std::ranges::all_of(problem_.outputs, is_small));
}

bool Planner::is_lasting(const PlannedVar& var) const {
  const Source* source = var.var.owner().op().source();
  return source != nullptr && source->weight != nullptr && !schedule_[var.var].is_updated &&
         !source->weight->is_shared_with_user();
}

void Planner::pack_lasting_inputs(dnn::Kernel& kernel) {
  Segment& segment = builder_.segment();
  for (dnn::Packing& packing : std::exchange(kernel.packings, {})) {
    const size_t index = packing.input;
    if (!is_lasting(*data_.at(index))) {
      kernel.packings.push_back(std::move(packing));
      continue;
    }
    const Source& source = *data_[index]->var.owner().op().source();
    Place place;
    if (source.kind == Source::Kind::Constant) {
      auto packed = program_.packed_constant(*source.weight, packing);
      place.offset = reinterpret_cast<uintptr_t>(packed->data());
      // The executable keeps the copy alive, so a plan needs to know only of those still to fill.
      if (!packed->is_filled()) {
        segment.constant_packings.push_back({&node(), source.weight, std::move(packing), packed});
        segment.held_bytes += 4 * sizeof(Segment::ConstantPacking);
      }
    } else {
      place.slot = program_.packed_parameter_slot(*source.weight, packing);
      if (packed_slots_.insert(place.slot).second) {
        segment.parameter_packings.push_back({source.weight.get(), std::move(packing), place.slot});
        segment.held_bytes += 4 * sizeof(Segment::ParameterPacking);
      }
    }
    inputs_[index] = {builder_.add_buffer({.place = place})};
  }
}

void Planner::plan_kernel(dnn::Kernel kernel) {
  Segment::StepInfo info{&node(), kernel.algorithm, kernel.flops,
                         0,       problem_.outputs, kernel.is_int8};
  // At first, the memory of those outputs that take an input's.
  outputs_.clear();
  const size_t nr_updated = entry().traits.updates_parameter ? node().outputs().size() : 0;
  for (size_t i = 0; i < nr_updated; ++i) {
    outputs_.push_back(vars_.prepare_update(node().input(i), std::span(data_).subspan(nr_updated)));
  }
  if (std::ranges::count(kernel.packings, 0, &dnn::Packing::input) > 0) kernel.input_row = 0;
  // Input 0 comes last: it may be another operand too, which takes no pitch.
  inputs_.resize(data_.size());
  for (size_t i = data_.size(); i-- > 0;) {
    inputs_[i] = i < nr_updated ? outputs_[i] : vars_.use(*data_[i], i == 0 ? kernel.input_row : 0);
    info.bytes += data_[i]->bytes;
  }
  if (nr_updated == 0) {
    const auto reused = vars_.overwritable(kernel, data_, vars_.get(node().output()));
    if (reused) outputs_.push_back(*reused);
  }
  for (size_t i = 0; i < node().outputs().size(); ++i) {
    PlannedVar& var = vars_.get(node().output(i));
    if (i == outputs_.size()) outputs_.push_back({builder_.add_arena_buffer(var.bytes, position_)});
    vars_.locate(var, outputs_[i]);
    outputs_[i] = vars_.use(var, i == 0 ? kernel.output_row : 0);
    info.bytes += var.bytes;
  }
  pack_lasting_inputs(kernel);
  Segment& segment = builder_.segment();
  if (nr_updated > 0) segment.first_update = std::min(segment.first_update, segment.steps.size());
  builder_.add_step(position_, dnn::with_inline_packing(std::move(kernel), inputs_.size()), inputs_,
                    outputs_, std::move(info), entry().slot);
}

void Planner::plan_implementation(Implementation implementation) {
  if (const View* view = std::get_if<View>(&implementation)) return vars_.view(*view, *data_[0]);
  auto* partition = std::get_if<Partition>(&implementation);
  if (partition == nullptr) return plan_kernel(std::get<dnn::Kernel>(std::move(implementation)));
  if (!policy_.reference_only) {
    if (partition->kind == Partition::Kind::Split) return vars_.split(*partition, *data_[0]);
    if (vars_.join(*partition, data_)) return;
  }
  plan_kernel(std::move(partition->kernel));
}

void Planner::gather_inputs() {
  facts_.clear();
  data_.clear();
  problem_.inputs.clear();
  problem_.outputs.clear();
  problem_.lasting_inputs.clear();
  for (size_t i = 0; i < node().inputs().size(); ++i) {
    PlannedVar& var = vars_.get(node().input(i));
    facts_.push_back(&var.facts);
    const Use use = node().op().use(i);
    if (use == Use::Value && var.facts.tensor == nullptr) reads_.push_back(&var);
    if (use != Use::Data) continue;
    if (is_lasting(var)) problem_.lasting_inputs.push_back(data_.size());
    data_.push_back(&var);
  }
}

// Binding builds tables that grow with the outputs, long before the arena is asked for. An output
// that is no larger than an input may be a view of the caller's memory.
void Planner::check_growth() const {
  size_t most = std::min(tightest_memory_limit(), always_planned_bytes);
  for (const PlannedVar* input : data_) most = std::max(most, input->bytes);
  for (const TensorLayout& output : problem_.outputs) {
    if (output.bytes() > most) check_available(output.bytes());
  }
}

// False if the segment must end here.
bool Planner::plan_node() {
  const Operator& op = node().op();
  gather_inputs();
  if (!reads_.empty()) return false;
  if (entry().traits.dynamic_shapes) {
    op.infer(Inference(facts_));
    dynamic_kernel_ = std::get<DynamicKernel>(bind_operator(op, facts_, problem_, program_.policy));
    reads_ = data_;
    return false;
  }

  problem_.outputs = infer_layouts(op, facts_);
  GRAFT_CHECK(problem_.outputs.size() == node().outputs().size(),
              "expected the shape rule to give ", node().outputs().size(),
              " outputs as before, got ", problem_.outputs.size());
  size_t bytes = 0;
  for (size_t i = 0; i < problem_.outputs.size(); ++i) {
    bytes |= vars_.describe(node().output(i), problem_.outputs[i]).bytes;
  }
  if (!entry().runs) return true;
  check_growth();
  if (should_evaluate()) {
    std::vector<HostTensorND> results = evaluate(op, facts_, problem_, program_.policy);
    for (size_t i = 0; i < results.size(); ++i) {
      vars_.make_known(vars_.get(node().output(i)), std::move(results[i]));
    }
  } else if (bytes != 0) {
    plan_implementation(bind_operator(op, facts_, problem_, policy_));
  }
  for (const SymbolVar output : node().outputs()) vars_.deliver(vars_.get(output));
  return true;
}

void Planner::close(std::shared_ptr<const LiveTensors> live) {
  Boundary& boundary = builder_.segment().boundary.emplace();
  boundary.live = std::move(live);
  boundary.position = position_;
  boundary.kernel = std::move(dynamic_kernel_);
  for (const PlannedVar* var : reads_) {
    boundary.reads.push_back({var->var, layout_of(var->facts.type), builder_.place(var->at)});
  }
}

std::shared_ptr<const Segment> Planner::plan() {
  try {
    for (; position_ < schedule_.nodes.size() && plan_node(); ++position_) {
      look_ahead(schedule_.nodes, position_, &Schedule::Node::node);
      builder_.segment().charge.grow_to(builder_.segment().held_bytes);
      check_stop();
    }
  } catch (...) {
    rethrow_naming(node());
  }
  for (PlannedVar* var : reads_) vars_.use(*var);
  if (auto live = vars_.finish()) close(std::move(live));
  builder_.segment().id = ++program_.nr_segments;
  if (program_.fast_run != nullptr) program_.fast_run->save();
  return builder_.take();
}

}  // namespace

std::shared_ptr<const Segment> plan_segment(const Executable& executable, const Boundary* previous,
                                            Tensors arrived, int threads) {
  const dnn::PlainFloatMode float_mode;
  Planner planner(executable, previous, threads);
  if (previous != nullptr) {
    planner.resume(*previous, arrived);
  } else {
    planner.start(arrived);
  }
  return planner.plan();
}

}  // namespace graft
