// A libFuzzer target for each parser, chosen by the macro WEFT_FUZZ_TARGET. Any end but a weft::Error is a finding.

#include <filesystem>
#include <fstream>

#include "train/checkpoint_run.hpp"
#include "weft/onnx.hpp"

namespace weft::fuzz {

std::string write(std::string_view name, std::string_view content) {
  static const std::filesystem::path kFolder = [] {
    std::string pattern = std::filesystem::temp_directory_path() / "weft-fuzz-XXXXXX";
    return std::string(::mkdtemp(pattern.data()));
  }();
  std::ofstream(kFolder / name, std::ios::binary) << content;
  return kFolder / name;
}

void read_all(const std::string& path) {
  for (const auto& [name, leaf] : io::load(path).leaves()) to_string(leaf);
}

void npy(std::string_view input) {
  read_all(write("x", "\x93NUMPY" + std::string(input.substr(std::min<std::size_t>(input.size(), 6)))));
}

void npz(std::string_view input) {
  read_all(write("x", "PK" + std::string(input.substr(std::min<std::size_t>(input.size(), 2)))));
}

void safetensors(std::string_view input) { read_all(write("x", input)); }

void index(std::string_view input) {
  [[maybe_unused]] static const bool kHasShards = [] {
    for (const auto& entry : std::filesystem::directory_iterator("tests/fixtures/io/sharded")) {
      std::filesystem::copy_file(entry, write(entry.path().filename().string(), ""),
                                 std::filesystem::copy_options::overwrite_existing);
    }
    return true;
  }();
  read_all(write("x", input));
}

void onnx(std::string_view input) { weft::onnx::load(write("x", input)).operations(); }

/// A call on placeholders meets every operator's checks, and computes only what depends on no input.
void onnx_call(std::string_view input) {
  const weft::onnx::Model model = weft::onnx::load(write("x", input));
  std::vector<Tensor> inputs;
  for (const weft::onnx::Port& port : model.inputs()) {
    Shape shape;
    for (const weft::onnx::Size& size : port.shape.value_or(std::vector<weft::onnx::Size>()))
      shape.push_back(std::min<std::int64_t>(size.length.value_or(2), 100));
    inputs.push_back(placeholder(shape, port.dtype));
  }
  model(model.params(), inputs);
}

void checkpoint(std::string_view input) {
  static Trainer& trainer = *new Trainer(test::CheckpointRun::start());
  trainer.restore(write("x", input));
}

}  // namespace weft::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    weft::fuzz::WEFT_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  } catch (const weft::Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
