#include <cstring>

#include "graft/graph/registry.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/io.h"
#include "graft/serialization/graft_container.h"
#include "graft/serialization/recognition.h"
#include "graft/test/scratch_folder.h"
#include "test/serialization/graft_sample.h"

namespace graft::serialization {
namespace {

using container::Header;
using Bytes = std::vector<uint8_t>;

Header header_of(const Bytes& bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

// Mends the checksum after a change to the graph, as another writer would have.
Bytes resealed(Bytes bytes) {
  const Header old = header_of(bytes);
  const Header header =
      Header::of(std::as_bytes(std::span(bytes).subspan(sizeof old, old.graph_bytes)),
                 bytes.size() - old.weights_offset());
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

Bytes replaced(Bytes bytes, std::string_view from, std::string_view to) {
  const auto place = std::ranges::search(bytes, Bytes(from.begin(), from.end()));
  GRAFT_CHECK(!place.empty() && from.size() == to.size(), "cannot replace ", quote(from));
  std::ranges::copy(to, place.begin());
  return resealed(bytes);
}

auto loading(const Bytes& bytes) {
  return [bytes] { from_bytes(bytes); };
}

Bytes bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

class GraftDamage : public testing::Test {
 protected:
  Bytes sample_ = to_bytes(sample_network());
};

TEST_F(GraftDamage, AForeignFileIsCalledThat) {
  const Bytes picture = bytes_of("\x89PNG\r\n\x1a\n and so on");
  EXPECT_THAT(loading(picture), fails_with("is not a .graft file: it is a PNG picture"));
  EXPECT_THAT(loading(bytes_of("\x08\x07\x12")), fails_with("expected it to start with"));
  EXPECT_THAT(loading(bytes_of("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")),
              fails_with("Git LFS pointer"));
  EXPECT_FALSE(looks_like_graft(std::as_bytes(std::span(picture))));
  EXPECT_FALSE(looks_like_graft({}));
  EXPECT_TRUE(looks_like_graft(std::as_bytes(std::span(sample_).first(8))));
}

TEST_F(GraftDamage, AFileOfAnyOtherLengthIsRefused) {
  for (size_t size = 1; size < sample_.size(); ++size) {
    ASSERT_THAT(loading({sample_.begin(), sample_.begin() + size}), fails_with("is cut short"));
  }
  sample_.push_back(0);
  EXPECT_THAT(loading(sample_), fails_with(cat("is too long: expected ", sample_.size() - 1)));
}

TEST_F(GraftDamage, AChangeToAnyByteIsNoticed) {
  Random random(1);
  for (size_t i = 0; i < sample_.size(); ++i) {
    Bytes bytes = sample_;
    bytes[i] ^= 1 << random.integer(0, 7);
    ASSERT_THAT(loading(bytes), fails_with<Error>("the data in memory")) << "byte " << i;
  }
}

TEST_F(GraftDamage, AChangedWeightIsNamedUnlessVerificationIsOff) {
  ComputingGraph graph;
  const HostTensorND value = HostTensorND::zeros({3, container::block_bytes}, DType::Uint8);
  const Bytes whole = to_bytes(Network::of({opr::ImmutableTensor::adopt(graph, value, "table")}));
  for (const size_t from_end : {size_t{1}, container::block_bytes + 1, value.bytes()}) {
    Bytes bytes = whole;
    bytes[bytes.size() - from_end] = 1;
    EXPECT_THAT(loading(bytes), fails_with("the weight 'table' does not match its checksum"));
    EXPECT_NO_THROW(from_bytes(bytes, {.verify_weights = false}));
  }
}

TEST_F(GraftDamage, ANewerFormatAsksForANewerGraft) {
  sample_[offsetof(Header, version)] = 2;
  EXPECT_THAT(loading(sample_), fails_with<UnsupportedError>(
                                    "version 2 of the .graft format, and this graft reads up to "
                                    "version 1; it needs a newer graft"));
}

TEST_F(GraftDamage, OneErrorNamesEveryUnknownOperatorAndHowToSupplyIt) {
  const Bytes bytes =
      replaced(replaced(sample_, "MatrixMul", "my.\x1b[31mX"), "test.Ev", "best.Ev");
  EXPECT_THAT(loading(bytes),
              fails_with<UnsupportedError>(cat("'best.EveryKind' (1 node), ", quote("my.\x1b[31mX"),
                                               " (1 node). Link the code")));
  EXPECT_THAT(loading(bytes), fails_with<UnsupportedError>("--plugin"));
}

template <int version>
class OtherVersion final : public OperatorOf<OtherVersion<version>> {
 public:
  static constexpr Signature signature{EveryKind::signature.name, "x", "", version};
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
};

TEST_F(GraftDamage, AnOperatorOfAnotherVersionIsRefused) {
  ComputingGraph graph;
  const auto saved_with = [&](std::shared_ptr<const Operator> op) {
    return to_bytes(Network::of(insert_node(std::move(op), {opr::scalar(graph, 1)}).outputs()));
  };
  EXPECT_THAT(loading(saved_with(std::make_shared<OtherVersion<3>>())),
              fails_with<UnsupportedError>("'test.EveryKind' in version 3 instead of 2"));
  EXPECT_THAT(loading(saved_with(std::make_shared<OtherVersion<1>>())),
              fails_with<UnsupportedError>("in version 1 instead of 2"));
}

struct ShiftParam {
  int64_t amount = 0;

  void fields(auto&& field) { field("amount", amount); }
};

// Version 1 counted in tens.
template <int version>
class Shift final : public OperatorOf<Shift<version>, ShiftParam> {
 public:
  static constexpr Signature signature{"test.Shift", "x", "", version};
  using OperatorOf<Shift, ShiftParam>::OperatorOf;

  static void upgrade(Attributes& attributes, int stored) {
    if (stored == 1) std::get<int64_t>(attributes[0].value) *= 10;
  }
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
};

TEST_F(GraftDamage, AnEarlierVersionIsUpgradedIfItsOperatorKnowsHow) {
  register_operator<Shift<2>>();
  const auto amount_after_loading = [](std::shared_ptr<const Operator> op) {
    ComputingGraph graph;
    const Network loaded = from_bytes(
        to_bytes(Network::of(insert_node(std::move(op), {opr::scalar(graph, 1)}).outputs())));
    return loaded.outputs[0].var.owner().try_cast_final<Shift<2>>()->param().amount;
  };
  EXPECT_EQ(amount_after_loading(std::make_shared<Shift<1>>(ShiftParam{7})), 70);
  EXPECT_EQ(amount_after_loading(std::make_shared<Shift<2>>(ShiftParam{7})), 7);
  EXPECT_THAT([&] { amount_after_loading(std::make_shared<Shift<3>>()); },
              fails_with<UnsupportedError>("in version 3 instead of 2"));
}

TEST_F(GraftDamage, AnUnknownValueOfAnEnumerationAsksForANewerGraft) {
  ComputingGraph graph;
  const Bytes bytes =
      to_bytes(Network::of({opr::Host2DeviceCopy::make(graph, {DType::Uint16, {}})}));
  EXPECT_THAT(loading(replaced(bytes, "uint16", "uint17")),
              fails_with<UnsupportedError>("may need a newer graft"));
}

TEST_F(GraftDamage, AnUnknownAttributeIsNamedWithItsNode) {
  EXPECT_THAT(loading(replaced(sample_, "transpose_b", "transpose_c")),
              fails_with<UnsupportedError>("MatrixMul 'product': there is no attribute "
                                           "'transpose_c'"));
}

TEST_F(GraftDamage, ChangedGraphsWithRightChecksumsRunOrGiveAnError) {
  const int64_t first = sizeof(Header);
  const int64_t last = first + header_of(sample_).graph_bytes - 1;
  Random random(2);
  int nr_run = 0;
  int nr_refused = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    Bytes bytes = sample_;
    for (int64_t changes = random.integer(1, 3); changes > 0; --changes) {
      uint8_t& byte = bytes[random.integer(first, last)];
      byte = random.integer(0, 1) == 0 ? random.bits() : byte + random.integer(-4, 4);
    }
    try {
      run_on(from_bytes(resealed(bytes)), HostTensorND::zeros({1, 2}));
      ++nr_run;
    } catch (const Error& error) {
      ASSERT_TRUE(std::ranges::none_of(std::string_view(error.what()), [](uint8_t c) {
        return c < ' ';
      })) << printable(error.what());
      ++nr_refused;
    }
  }
  EXPECT_GT(nr_run, 100);
  EXPECT_GT(nr_refused, 100);
}

}  // namespace
}  // namespace graft::serialization
