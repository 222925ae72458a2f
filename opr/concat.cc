#include "graft/opr/concat.h"

#include "graft/graph/registry.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/gather.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/io.h"

namespace graft::opr {
namespace {

// Keeps a damaged file from asking for outputs without bound.
constexpr int64_t max_parts = 65536;

int64_t moved_axis(int64_t axis, int rank) {
  return ChannelsLast::moved_axis(normalize_axis(axis, rank), rank);
}

std::vector<Dim> even_sizes(const Dim& total, int64_t count) {
  const Dim full = (total + (count - 1)) / count;
  if (full * count == total) return std::vector<Dim>(count, full);
  std::vector<Dim> sizes(count);
  sizes[0] = full;
  for (int64_t i = 1; i < count && total.is_known(); ++i) {
    sizes[i] = std::clamp<int64_t>(total.value() - i * full.value(), 0, full.value());
  }
  return sizes;
}

// Checks `asked`, and fills in its -1.
std::vector<Dim> listed_sizes(const Dim& total, const std::vector<Dim>& asked) {
  std::vector<Dim> sizes = asked;
  Dim* open = nullptr;
  Dim sum = 0;
  for (Dim& size : sizes) {
    if (size == -1 && open == nullptr) {
      open = &size;
    } else {
      sum = sum + size;
    }
  }
  if (open != nullptr) *open = total - sum;
  const bool is_settled = total.is_known() && Shape(asked).is_known();
  const bool adds_up = open != nullptr || (is_settled ? sum == total : !differ(sum, total));
  const auto is_bad = [&](const Dim& size) {
    return size.is_known() ? size.value() < 0 : is_settled;
  };
  GRAFT_CHECK(adds_up && std::ranges::none_of(sizes, is_bad), "expected sizes that add up to ",
              total, ", got ", asked);
  return sizes;
}

Partition partition_of(Partition::Kind kind, const std::vector<TensorLayout>& parts, int64_t axis,
                       dnn::Kernel kernel) {
  const auto rows = static_cast<size_t>(parts[0].product(0, normalize_axis(axis, parts[0].ndim)));
  Partition partition{kind, rows, {}, std::move(kernel)};
  size_t offset = 0;
  for (const TensorLayout& part : parts) {
    partition.offsets.push_back(std::exchange(offset, offset + part.bytes() / rows));
  }
  return partition;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Concat);

SymbolVar Concat::make(const SymbolVarArray& parts, int64_t axis,
                       const OperatorNodeConfig& config) {
  return insert(parts, {axis}, config).output();
}

std::vector<TensorType> Concat::infer(const Inference& inputs) const {
  const DType dtype = inputs.common_dtype();
  size_t first = 0;
  while (first < inputs.nr_inputs() && !inputs.shape(first).has_rank()) ++first;
  if (first == inputs.nr_inputs()) return {{dtype, Shape::unknown()}};
  const int rank = inputs.shape(first).rank();
  const int axis = normalize_axis(param().axis, rank);
  Shape shape = Shape::of_rank(rank);
  Dim total = 0;
  for (size_t i = 0; i < inputs.nr_inputs(); ++i) {
    Shape part = inputs.shape(i).with_rank(rank, "every part");
    total = total + std::exchange(part[axis], Dim());
    GRAFT_CHECK(!differ(shape, part), "expected parts that differ only on axis ", axis, ", got ",
                inputs.shape(first), " and ", inputs.shape(i));
    shape = merge(shape, part);
  }
  shape[axis] = total;
  return {{dtype, shape}};
}

Values Concat::infer_values(const Inference& inputs) const {
  std::vector<std::vector<Dim>> parts;
  for (size_t i = 0; i < inputs.nr_inputs(); ++i) {
    Values values = small_values(inputs, i);
    if (!values) return std::nullopt;
    if (!values->empty()) parts.push_back(std::move(*values));
  }
  const TensorShape first = inputs.shape(0).known();
  const int64_t rows =
      parts.empty() ? 0 : first.product(0, normalize_axis(param().axis, first.ndim));
  std::vector<Dim> result;
  for (int64_t row = 0; row < rows; ++row) {
    for (const std::vector<Dim>& part : parts) {
      const int64_t width = std::ssize(part) / rows;
      result.insert(result.end(), part.begin() + row * width, part.begin() + (row + 1) * width);
    }
  }
  return result;
}

Implementation Concat::bind(const Binder& binder) const {
  if (binder.input(0).shape() == binder.output().shape()) return View{};
  return partition_of(Partition::Kind::Join, binder.problem().inputs, param().axis,
                      binder.kernel<dnn::Concat>(param()));
}

std::optional<SymbolVar> Concat::grad(const GradQuery& query) const {
  if (!query.memo.empty()) return query.memo[query.wrt];
  const SymbolVar axis = integers(query.output().graph(), {param().axis});
  SymbolVarArray sizes;
  for (const SymbolVar part : query.node.inputs()) {
    sizes.push_back(Gather::make(part.symshape(), axis));
  }
  query.memo = Split::make(query.output_grad(), make(sizes, 0), {param().axis, std::ssize(sizes)});
  return query.memo[query.wrt];
}

void Concat::channels_last(ChannelsLast& layout) const {
  const size_t count = layout.node().inputs().size();
  bool joins = false;
  for (size_t i = 0; i < count; ++i) {
    if (!layout.node().input(i).type().shape.has_rank()) return;
    joins = joins || layout.is_converted(i);
  }
  if (!joins) return;
  const int rank = layout.node().output().type().shape.rank();
  SymbolVarArray parts;
  for (size_t i = 0; i < count; ++i) parts.push_back(layout.image(i, rank));
  layout.replace(make(parts, moved_axis(param().axis, rank)));
}

GRAFT_REGISTER_OPERATOR(Split);

SymbolVarArray Split::make(SymbolVar x, SymbolVar sizes, const Param& param,
                           const OperatorNodeConfig& config) {
  return insert(sizes ? SymbolVarArray{x, sizes} : SymbolVarArray{x}, param, config).outputs();
}

SymbolVarArray Split::make(SymbolVar x, int64_t axis, const std::vector<int64_t>& sizes,
                           const OperatorNodeConfig& config) {
  return make(x, integers(x.graph(), sizes), {axis, std::ssize(sizes)}, config);
}

std::vector<TensorType> Split::infer(const Inference& inputs) const {
  const int64_t count = param().count;
  GRAFT_CHECK(count >= 1 && count <= max_parts, "expected from 1 to ", max_parts, " parts, got ",
              count);
  const IntegerLists lists(inputs);
  const Values asked = lists.has(1) ? lists.list(1, "the sizes") : std::nullopt;
  GRAFT_CHECK(!asked || std::ssize(*asked) == count, "expected ", count, " sizes, got ", *asked);
  const auto& [dtype, input] = inputs.type(0);
  if (!input.has_rank()) return std::vector<TensorType>(count, {dtype, Shape::unknown()});
  const int axis = normalize_axis(param().axis, input.rank());
  const std::vector<Dim> sizes =
      lists.has(1) ? listed_sizes(input[axis], asked.value_or(std::vector<Dim>(count)))
                   : even_sizes(input[axis], count);
  std::vector<TensorType> parts(count, inputs.type(0));
  for (int64_t i = 0; i < count; ++i) parts[i].shape[axis] = sizes[i];
  return parts;
}

Implementation Split::bind(const Binder& binder) const {
  const TensorLayout& input = binder.input(0);
  if (param().count > 1 && input.product(0, normalize_axis(param().axis, input.ndim)) > 1) {
    return partition_of(Partition::Kind::Split, binder.problem().outputs, param().axis,
                        binder.kernel<dnn::Split>({param().axis}));
  }
  View view;
  for (int64_t i = 1; i < param().count; ++i) {
    view.offsets.push_back(view.offsets.back() + binder.output(i - 1).bytes());
  }
  return view;
}

std::optional<SymbolVar> Split::grad(const GradQuery& query) const {
  SymbolVarArray parts;
  for (size_t i = 0; i < query.output_grads.size(); ++i) {
    parts.push_back(query.output_grad(i) ? query.output_grad(i) : zeros_like(query.output(i)));
  }
  return Concat::make(parts, param().axis);
}

void Split::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  const int rank = layout.node().input(0).type().shape.rank();
  const SymbolVar sizes = layout.node().inputs().size() > 1 ? layout.input(1) : SymbolVar();
  const Param moved{moved_axis(param().axis, rank), param().count};
  layout.replace(make(layout.image(0, rank), sizes, moved), param().count);
}

}  // namespace graft::opr
