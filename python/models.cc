// Compiling and running: models, streams and profiles.
#include "graft/model/profile.h"
#include "graft/python/bindings.h"
#include "graft/python/keywords.h"
#include "graft/python/named_arrays.h"

namespace graft::python {
namespace {

// A model that any number of threads run. Each borrows a clone, and the GIL guards the idle ones.
struct SharedModel {
  Model original;
  std::vector<std::unique_ptr<Model>> idle;
};

// A clone, for as long as this lives.
class Loan {
 public:
  explicit Loan(nb::handle model) : shared_(unwrap<SharedModel>(model, "Model")) {
    if (shared_->idle.empty()) {
      model_ = std::make_unique<Model>(shared_->original.clone());
    } else {
      model_ = std::move(shared_->idle.back());
      shared_->idle.pop_back();
    }
  }
  ~Loan() { shared_->idle.push_back(std::move(model_)); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  Model& model() const { return *model_; }

 private:
  std::shared_ptr<SharedModel> shared_;
  std::unique_ptr<Model> model_;
};

// The same memory without its owners, so that an idle context keeps no array alive. Every run gives
// all the inputs anew.
NamedTensors views_of(const NamedTensors& tensors) {
  NamedTensors views;
  for (const auto& [name, tensor] : tensors) {
    views.add(name, HostTensorND::borrow(tensor.view().data, tensor.bytes(), tensor.shape(),
                                         tensor.dtype()));
  }
  return views;
}

// Other threads may add to a graph that Python has seen, so that one is copied first.
nb::object compile_model(const Network& network, bool is_private, nb::handle options) {
  Keywords keywords(options);
  const CompileOptions compile = take_compile_options(keywords);
  keywords.finish();
  const Network own = is_private ? network : network.clone();
  return make_handle("Model", without_gil([&] {
                       return std::make_shared<SharedModel>(SharedModel{Model(own, compile)});
                     }));
}

nb::dict run_model(nb::handle model, nb::handle arrays) {
  const Loan loan(model);
  const NamedTensors inputs = to_named_tensors(arrays, loan.model().inputs());
  return from_named_tensors(without_gil([&] { return loan.model().run(views_of(inputs)); }),
                            Access::Writable);
}

nb::dict cost_fields(const Cost& cost) {
  nb::dict fields;
  fields["operator"] = cost.op;
  fields["algorithm"] = cost.algorithm;
  fields["nr_nodes"] = cost.nr_nodes;
  fields["ms"] = cost.ms;
  fields["share"] = cost.share;
  fields["flops"] = cost.flops;
  fields["bytes"] = cost.bytes;
  return fields;
}

nb::tuple profile_model(nb::handle model, nb::handle arrays, double seconds) {
  const Loan loan(model);
  const NamedTensors inputs = to_named_tensors(arrays, loan.model().inputs());
  const Profile measured =
      without_gil([&] { return profile(loan.model(), views_of(inputs), seconds); });
  nb::list nodes;
  nb::list operators;
  for (const NodeCost& node : measured.nodes) {
    const nb::dict fields = cost_fields(node);
    fields["name"] = node.name;
    nodes.append(fields);
  }
  for (const Cost& cost : measured.operators) operators.append(cost_fields(cost));
  return nb::make_tuple(nodes, operators, measured.chrome_trace());
}

struct Stream {
  Model model;
  // The inputs that get an output.
  std::vector<std::string> fed;
  bool is_busy = false;
};

// A stream's model, which is refused to others for as long as this lives.
class Turn {
 public:
  explicit Turn(nb::handle stream) : stream_(unwrap<Stream>(stream, "Stream")) {
    GRAFT_CHECK(!stream_->is_busy, "the stream is running already; give each thread its own");
    stream_->is_busy = true;
  }
  ~Turn() { stream_->is_busy = false; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  Model& model() const { return stream_->model; }
  const std::vector<std::string>& fed() const { return stream_->fed; }

 private:
  std::shared_ptr<Stream> stream_;
};

nb::object stream_of(const Model& model, const std::vector<std::string>& fed) {
  return wrap("Stream", std::make_shared<Stream>(Stream{model.clone(), fed}));
}

nb::object new_stream(nb::handle model, const std::map<std::string, std::string>& feeds,
                      nb::handle start) {
  std::vector<std::string> fed;
  fed.reserve(feeds.size());
  for (const auto& [output, input] : feeds) fed.push_back(input);
  nb::object stream = stream_of(unwrap<SharedModel>(model, "Model")->original, fed);
  Model& own = unwrap<Stream>(stream, "Stream")->model;
  for (const auto& [name, tensor] : to_named_tensors(start, own.inputs())) {
    own.context().set_input(name, tensor.clone());
  }
  for (const auto& [output, input] : feeds) own.context().feed_back(output, input);
  return stream;
}

// The outputs are read-only, since the next run may read them.
nb::dict run_stream(nb::handle stream, nb::handle arrays) {
  const Turn turn(stream);
  Context& context = turn.model().context();
  for (const auto& [name, tensor] : to_named_tensors(arrays, turn.model().inputs())) {
    // A reset returns to it, long after the caller may have reused the array.
    context.set_input(name, std::ranges::count(turn.fed(), name) > 0 ? tensor.clone() : tensor);
  }
  without_gil([&] { context.run(); });
  NamedTensors outputs;
  for (const TensorInfo& output : turn.model().outputs()) {
    outputs.add(output.name, context.output(output.name));
  }
  return from_named_tensors(outputs, Access::ReadOnly);
}

}  // namespace

void bind_models(Module& module) {
  module.def("compile", compile_model);
  module.def("run", run_model);
  module.def("profile", profile_model);
  // Copies, since the caller may add to their graphs while runs read these.
  module.def("model_network", [](nb::handle model) {
    return unwrap<SharedModel>(model, "Model")->original.network().clone();
  });
  module.def("optimized_network", [](nb::handle model) {
    return unwrap<SharedModel>(model, "Model")->original.context().executable()->network().clone();
  });
  module.def("model_interface", [](nb::handle model) {
    const Model& original = unwrap<SharedModel>(model, "Model")->original;
    const auto types_of = [](const std::vector<TensorInfo>& infos) {
      nb::dict types;
      for (const auto& [name, type] : infos) types[to_python(name)] = to_python(type);
      return types;
    };
    return nb::make_tuple(types_of(original.inputs()), types_of(original.outputs()),
                          original.metadata());
  });
  module.def("trim", [](nb::handle model) {
    const auto shared = unwrap<SharedModel>(model, "Model");
    std::exchange(shared->idle, {}).clear();
    shared->original.context().executable()->trim();
  });

  module.def("new_stream", new_stream);
  module.def("run_stream", run_stream);
  module.def("reset_stream",
             [](nb::handle stream) { Turn(stream).model().context().reset_state(); });
  module.def("clone_stream", [](nb::handle stream) {
    const Turn turn(stream);
    return stream_of(turn.model(), turn.fed());
  });
}

}  // namespace graft::python
