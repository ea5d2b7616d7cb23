#pragma once

#include <string>
#include <weft/tensor/tensor.hpp>

/// The uint8 array in an idx file, the format of MNIST, gzipped or plain.
weft::Tensor read_idx(const std::string& path);
