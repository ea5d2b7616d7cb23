#include "dataset.hpp"

#include <filesystem>
#include <weft/ops/elementwise.hpp>
#include <weft/ops/manipulation.hpp>
#include <weft/ops/reduction.hpp>

#include "idx.hpp"

using namespace weft;

namespace {

constexpr int kSide = 28;
constexpr int kClasses = 10;
// Over all pixels of Fashion-MNIST's training images. Whoever uses the saved weights must standardise with these.
constexpr double kPixelMean = 72.94;
constexpr double kPixelDeviation = 90.02;

std::string find_file(const std::string& path) {
  for (const std::string& candidate : {path, path + ".gz"}) {
    if (std::error_code error; std::filesystem::exists(candidate, error)) return candidate;
  }
  throw Error("cannot find '" + path + "', with or without .gz. Install Debian's dataset-fashion-mnist, or name " +
              "the folder that holds the idx files with --data.");
}

Examples load_examples(const std::string& prefix) {
  const std::string images_path = find_file(prefix + "-images-idx3-ubyte");
  const std::string labels_path = find_file(prefix + "-labels-idx1-ubyte");
  const Tensor images = read_idx(images_path);
  const Tensor labels = read_idx(labels_path);

  const std::int64_t count = labels.size();
  if (count == 0 || labels.rank() != 1 || images.shape() != Shape{count, kSide, kSide}) {
    throw Error("'" + images_path + "' has shape " + to_string(images.shape()) + " and '" + labels_path +
                "' has shape " + to_string(labels.shape()) + ", but they must be [n, 28, 28] and [n], with n > 0.");
  }
  if (const int highest = max(labels).item<int>(); highest >= kClasses) {
    throw Error("'" + labels_path + "' has the label " + std::to_string(highest) + ", but labels go from 0 to 9.");
  }
  return {.images = (reshape(images, {count, -1}).to(DType::f32) - kPixelMean) / kPixelDeviation,
          .labels = labels.to(DType::i64)};
}

}  // namespace

Dataset load_dataset(const std::string& folder) {
  return {.train = load_examples(folder + "/train"), .test = load_examples(folder + "/t10k")};
}
