#include "graft/serialization/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>
#include <optional>

#include "graft/dnn/cast.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

// In the order of `DType`.
constexpr std::array<std::string_view, 13> type_codes = {"f4", "f8", "f2", "V2", "b1", "i1", "i2",
                                                         "i4", "i8", "u1", "u2", "u4", "u8"};
static_assert(type_codes.size() == enum_names(DType{}).size());

struct Header {
  TensorLayout layout;
  bool big_endian = false;
  bool fortran_order = false;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    std::optional<DType> dtype;
    std::optional<TensorShape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        dtype = element_type(header.big_endian);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else {
        GRAFT_CHECK(key == "shape", "its header has the unknown key ", quote(key));
        shape = tuple();
      }
      accept(",");
    }
    GRAFT_CHECK(dtype && shape, "its header has no ", dtype ? "'shape'" : "'descr'");
    header.layout = TensorLayout(*shape, *dtype);
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(quote(token));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail("expected ", wanted, " in its header, got ", quote(rest_.substr(0, 16)));
  }

  std::string_view string() {
    const char mark = accept("\"") ? '"' : '\'';
    if (mark == '\'' && !accept("'")) unexpected("a string");
    const size_t length = rest_.find(mark);
    if (length > 64) unexpected("a short string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  DType element_type(bool& big_endian) {
    GRAFT_CHECK(!accept("["), "expected numbers or booleans, got records with named fields");
    const std::string_view description = string();
    big_endian = description.starts_with('>');
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0);
    const auto* found = std::ranges::find(type_codes, code);
    GRAFT_CHECK(found != type_codes.end(),
                "expected real numbers of up to 64 bits or booleans, got ",
                code.starts_with('O') ? "Python objects" : "the type " + quote(description));
    return static_cast<DType>(found - type_codes.begin());
  }

  TensorShape tuple() {
    TensorShape shape;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) unexpected("a size");
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(size);
      accept("L");  // Python 2's long integers.
      accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& rest, size_t count, std::string_view what) {
  GRAFT_CHECK(count <= rest.size(), "it is cut short: expected ", count, " bytes of ", what,
              ", got ", rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

HostTensorND with_axes_reversed(const HostTensorND& tensor) {
  std::vector<int64_t> order(tensor.shape().ndim);
  std::iota(order.rbegin(), order.rend(), 0);
  const TensorLayout strided = tensor.layout().permuted(order);
  HostTensorND result(strided.shape(), tensor.dtype());
  const void* source = tensor.raw_ptr();
  void* target = result.raw_ptr();
  dnn::make_kernel<dnn::Cast>({}, {{strided}, {result.layout()}}).run({&source, &target});
  return result;
}

HostTensorND decode(const Header& header, std::string_view elements) {
  TensorShape stored = header.layout.shape();
  if (header.fortran_order) std::reverse(stored.dims.begin(), stored.dims.begin() + stored.ndim);
  HostTensorND tensor(stored, header.layout.dtype);
  const std::span bytes(static_cast<char*>(tensor.raw_ptr()), elements.size());
  std::ranges::copy(elements, bytes.begin());
  if (tensor.dtype() == DType::Bool) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  } else if (header.big_endian) {
    const size_t width = size_of(tensor.dtype());
    for (size_t i = 0; i < bytes.size(); i += width) std::ranges::reverse(bytes.subspan(i, width));
  }
  return header.fortran_order ? with_axes_reversed(tensor) : tensor;
}

bool is_usable_in_place(const Header& header, std::string_view elements) {
  const DType dtype = header.layout.dtype;
  return !header.big_endian && !header.fortran_order && dtype != DType::Bool &&
         reinterpret_cast<uintptr_t>(elements.data()) % size_of(dtype) == 0;
}

// With `owner`, the result may lie in the file's bytes.
HostTensorND read(const InputFile& file, const std::shared_ptr<const void>& owner) {
  if (!is_npy(file)) file.reject("is not a .npy file: it starts ", quote(file.text().substr(0, 8)));
  try {
    std::string_view rest = file.text().substr(magic.size());
    const int version = static_cast<uint8_t>(take(rest, 2, "version")[0]);
    GRAFT_CHECK(version >= 1 && version <= 3, "expected format version 1, 2 or 3, got ", version);
    const std::string_view length_field = take(rest, version == 1 ? 2 : 4, "header length");
    uint32_t length = 0;
    std::memcpy(&length, length_field.data(), length_field.size());
    const Header header = HeaderParser(take(rest, length, "header")).parse();
    const TensorLayout& layout = header.layout;
    const std::string_view elements = take(rest, layout.bytes(), layout.to_string());
    if (owner == nullptr || !is_usable_in_place(header, elements)) return decode(header, elements);
    return HostTensorND::borrow(const_cast<char*>(elements.data()), elements.size(), layout,
                                layout.dtype, owner);
  } catch (const AbortedError&) {
    throw;
  } catch (const Error& error) {
    fail<FileError>("cannot read ", file.name(), ": ", error.what());
  }
}

}  // namespace

bool is_npy(const InputFile& file) { return file.text().starts_with(magic); }

HostTensorND load_npy(const InputFile& file) { return read(file, nullptr); }

HostTensorND map_npy(const InputFile& file) { return read(file, file.owner()); }

HostTensorND load_npy(const std::filesystem::path& path) {
  return load_npy(*InputFile::make_fs(path));
}

void save_npy(const HostTensorND& tensor, OutputFile& file) {
  std::string sizes = tensor.shape().to_string();
  sizes = cat('(', sizes.substr(1, sizes.size() - 2), tensor.shape().ndim == 1 ? ",)" : ")");
  std::string header = cat("{'descr': '", size_of(tensor.dtype()) == 1 ? '|' : '<',
                           type_codes[static_cast<size_t>(tensor.dtype())],
                           "', 'fortran_order': False, 'shape': ", sizes, ", }");
  // Padded so that the elements start on a 64-byte boundary.
  constexpr size_t before = magic.size() + 4;
  header.resize(dnn::align_up(before + header.size() + 1) - before, ' ');
  header.back() = '\n';
  file.write(cat(magic, '\1', '\0', static_cast<char>(header.size() & 0xff),
                 static_cast<char>(header.size() >> 8), header));
  file.write(tensor.raw_ptr(), tensor.bytes());
  file.commit();
}

void save_npy(const HostTensorND& tensor, const std::filesystem::path& path) {
  save_npy(tensor, *OutputFile::make_fs(path));
}

}  // namespace graft::serialization
