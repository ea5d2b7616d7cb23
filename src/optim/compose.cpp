#include "weft/optim/compose.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "weft/ops/creation.hpp"

namespace weft {

namespace detail {

using LeafList = std::vector<std::size_t>;

struct Composition {
  struct Wide {
    optim::Rule rule;
    DType dtype;
  };
  using InTurn = std::vector<optim::Rule>;
  using ByPath = std::vector<optim::PerPath::Entry>;

  static const Composition& of(const optim::Rule& rule) { return *rule.composition_; }

  std::variant<std::shared_ptr<const AnyRule>, InTurn, ByPath, Wide> parts;
};

namespace {

/// Per leaf: its rank, when the leaves are sorted by the least of their paths.
LeafList ranks_by_path(const NamedLeaves& model) {
  std::vector<std::string> least = model.paths;
  for (const auto& [path, leaf] : model.places) least[leaf] = std::min(least[leaf], path);
  LeafList sorted(least.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, [&](std::size_t leaf) -> const std::string& { return least[leaf]; });
  LeafList ranks(least.size());
  for (std::size_t rank = 0; rank < sorted.size(); ++rank) ranks[sorted[rank]] = rank;
  return ranks;
}

class Arranger {
 public:
  explicit Arranger(Arrangement::Content& content) : content_(content), rows_(ranks_by_path(content.model)) {}

  void add(const optim::Rule& rule, const LeafList& leaves) {
    std::visit([&](const auto& parts) { add_parts(parts, leaves); }, Composition::of(rule).parts);
  }

 private:
  void add_parts(const std::shared_ptr<const AnyRule>& rule, const LeafList& leaves) {
    content_.stages.push_back({rule, leaves, rows_});
  }

  void add_parts(const Composition::InTurn& rules, const LeafList& leaves) {
    const bool outer = std::exchange(is_in_chain_, true);
    for (const optim::Rule& rule : rules) add(rule, leaves);
    is_in_chain_ = outer;
  }

  void add_parts(const Composition::ByPath& entries, LeafList left) {
    for (std::size_t position = 0; position < entries.size(); ++position) {
      const auto& [filter, rule] = entries[position];
      const Flags chosen = choose_leaves("PerPath", filter, content_.model);
      LeafList own;
      std::ranges::copy_if(left, std::back_inserter(own), [&](std::size_t leaf) { return chosen[leaf]; });
      std::erase_if(left, [&](std::size_t leaf) { return chosen[leaf]; });
      const bool takes_the_rest = filter.paths() == std::vector<std::string>{""};
      if (own.empty() && !takes_the_rest) {
        fail("PerPath: entry {} is left without a parameter. The first entry that chooses one gets it.", position);
      }
      add(rule, own);
    }
    if (!left.empty()) {
      fail("PerPath: no entry chooses \"{}\". End with one for the path \"\", which takes the rest.",
           content_.model.paths[left[0]]);
    }
  }

  void add_parts(const Composition::Wide& wide, const LeafList& leaves) {
    if (is_in_chain_) fail("MixedPrecision: it must go around the Chain, so that every rule sees the wide copy.");
    if (wide.dtype != DType::f32 && wide.dtype != DType::f64) {
      fail("MixedPrecision: the dtype is {}, but must be float32 or float64.", wide.dtype);
    }
    for (const std::size_t leaf : leaves) {
      Slot& slot = content_.slots[leaf];
      slot.working = result_type(slot.working, wide.dtype);
      if (slot.working != real_dtype(slot.dtype)) slot.master = 0;
    }
    add(wide.rule, leaves);
  }

  Arrangement::Content& content_;
  LeafList rows_;
  bool is_in_chain_ = false;
};

}  // namespace

Arrangement::Content arrange(const optim::Rule& rule, const NamedLeaves& model) {
  Arrangement::Content content{model};
  LeafList parameters;
  for (std::size_t leaf = 0; leaf < model.leaves.size(); ++leaf) {
    const Tensor& x = model.leaves[leaf];
    Slot& slot = content.slots.emplace_back();
    if (x.defined()) content.model.leaves[leaf] = placeholder(x.shape(), x.dtype());
    if (!model.is_parameter(leaf)) continue;
    // In float16, Adam's epsilon would be 0, and a gradient of 0 would give NaN.
    const DType working = is_half(x.dtype()) ? DType::f32 : real_dtype(x.dtype());
    slot = {.shape = x.shape(), .dtype = x.dtype(), .is_parameter = true, .working = working};
    parameters.push_back(leaf);
  }
  Arranger(content).add(rule, parameters);
  return content;
}

}  // namespace detail

namespace optim {

using detail::Composition;

Rule::Rule(Composition composition) : composition_(std::make_shared<Composition>(std::move(composition))) {}

Rule::Rule(std::shared_ptr<const detail::AnyRule> rule) : Rule(Composition{std::move(rule)}) {}

Chain::Chain(std::vector<Rule> rules) : Rule(Composition{std::move(rules)}) {}

PerPath::PerPath(std::vector<Entry> entries) : Rule(Composition{std::move(entries)}) {}

MixedPrecision::MixedPrecision(const Rule& rule, DType dtype) : Rule(Composition{Composition::Wide{rule, dtype}}) {}

}  // namespace optim

}  // namespace weft
