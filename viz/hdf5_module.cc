#include "graft/viz/hdf5_module.h"

#include <hdf5.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "graft/dnn/error.h"
#include "graft/viz/keras_model.h"

namespace graft::viz {
namespace {

template <class Status>
Status checked(Status status) {
  if (status >= 0) return status;
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  fail("cannot make an HDF5 file: ", printable(cause));
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Keeps HDF5 from printing its errors, which become exceptions.
class Quiet {
 public:
  Quiet() {
    H5Eget_auto2(H5E_DEFAULT, &print_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;
  ~Quiet() { H5Eset_auto2(H5E_DEFAULT, print_, data_); }

 private:
  H5E_auto2_t print_ = nullptr;
  void* data_ = nullptr;
};

// Strings of variable length: fixed ones are limited to 64 KiB, and Netron garbles their UTF-8.
void write_strings(hid_t owner, const std::string& name, hid_t space, const char* const* strings) {
  const Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, H5T_VARIABLE));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  const Handle attribute(H5Acreate2(owner, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  if (strings != nullptr) checked(H5Awrite(attribute, type, strings));
}

// An attribute must fit 64 KiB, so Keras splits a long list into "name0", "name1" and so on.
void write_names(hid_t owner, const std::string& name, std::span<const char* const> names) {
  constexpr size_t most = 4000;
  for (size_t start = 0; start == 0 || start < names.size(); start += most) {
    const hsize_t count = std::min(most, names.size() - start);
    write_strings(owner, names.size() > most ? cat(name, start / most) : name,
                  Handle(H5Screate_simple(1, &count, nullptr)),
                  count > 0 ? &names[start] : nullptr);
  }
}

hid_t type_of(DType dtype) {
  const std::map<DType, hid_t> types = {
      {DType::Float32, H5T_IEEE_F32LE}, {DType::Float64, H5T_IEEE_F64LE},
      {DType::Float16, H5T_IEEE_F16LE}, {DType::BFloat16, H5T_FLOAT_BFLOAT16LE},
      {DType::Int8, H5T_STD_I8LE},      {DType::Uint8, H5T_STD_U8LE},
      {DType::Int16, H5T_STD_I16LE},    {DType::Uint16, H5T_STD_U16LE},
      {DType::Int32, H5T_STD_I32LE},    {DType::Uint32, H5T_STD_U32LE},
      {DType::Int64, H5T_STD_I64LE},    {DType::Uint64, H5T_STD_U64LE},
      {DType::Bool, H5T_STD_U8LE}};
  return types.at(dtype);
}

class WeightWriter {
 public:
  explicit WeightWriter(hid_t file) : root_(create_group(file, "model_weights")) {
    checked(H5Pset_obj_track_times(creation_, false));
  }

  void write(const std::vector<KerasModel::Layer>& layers) {
    std::vector<const char*> layer_names;
    for (const KerasModel::Layer& layer : layers) {
      layer_names.push_back(layer.name.c_str());
      const Handle group(create_group(root_, layer.name));
      std::vector<const char*> weight_names;
      for (const auto& [name, value] : layer.weights) {
        weight_names.push_back(name.c_str());
        write_tensor(cat(layer.name, '/', name), value);
      }
      write_names(group, "weight_names", weight_names);
    }
    write_names(root_, "layer_names", layer_names);
  }

 private:
  static hid_t create_group(hid_t owner, const std::string& name) {
    return H5Gcreate2(owner, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  }

  // A weight with several readers is stored once.
  void write_tensor(const std::string& path, const HostTensorND& value) {
    const auto [first, is_new] =
        paths_.try_emplace({value.raw_ptr(), cat(value.dtype(), value.shape())}, path);
    if (!is_new) {
      checked(H5Lcreate_hard(root_, first->second.c_str(), root_, path.c_str(), H5P_DEFAULT,
                             H5P_DEFAULT));
      return;
    }
    const std::vector<hsize_t> sizes(value.shape().begin(), value.shape().end());
    const Handle space(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
    // Netron does not know bfloat16.
    const hid_t stored = type_of(value.dtype() == DType::BFloat16 ? DType::Float32 : value.dtype());
    const Handle dataset(
        H5Dcreate2(root_, path.c_str(), stored, space, H5P_DEFAULT, creation_, H5P_DEFAULT));
    if (value.empty()) return;
    checked(
        H5Dwrite(dataset, type_of(value.dtype()), H5S_ALL, H5S_ALL, H5P_DEFAULT, value.raw_ptr()));
  }

  Handle root_;
  Handle creation_{H5Pcreate(H5P_DATASET_CREATE)};
  std::map<std::pair<const void*, std::string>, std::string> paths_;
};

class Hdf5Plotter final : public Plotter {
 public:
  std::string render() const override {
    const KerasModel model = keras_model(graphs());
    // HDF5 may have been built without locks.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    const Quiet quiet;

    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_fapl_core(access, size_t{1} << 20, false));
    // Netron silently loses the links and attributes of large groups in the later formats.
    checked(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V18));
    // The file stays in memory, but HDF5 first tries to read one of its name. None can have this.
    const Handle file(H5Fcreate("/dev/null/graft.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access));
    const char* config = model.config.c_str();
    write_strings(file, "model_config", Handle(H5Screate(H5S_SCALAR)), &config);
    WeightWriter(file).write(model.layers);

    checked(H5Fflush(file, H5F_SCOPE_LOCAL));
    std::string image(checked(H5Fget_file_image(file, nullptr, 0)), '\0');
    checked(H5Fget_file_image(file, image.data(), image.size()));
    return image;
  }
};

}  // namespace
}  // namespace graft::viz

void graft_make_hdf5_plotter(std::unique_ptr<graft::viz::Plotter>& plotter) {
  plotter = std::make_unique<graft::viz::Hdf5Plotter>();
}
