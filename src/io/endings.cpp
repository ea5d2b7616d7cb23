#include "io/endings.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace weft::detail {

namespace {

// clang-format off
constexpr auto kKnownEndings = std::to_array<std::string_view>({
    // Models
    ".safetensors", ".pt", ".pth", ".pt2", ".pte", ".ptl", "pytorch_model.bin", ".onnx", ".ort", ".keras", ".pb",
    ".pbtxt", ".tflite", ".gguf", ".ggml", ".mlmodel", ".engine", ".caffemodel",
    // Arrays and objects
    ".npy", ".npz", ".pkl", ".pickle", ".joblib", ".dill", ".h5", ".hdf", ".hdf5", ".nc", ".mat", ".jld", ".jld2",
    ".bson", ".msgpack", ".parquet", ".arrow", ".feather", ".zarr", ".fits", ".rds", ".rdata", ".vtk", ".sqlite",
    // Text and tables
    ".csv", ".tsv", ".txt", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".xml", ".html", ".xls", ".xlsx",
    // Archives
    ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".lz4", ".7z",
    // Pictures and sound
    ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".svg", ".pdf", ".wav"});
// clang-format on

}  // namespace

bool has_ending(std::string_view path, std::string_view ending) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return path.size() >= ending.size() &&
         std::ranges::equal(path.substr(path.size() - ending.size()), ending, {}, lower);
}

void refuse_other_endings(std::string_view path, std::initializer_list<std::string_view> allowed,
                          std::string_view remedy) {
  for (const std::string_view ending : kKnownEndings) {
    if (has_ending(path, ending) && std::ranges::count(allowed, ending) == 0) {
      fail("its name promises a {} file, which this does not write; {}", ending, remedy);
    }
  }
}

}  // namespace weft::detail
