#include "weft/tree/destructure.hpp"

#include <fmt/format.h>

#include "core/fail.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::detail {

struct FlatLayout::Content {
  std::vector<NamedLeaves::Place> places;
  std::vector<int> segment_of;  // per leaf; negative if it is no parameter
  std::vector<Segment> segments;
  std::int64_t size = 0;

  bool operator==(const Content&) const = default;
};

FlatLayout::FlatLayout(const NamedLeaves& tree) {
  Content content{tree.places, std::vector(tree.leaves.size(), -1), {}};
  for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
    if (!tree.is_parameter(leaf)) continue;
    const Tensor& parameter = tree.leaves[leaf];
    content.segment_of[leaf] = static_cast<int>(content.segments.size());
    content.segments.push_back(
        {tree.paths[leaf], content.size, parameter.size(), parameter.shape(), parameter.dtype()});
    content.size += parameter.size();
  }
  content_ = std::make_shared<Content>(std::move(content));
}

std::int64_t FlatLayout::size() const { return content_->size; }

const std::vector<Segment>& FlatLayout::segments() const { return content_->segments; }

const Segment& FlatLayout::segment(std::string_view path) const {
  for (const auto& place : content_->places) {
    const int position = content_->segment_of[place.leaf];
    if (place.path == path && position >= 0) return segments()[position];
  }
  fail("Restructure: no parameter has the path \"{}\". Print the Restructure to see those that there are.", path);
}

std::string FlatLayout::to_string(const std::type_info& type) const {
  std::vector<std::vector<std::string_view>> paths(segments().size());
  for (const auto& [path, leaf] : content_->places) {
    if (content_->segment_of[leaf] >= 0 && !path.empty()) paths[content_->segment_of[leaf]].push_back(path);
  }
  std::string text = fmt::format("Restructure({}, {})", type_name(type), size());
  for (std::size_t position = 0; position < paths.size(); ++position) {
    const Segment& part = segments()[position];
    text += fmt::format("\n  [{}, {}) {} {}", part.offset, part.offset + part.size, Spec{part.shape, part.dtype},
                        fmt::join(paths[position], " = "));
  }
  return text;
}

std::pair<Tensor, Leaves> FlatLayout::join(const Leaves& leaves) const {
  Leaves parts;
  Leaves others;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    const int position = content_->segment_of[leaf];
    position < 0 ? others.push_back(leaves[leaf]) : parts.push_back(reshape(leaves[leaf], {segments()[position].size}));
  }
  return {parts.empty() ? zeros({0}, promoted_dtype(parts)) : concat(parts), std::move(others)};
}

Leaves FlatLayout::split(const Tensor& flat, const Leaves& others) const {
  if (flat.rank() != 1) {
    fail("Restructure: the model needs a vector of length {}, but got the shape {}. For a batch of them, use vmap.",
         size(), flat.shape());
  }
  if (flat.size() != size()) {
    fail("Restructure: the model needs a vector of length {}, but got one of length {}.", size(), flat.size());
  }
  Leaves leaves;
  auto other = others.begin();
  for (const int position : content_->segment_of) {
    if (position < 0) {
      leaves.push_back(*other++);
      continue;
    }
    const Segment& part = segments()[position];
    const Tensor values = reshape(slice(flat, 0, part.offset, part.offset + part.size), part.shape);
    leaves.push_back((is_complex(part.dtype) ? values : real(values)).to(part.dtype));
  }
  return leaves;
}

bool FlatLayout::operator==(const FlatLayout& other) const {
  return content_ == other.content_ || *content_ == *other.content_;
}

}  // namespace weft::detail
