#include "tensor/compound.hpp"

#include "backend/eager.hpp"
#include "tensor/placement.hpp"
#include "tensor/recorded_view.hpp"

namespace weft::detail {

std::vector<Tensor> apply_compound(Op op, std::shared_ptr<const Definition> definition,
                                   std::span<const Tensor> operands) {
  if (definition->results.empty()) return {};
  if (const auto copied = with_views_copied(operands)) return apply_compound(op, std::move(definition), *copied);
  if (const auto moved = with_constants_moved(operands)) return apply_compound(op, std::move(definition), *moved);
  // Only the ops that compute need one device.
  if (op != Op::custom) common_device(definition->name, operands);
  const Device device = definition->results[0].device;
  std::vector<const Array*> values;
  bool has_data = true;
  for (const Tensor& operand : operands) {
    const Node& node = usable_node(definition->name, operand);
    values.push_back(&node.value);
    has_data = has_data && node.has_data();
  }

  const Attributes attributes(std::move(definition));
  auto node = std::make_shared<Node>(has_data ? Array::filled({}, 0.0F) : Array());
  node->value.spec.device = device;
  if (has_data) {
    note_views_read(operands);
    node->results = std::make_unique<std::vector<Array>>(compute_compound(op, values, attributes));
  } else {
    node->results = std::make_unique<std::vector<Array>>();
    for (const Spec& spec : attributes.definition().results) node->results->push_back({spec, {}, nullptr});
  }
  return results_of(record(std::move(node), op, operands, attributes));
}

std::vector<Tensor> apply_host(HostDefinition definition, std::span<const Tensor> operands) {
  if (const auto moved = with_constants_moved(operands)) return apply_host(std::move(definition), *moved);
  const Device device = common_device(definition.name, operands);
  for (Spec& spec : definition.results) {
    check_shape(definition.name, spec.shape);
    spec.device = device;
  }
  return apply_compound(Op::host, std::make_shared<HostDefinition>(std::move(definition)), operands);
}

std::vector<Tensor> results_of(const Tensor& compound) {
  std::vector<Tensor> results;
  for (const Array& value : *node_of(compound).results) {
    const Ordinal which{std::ssize(results)};
    results.push_back(record(std::make_shared<Node>(value), Op::result, std::span(&compound, 1), which));
  }
  return results;
}

}  // namespace weft::detail
