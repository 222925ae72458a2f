#include "graft/test/fuzz/mutator.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <optional>

#include "graft/dnn/error.h"
#include "graft/graph/hash.h"

namespace graft::fuzz {
namespace {

using Kind = Tree::Kind;

struct Site {
  Tree* tree;
  Tree* parent;
  uint64_t role;
  // The role under the two nearest labels, such as a value of Conv's "strides".
  uint64_t place;
};

void list_sites(Tree& parent, uint64_t outer, uint64_t inner, std::vector<Site>& sites) {
  const auto label = std::ranges::find_if(parent.children, &Tree::is_label);
  if (label != parent.children.end()) outer = std::exchange(inner, hash_of_text(label->text));
  for (Tree& child : parent.children) {
    const uint64_t role = hash_of_text(child.role);
    sites.push_back({&child, &parent, role, hash_combine(hash_combine(role, outer), inner)});
    list_sites(child, outer, inner, sites);
  }
}

std::vector<Site> sites_of(Tree& root) {
  std::vector<Site> sites;
  list_sites(root, 0, 0, sites);
  return sites;
}

template <class List>
auto& any_of(List& list, Random& random) {
  return *std::next(std::begin(list), random.integer(0, std::ssize(list) - 1));
}

bool one_in(int64_t count, Random& random) { return random.integer(1, count) == 1; }

// Around the widths of vectors and tiles.
int64_t plausible_size(Random& random) {
  constexpr int64_t sizes[] = {7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 96, 129, 257};
  return one_in(2, random) ? random.integer(0, 6) : any_of(sizes, random);
}

int64_t changed_integer(int64_t value, Random& random) {
  switch (random.integer(0, 5)) {
    case 0:
      return static_cast<int64_t>(static_cast<uint64_t>(value) + random.integer(-2, 2));
    case 1:
      return random.integer(-4, 4);
    case 2:
    case 3:
      return plausible_size(random);
    default:
      constexpr int powers[] = {8, 12, 16, 20, 24, 30, 31, 31, 32, 40, 47, 48, 61, 62, 63, 63};
      const uint64_t edge = (uint64_t{1} << any_of(powers, random)) + random.integer(-1, 1);
      return static_cast<int64_t>(one_in(4, random) ? -edge : edge);
  }
}

double changed_real(double value, Random& random) {
  constexpr double edges[] = {0,   1,      0.5,    2,      3.7,     1e-3,    1e-20,    1e-42,
                              1e4, 0x1p31, 0x1p40, 0x1p63, FLT_MAX, DBL_MAX, INFINITY, NAN};
  if (one_in(4, random)) return value * random.uniform(0, 3);
  return any_of(edges, random) * (one_in(3, random) ? -1 : 1);
}

}  // namespace

// One change to a tree.
class Mutator::Edit {
 public:
  Edit(const Mutator& mutator, Tree& root, Random& random)
      : mutator_(mutator), random_(random), sites_(sites_of(root)) {}

  void apply() {
    const int64_t roll = random_.integer(0, 99);
    if (roll < 42) return change_number();
    if (roll < 56) return change_equal_sizes();
    if (roll < 64) return change_code();
    if (roll < 78) return change_text();
    change_structure();
  }

 private:
  // Each place has the same chance, however many sites it has.
  template <class Predicate>
  const Site* pick(const Predicate& fits) {
    std::map<uint64_t, std::vector<const Site*>> by_place;
    for (const Site& site : sites_) {
      if (fits(site)) by_place[site.place].push_back(&site);
    }
    return by_place.empty() ? nullptr : any_of(any_of(by_place, random_).second, random_);
  }

  const Site* pick_kind(Kind kind, std::optional<Kind> other = {}) {
    return pick(
        [&](const Site& site) { return site.tree->kind == kind || site.tree->kind == other; });
  }

  // What might stand at `site`: from this file, or from a seed.
  Tree replacement(const Site& site) {
    const auto known = mutator_.vocabulary_.find(one_in(3, random_) ? site.role : site.place);
    if (known != mutator_.vocabulary_.end() && !one_in(4, random_)) {
      return *any_of(known->second, random_);
    }
    return *pick([&](const Site& other) { return other.role == site.role; })->tree;
  }

