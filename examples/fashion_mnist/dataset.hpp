#pragma once

#include <string>
#include <weft/tree/traits.hpp>

struct Examples {
  weft::Tensor images;  // float32 [n, 784], standardised
  weft::Tensor labels;  // int64 [n]
  WEFT_FIELDS(images, labels)
};

struct Dataset {
  Examples train;
  Examples test;
  WEFT_FIELDS(train, test)
};

/// Reads the four idx files of Fashion-MNIST, or of MNIST, from a folder.
Dataset load_dataset(const std::string& folder);
