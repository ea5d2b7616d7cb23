#pragma once

#include <string>

#include "core/fail.hpp"

namespace weft::detail {

/// An error inside a layer. Each container that it passes through adds the child's name to its path:
/// "encoder.2 (Dense 128 -> 10): the input has shape ...".
class LayerError : public Error {
 public:
  LayerError(const std::string& path, const std::string& layer, const std::string& cause)
      : Error(fmt::format("{}: {}", label(path, layer), cause)),
        parts_(std::make_shared<Parts>(Parts{path, layer, cause})) {}

  LayerError inside(const std::string& name) const {
    return {parts_->path.empty() ? name : name + '.' + parts_->path, parts_->layer, parts_->cause};
  }

 private:
  struct Parts {
    std::string path;
    std::string layer;
    std::string cause;
  };

  static std::string label(const std::string& path, const std::string& layer) {
    return path.empty() || layer.empty() ? path + layer : fmt::format("{} ({})", path, layer);
  }

  std::shared_ptr<const Parts> parts_;  // shared, so that copying the exception cannot throw
};

}  // namespace weft::detail
