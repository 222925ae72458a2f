// Making int8 models.
#include "graft/model/quantize.h"
#include "graft/python/bindings.h"
#include "graft/python/keywords.h"
#include "graft/python/named_arrays.h"

namespace graft::python {
namespace {

QuantizeConfig take_quantize_config(Keywords& keywords) {
  constexpr std::array<std::string_view, 2> roundings = {"even", "upward"};
  QuantizeConfig config;
  keywords.take("calibrate_mode", config.calibrate_mode, enum_names(config.calibrate_mode));
  keywords.take("global_scale", config.global_scale);
  keywords.take("percentile", config.percentile);
  keywords.take("dynamic", config.dynamic);
  keywords.take("weight_scale", config.weight_scale, enum_names(config.weight_scale));
  keywords.take("per_channel", config.per_channel);
  keywords.take("bias_correction", config.bias_correction);
  keywords.take("activation_bits", config.activation_bits);
  keywords.take("weight_bits", config.weight_bits);
  keywords.take("rounding", config.rounding, roundings);
  keywords.take("do_simulation", config.do_simulation);
  keywords.take("skip_conv_layers", config.skip_conv_layers);
  keywords.take("skip_dense_layer", config.skip_dense_layer);
  keywords.take("skip_names", config.skip_names);
  keywords.take("error_budget", config.error_budget);
  keywords.take("skip_slower_layers", config.skip_slower_layers);
  keywords.take("measured_samples", config.measured_samples);
  keywords.take("threads", config.threads);
  return config;
}

// From None, samples by input, or a sequence with the inputs of each run.
Calibration calibration_of(nb::handle data, const Network& network,
                           const serialization::PictureOptions& picture) {
  if (data.is_none()) return {};
  const std::vector<TensorInfo> inputs = inputs_of(network);
  if (nb::hasattr(data, "keys")) {
    const std::map<std::string, Samples> samples = to_samples(data, inputs, picture);
    return Calibration::of(network, {samples.begin(), samples.end()});
  }
  return {nb::len(data), [runs = share(data), inputs](size_t run) {
            return with_python([&] {
              return to_named_tensors(call(nb::handle(runs.get()).attr("__getitem__"), run),
                                      inputs);
            });
          }};
}

nb::tuple report_fields(const QuantizeReport& report) {
  nb::list layers;
  for (const LayerReport& layer : report.layers) {
    layers.append(nb::make_tuple(layer.name, layer.kind, cat(layer.state), layer.snr_db,
                                 layer.float_ms, layer.int8_ms));
  }
  return nb::make_tuple(layers, report.error, report.float_ms, report.int8_ms);
}

nb::tuple quantize_network(const Network& network, nb::handle data, bool reports,
                           nb::handle options) {
  Keywords keywords(options);
  QuantizeConfig config = take_quantize_config(keywords);
  config.report = reports;
  const serialization::PictureOptions picture = take_picture_options(keywords);
  keywords.finish();
  const Network own = network.clone();
  const Calibration calibration = calibration_of(data, own, picture);
  const Quantized result = without_gil([&] { return quantize(own, config, calibration); });
  return nb::make_tuple(result.network, report_fields(result.report));
}

}  // namespace

void bind_quantization(Module& module) {
  module.def("quantize", quantize_network);
  module.def("realize_quantization", [](const Network& network) {
    const Network own = network.clone();
    return without_gil([&] { return realize_quantization(own); });
  });
}

}  // namespace graft::python
