// Einsum, as sums, transposes and one matrix product for each further operand.
#include "graft/serialization/importing/einsum.h"

#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"

namespace graft::serialization {
namespace {

// One character for each axis: a letter, or for those of an ellipsis one of `unnamed`.
using Labels = std::string;
constexpr std::string_view unnamed = "0123456789:;";
static_assert(unnamed.size() == max_rank);

struct Term {
  SymbolVar var;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// Those of `labels` that are, or are not, among `others`.
Labels select(Labels labels, const Labels& others, bool among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

// `ellipsis_rank` maps the number of letters to the number of axes that an ellipsis stands for.
Labels parse_labels(std::string text, const std::function<int(int)>& ellipsis_rank) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  GRAFT_CHECK(std::ranges::all_of(text, is_letter),
              "expected letters and at most one ellipsis in a term, got ", quote(text));
  if (dots == std::string::npos) return text;
  const int count = std::clamp(ellipsis_rank(static_cast<int>(text.size())), 0, max_rank);
  return text.insert(dots, unnamed.substr(max_rank - count));
}

SymbolVar arranged(const Term& term, const Labels& labels) {
  if (labels == term.labels) return term.var;
  std::vector<int64_t> order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(term.labels.find(label)));
  return opr::Transpose::make(term.var, order);
}

// Replaces two axes by their diagonal: every (n + 1)th element of the two, flattened.
Term diagonal(const Term& term, int64_t first, int64_t second) {
  const Shape& shape = term.var.type().shape;
  GRAFT_CHECK(!differ(shape[first], shape[second]), "expected equal sizes on axes ", first, " and ",
              second, ", got ", shape);
  std::vector<int64_t> order = axis_range(0, shape.rank());
  std::erase_if(order, [&](int64_t axis) { return axis == first || axis == second; });
  order.insert(order.begin(), {first, second});
  Labels labels;
  for (size_t i = 1; i < order.size(); ++i) labels += term.labels[order[i]];
  const SymbolVar moved = opr::Transpose::make(term.var, order);
  const SymbolVar size = size_of_axis(moved, 0);
  const SymbolVar zero = opr::integers(moved.graph(), {0});
  const SymbolVar flat = reshape_to(moved, {size * size, sizes_of(moved, 2)});
  return {opr::Slice::make(flat, zero, size * size, zero, size + 1), labels};
}

// The term with each label once, and summed over those that are not `needed`.
Term simplified(Term term, const Labels& needed) {
  for (size_t i = 0; i < term.labels.size(); ++i) {
    if (const size_t first = term.labels.find(term.labels[i]); first < i) {
      return simplified(diagonal(term, static_cast<int64_t>(first), static_cast<int64_t>(i)),
                        needed);
    }
  }
  std::vector<int64_t> axes;
  for (const char label : select(term.labels, needed, false))
    axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  if (axes.empty()) return term;
  return {opr::reduce_sum(term.var, axes), select(term.labels, needed, true)};
}

SymbolVar sizes_by_label(const Term& term, const Labels& labels) {
  std::vector<SizePart> sizes;
  for (const char label : labels)
    sizes.emplace_back(size_of_axis(term.var, static_cast<int64_t>(term.labels.find(label))));
  return size_list(term.var.graph(), sizes);
}

SymbolVar as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                      const Labels& columns) {
  const SymbolVar moved = arranged(term, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return moved;
  const auto count = [&](const Labels& labels) {
    return opr::reduce_prod(sizes_by_label(term, labels), {0}, true);
  };
  return reshape_to(moved, {sizes_by_label(term, batch), count(rows), count(columns)});
}

Term contracted(const Term& left, const Term& right, const Labels& needed) {
  const Term a = simplified(left, needed + right.labels);
  const Term b = simplified(right, needed + a.labels);
  const Labels shared = select(a.labels, b.labels, true);
  const Labels batch = select(shared, needed, true);
  const Labels inner = select(shared, needed, false);
  const Labels rows = select(a.labels, shared, false);
  const Labels columns = select(b.labels, shared, false);
  const SymbolVar product = opr::MatrixMul::make(as_matrices(a, batch, rows, inner),
                                                 as_matrices(b, batch, inner, columns));
  return {reshape_to(product, {sizes_of(product, 0, -2), sizes_by_label(a, rows),
                               sizes_by_label(b, columns)}),
          batch + rows + columns};
}

std::vector<Term> parse_terms(const SymbolVarArray& operands, const std::string& text) {
  GRAFT_CHECK(std::ranges::count(text, ',') + 1 == std::ssize(operands), "expected ",
              operands.size(), " terms, got ", quote(text));
  std::vector<Term> terms;
  for (size_t start = 0; const SymbolVar operand : operands) {
    const std::string part = text.substr(start, text.find(',', start) - start);
    const int rank = operand.type().shape.rank();
    terms.push_back({operand, parse_labels(part, [&](int letters) { return rank - letters; })});
    GRAFT_CHECK(std::ssize(terms.back().labels) == rank, "expected a term for ", operand.type(),
                ", got ", quote(part));
    start += part.size() + 1;
  }
  return terms;
}

// Without a term of its own, the result has the ellipsis and then the letters that occur once.
Labels result_labels(const std::optional<std::string>& text, Labels all) {
  const Labels ellipsis = select(Labels(unnamed), all, true);
  if (!text) {
    Labels labels = ellipsis;
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) labels += letter;
    }
    return labels;
  }
  const Labels labels = parse_labels(*text, [&](int) { return static_cast<int>(ellipsis.size()); });
  for (const char label : labels) {
    GRAFT_CHECK(std::erase(all, label) > 0,
                "expected a result of distinct letters from the operands, got ", quote(*text));
  }
  return labels;
}

}  // namespace

SymbolVar einsum(std::string equation, const SymbolVarArray& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = parse_terms(operands, equation.substr(0, arrow));
  Labels later;
  for (const Term& term : terms) later += term.labels;
  const Labels wanted = result_labels(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), later);
  Term result;
  for (const Term& term : terms) {
    later.erase(0, term.labels.size());
    result =
        result.var ? contracted(result, term, wanted + later) : simplified(term, wanted + later);
  }
  return arranged(result, wanted);
}

}  // namespace graft::serialization