  // Changing all that are equal keeps types and names consistent.
  void replace_leaf(const Site& site, const Tree& value) {
    const Tree old = std::exchange(*site.tree, value);
    if (!value.children.empty() || !one_in(3, random_)) return;
    for (const Site& other : sites_) {
      if (other.place == site.place && *other.tree == old) *other.tree = value;
    }
  }

  void change_number() {
    const Site* site = pick_kind(Kind::Integer, Kind::Real);
    if (site == nullptr) return;
    Tree value = *site->tree;
    if (value.kind == Kind::Real) value.real = changed_real(value.real, random_);
    if (value.kind == Kind::Integer) value.integer = changed_integer(value.integer, random_);
    replace_leaf(*site, value);
  }

  // Shapes then still agree, so the change reaches the kernels.
  void change_equal_sizes() {
    const Site* site =
        pick([](const Site& s) { return s.tree->kind == Kind::Integer && s.tree->integer > 1; });
    if (site == nullptr) return;
    const int64_t old = site->tree->integer;
    const int64_t size =
        one_in(8, random_) ? changed_integer(old, random_) : plausible_size(random_);
    for (const Site& other : sites_) {
      if (other.tree->kind == Kind::Integer && other.tree->integer == old)
        other.tree->integer = size;
    }
  }

  void change_code() {
    const Site* site = pick_kind(Kind::Code);
    if (site == nullptr) return;
    Tree value = *site->tree;
    const int64_t roll = random_.integer(0, 9);
    value.integer = roll < 4   ? random_.integer(0, 1)
                    : roll < 9 ? random_.integer(0, 24)
                               : changed_integer(value.integer, random_);
    replace_leaf(*site, one_in(2, random_) ? replacement(*site) : value);
  }

  void change_text() {
    const Site* site = pick_kind(Kind::Text);
    if (site == nullptr) return;
    if (one_in(6, random_)) return mutator_.scramble_(site->tree->text, random_);
    replace_leaf(*site, replacement(*site));
  }

  void change_structure() {
    const Site* site = pick([](const Site& /*site*/) { return true; });
    if (site == nullptr) return;
    std::vector<Tree>& siblings = site->parent->children;
    const auto position = siblings.begin() + (site->tree - siblings.data());
    switch (random_.integer(0, 6)) {
      case 0:
      case 1:
        siblings.erase(position);
        return;
      case 2:
        siblings.insert(position, one_in(8, random_) ? random_.integer(2, 14) : 1, Tree(*position));
        return;
      case 3:
        return std::swap(*position, any_of(siblings, random_));
      case 4:
        siblings.insert(position, replacement(*site));
        return;
      default:
        *position = replacement(*site);
    }
  }

  const Mutator& mutator_;
  Random& random_;
  std::vector<Site> sites_;
};

void Mutator::change_a_byte(std::string& bytes, Random& random) {
  if (bytes.empty() || one_in(8, random)) {
    bytes.resize(random.integer(0, std::ssize(bytes) + 2));
    return;
  }
  char& byte = any_of(bytes, random);
  byte =
      static_cast<char>(one_in(2, random) ? random.integer(0, 255) : byte + random.integer(-4, 4));
}

Mutator::Mutator(const Syntax& syntax, const std::vector<std::string>& seeds, Scrambler scramble)
    : syntax_(syntax), scramble_(std::move(scramble)) {
  for (const std::string& seed : seeds) {
    for (const Site& site : sites_of(seeds_.emplace_back(syntax.decode(seed)))) {
      for (const uint64_t key : {site.role, site.place}) {
        // A rare name should come up as often as a common one.
        std::vector<const Tree*>& known = vocabulary_[key];
        const auto is_same = [&](const Tree* other) { return other->text == site.tree->text; };
        if (site.tree->kind != Kind::Text || std::ranges::none_of(known, is_same)) {
          known.push_back(site.tree);
        }
      }
    }
  }
}

std::string Mutator::mutated(const std::string& file, Random& random) const {
  try {
    if (!one_in(12, random)) {
      Tree tree = syntax_.decode(file);
      do {
        Edit(*this, tree, random).apply();
      } while (one_in(3, random));
      return syntax_.encode(tree);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has no tree, only bytes.
  }
  std::string bytes = file;
  scramble_(bytes, random);
  if (syntax_.reseal != nullptr) syntax_.reseal(bytes);
  return bytes;
}

}  // namespace graft::fuzz
