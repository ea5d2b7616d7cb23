#pragma once

#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/onnx.hpp"

namespace weft::test {

class OnnxFiles : public file_tests::FolderTest {
 protected:
  static std::string fixture(const std::string& name) { return "tests/fixtures/onnx/" + name; }

  /// What models.py wrote.
  static const Tree& from_pytorch() {
    static const Tree kAll = io::load(fixture("models.safetensors"));
    return kAll;
  }

  /// Writes a file that a fixture holds as bytes, and returns its path.
  std::string unpacked(const Tensor& bytes, const std::string& name = "model.onnx") const {
    const std::vector<std::uint8_t> content = bytes.to_vector<std::uint8_t>();
    return write(name, {content.begin(), content.end()});
  }
};

}  // namespace weft::test
