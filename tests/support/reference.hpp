#pragma once

#include "weft/io/files.hpp"

namespace weft::test {

/// PyTorch's results, as tests/fixtures/reference.py lays them out.
inline const Tree& reference() {
  static const Tree tree = io::load("tests/fixtures/reference.safetensors");
  return tree;
}

}  // namespace weft::test
