#include "graft/serialization/onnx/import.h"

#include <algorithm>

#include "graft/graph/entry_point.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/serialization/foreign_file.h"
#include "graft/serialization/importing/input_options.h"
#include "graft/serialization/onnx/element_type.h"
#include "graft/serialization/onnx/parse.h"
#include "graft/serialization/onnx/translator.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace onnx {
namespace {

// Gives the translation of a model's graph its interface.
class Importer {
 public:
  Importer(const Model& model, const InputFile& file, const ImportOptions& options)
      : model_(model),
        options_(options),
        network_{.graph = ComputingGraph::make(), .metadata = model.metadata},
        translator_(model, file, options, *network_.graph),
        scope_(opsets(), "") {}

  Network run() && {
    const Graph& graph = *model_.graph;
    if (graph.outputs.empty()) fail<FileError>("its graph has no outputs");
    translator_.define_initializers(graph, scope_);
    add_inputs(graph);
    const std::vector<Value> outputs = translator_.translate(graph, scope_);
    for (const Value& output : outputs) {
      if (!output.is_tensor()) translator_.refuse(cat(output.kind(), " as an output"));
    }
    try {
      translator_.report_refusals();
    } catch (const UnsupportedError& error) {
      fail<UnsupportedError>(
          error.what(),
          ". A converter can supply an operator: link it, or load its library with --plugin. "
          "Fixing the inputs' shapes can settle sizes and ranks");
    }
    for (size_t i = 0; i < outputs.size(); ++i) add_output(graph.outputs[i], outputs[i].var);
    for (const auto& [domain, version] : scope_.opsets()) {
      network_.metadata[domain.empty() ? "onnx.opset" : "onnx.opset." + domain] = cat(version);
    }
    if (!graph.name.empty()) network_.metadata.try_emplace("onnx.graph_name", graph.name);
    return std::move(network_);
  }

 private:
  Opsets opsets() {
    Opsets opsets = model_.opsets;
    if (options_.opset) {
      GRAFT_CHECK(*options_.opset >= 1, "expected an opset of 1 or more, got ", *options_.opset);
      opsets[""] = *options_.opset;
    }
    if (opsets.empty()) translator_.warn("opset", "it declares no opset; assuming 1");
    const int64_t version = opsets.try_emplace("", 1).first->second;
    if (version < 1) fail<FileError>("expected an opset of 1 or more, got ", version);
    if (version > newest_onnx_opset) {
      translator_.warn("opset", cat("opset ", version, " is newer than graft knows; reading it as ",
                                    newest_onnx_opset));
    }
    return opsets;
  }

  void add_inputs(const Graph& graph) {
    std::vector<std::string> names;
    for (const Port& input : graph.inputs) {
      if (input.name.empty()) fail<FileError>("an input of its graph has no name");
      if (const Value* earlier = scope_.find(input.name)) {
        if (earlier->pending == nullptr) {
          translator_.warn("input", cat("the input ", quote(input.name), " is listed twice"));
        }
        continue;
      }
      names.push_back(input.name);
      try {
        scope_.define(input.name, {make_input(input)});
      } catch (const UnsupportedError& error) {
        translator_.refuse(error.what());
        scope_.define(input.name, translator_.placeholder());
      } catch (Error& error) {
        error.add_context(cat("input ", quote(input.name)));
        throw;
      }
    }
    check_input_names(options_, names);
  }

  Shape input_shape(const Port& input) {
    return chosen_shape(options_, input.name, input.shape, [&](const std::string& message) {
      translator_.warn("shape of " + input.name, message);
    });
  }

  SymbolVar make_input(const Port& input) {
    if (!input.container.empty()) fail<UnsupportedError>(input.container, " as an input");
    const auto given = options_.dtypes.find(input.name);
    const bool is_given = given != options_.dtypes.end();
    const DType declared =
        is_given && input.element_type == 0 ? given->second : dtype_from_code(input.element_type);
    const TensorType type{is_given ? given->second : declared, input_shape(input)};
    network_.inputs.push_back(opr::Host2DeviceCopy::make(*network_.graph, type, input.name));
    const ComputingGraph::Origin origin(*network_.graph, input.name);
    return opr::Cast::make(network_.inputs.back(), declared);
  }

  void add_output(const Port& output, SymbolVar var) {
    if (options_.shapes.empty() && differ(output.shape, var.type().shape)) {
      translator_.warn("output", cat("the output ", quote(output.name), " is declared as ",
                                     output.shape, " and is really ", var.type().shape));
    }
    if (!output_names_.insert(output.name).second) {
      translator_.warn("repeated output",
                       cat("the output ", quote(output.name), " is listed twice"));
    }
    network_.outputs.push_back({output.name, var});
  }

  const Model& model_;
  const ImportOptions& options_;
  Network network_;
  Translator translator_;
  Scope scope_;
  std::set<std::string_view> output_names_;
};

[[noreturn]] void reject_foreign(const InputFile& file) {
  auto kind = describe_foreign_file(file.text());
  if (!kind && starts_as_tensor(file.bytes())) kind = "an ONNX tensor";
  file.reject("is not an ONNX model", kind ? cat(": it is ", *kind) : "");
}

}  // namespace
}  // namespace onnx

Network import_onnx(const InputFile& file, const ImportOptions& options) {
  return entry_point([&] {
    if (!looks_like_onnx(file.bytes())) onnx::reject_foreign(file);
    try {
      const onnx::Model model = onnx::parse_model(file.bytes());
      if (model.graph == nullptr) fail<FileError>("it is cut short or damaged: it has no graph");
      return onnx::Importer(model, file, options).run();
    } catch (Error& error) {
      error.add_context(cat("cannot import ", file.name()));
      throw;
    }
  });
}

Network import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  return import_onnx(*InputFile::make_fs(path), options);
}

Network import_onnx(std::span<const std::byte> bytes, const ImportOptions& options) {
  return import_onnx(*InputFile::make_mem_proxy(bytes.data(), bytes.size()), options);
}

bool looks_like_onnx(std::span<const std::byte> bytes) { return onnx::starts_as_model(bytes); }

}  // namespace graft::serialization
