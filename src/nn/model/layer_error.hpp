#pragma once

#include <string>
#include <typeinfo>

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
    if (name.empty()) return *this;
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

/// Runs `action`, and puts a layer's description before Weft's errors. Exceptions of other types pass unchanged.
auto as_layer(const std::string& description, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    throw LayerError("", description, error.what());
  }
}

/// Runs a child's `action`, and adds its name to the path of its errors.
auto within(const std::string& name, const auto& action) {
  try {
    return action();
  } catch (const LayerError& error) {
    throw error.inside(name);
  }
}

}  // namespace weft::detail
