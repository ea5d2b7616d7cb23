#pragma once

// ONNX's TensorProto. Nothing is allocated before its data is known to be there.

#include <filesystem>
#include <protozero/pbf_reader.hpp>

#include "onnx/format/graph.hpp"
#include "platform/file.hpp"

namespace weft::detail::onnx {

using Message = protozero::pbf_reader;

// These read the field that a Message is at, and check its wire type, which protozero only asserts.
std::string_view bytes_field(Message& message);
std::int64_t integer_field(Message& message);
inline Message message_field(Message& message) {
  const std::string_view bytes = bytes_field(message);
  return {bytes.data(), bytes.size()};
}
// A repeated field may be packed or not.
void add_integers(Message& message, Integers& values);
void add_floats(Message& message, std::vector<float>& values);
void add_note(Message& message, Notes& notes);

class TensorReader {
 public:
  explicit TensorReader(std::filesystem::path model) : model_(std::move(model)) {}

  Initializer read(Message message);

 private:
  Tensor read_external(const std::string& what, const Spec& spec, const Notes& where);
  std::filesystem::path checked_path(const std::string& location) const;

  std::filesystem::path model_;
  /// Only one is kept open, since a model may have a file for each tensor.
  std::filesystem::path open_path_;
  std::optional<InputFile> open_file_;
  std::map<std::filesystem::path, std::int64_t> bytes_read_;
  /// By file, offset and Spec, since tied weights may share their bytes.
  std::map<std::string, Tensor> known_;
};

}  // namespace weft::detail::onnx
