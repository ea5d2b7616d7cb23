// The numbers that the calls begin with are the fields of onnx.proto.

#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "core/fail.hpp"
#include "io/endings.hpp"
#include "onnx/format/graph.hpp"
#include "platform/atomic_file.hpp"
#include "tensor/node.hpp"

namespace weft::detail::onnx {

namespace {

using Out = protozero::pbf_writer;

/// A message may have 2^31 - 1 bytes, and this leaves room for the graph.
constexpr std::int64_t kMostInlineBytes = 2'000'000'000;
/// Smaller tensors stay in the model, where shape inference can read them.
constexpr std::int64_t kLeastExternalBytes = 1024;

void write_notes(Out& out, int field, const Notes& notes) {
  for (const auto& [key, value] : notes) {
    Out entry(out, field);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
}

void write_texts(Out& out, const Texts& texts) {
  for (const auto& [field, text] : texts) out.add_string(field, text);
}

void write_opsets(Out& out, int field, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    Out opset(out, field);
    opset.add_string(1, domain);
    opset.add_int64(2, version);
  }
}

void write_value_info(Out out, const ValueInfo& info) {
  out.add_string(1, info.port.name);
  write_notes(out, 4, info.notes);
  write_texts(out, info.texts);
  if (!info.has_type) return;
  Out type(out, 2);
  Out tensor(type, 1);
  tensor.add_int64(1, code_for(info.port.dtype));
  if (!info.port.shape) return;
  // protozero drops an empty nested message, which here means a scalar or an open size.
  std::string shape;
  for (const auto& [length, name] : *info.port.shape) {
    std::string size;
    if (length) Out(size).add_int64(1, *length);
    if (!length && !name.empty()) Out(size).add_string(2, name);
    Out(shape).add_message(1, size);
  }
  tensor.add_message(2, shape);
}

class FileWriter {
 public:
  /// With a location, large tensors are said to lie in that file. They are written to `data`, if there is one.
  FileWriter(AtomicFile* data, std::string location) : data_(data), location_(std::move(location)) {}

  std::string bytes(const File& file) {
    std::string bytes;
    Out out(bytes);
    out.add_int64(1, file.ir_version);
    out.add_string(2, file.producer);
    write_texts(out, file.texts);
    if (file.model_version != 0) out.add_int64(5, file.model_version);
    write(Out(out, 7), file.graph);
    write_opsets(out, 8, file.opsets);
    write_notes(out, 14, file.notes);
    for (const Function& function : file.functions) write(Out(out, 25), function);
    return bytes;
  }

 private:
  void write(Out out, const Function& function) {
    out.add_string(1, function.name);
    for (const ValueInfo& input : function.body.inputs) out.add_string(4, input.port.name);
    for (const ValueInfo& output : function.body.outputs) out.add_string(5, output.port.name);
    for (const std::string& name : function.attributes) out.add_string(6, name);
    for (const Node& node : function.body.nodes) write(Out(out, 7), node);
    write_opsets(out, 9, function.opsets);
    out.add_string(10, function.domain);
    for (const Attribute& attribute : function.defaults) write(Out(out, 11), attribute);
    if (!function.overload.empty()) out.add_string(13, function.overload);
  }

  void write(Out out, const Graph& graph) {
    for (const Node& node : graph.nodes) write(Out(out, 1), node);
    write_texts(out, graph.texts);
    for (const Initializer& stored : graph.initializers) write(Out(out, 5), stored.name, stored.value);
    for (const ValueInfo& info : graph.inputs) write_value_info(Out(out, 11), info);
    for (const ValueInfo& info : graph.outputs) write_value_info(Out(out, 12), info);
    for (const ValueInfo& info : graph.value_info) write_value_info(Out(out, 13), info);
    write_notes(out, 16, graph.notes);
  }

  void write(Out out, const Node& node) {
    for (const std::string& name : node.inputs) out.add_string(1, name);
    for (const std::string& name : node.outputs) out.add_string(2, name);
    if (!node.name.empty()) out.add_string(3, node.name);
    out.add_string(4, node.op_type);
    for (const Attribute& attribute : node.attributes) write(Out(out, 5), attribute);
    if (!node.domain.empty()) out.add_string(7, node.domain);
    if (!node.overload.empty()) out.add_string(8, node.overload);
    write_notes(out, 9, node.notes);
    write_texts(out, node.texts);
  }

  void write(Out out, const Attribute& attribute) {
    out.add_string(1, attribute.name);
    out.add_int64(20, attribute.kind);
    if (!attribute.reference.empty()) return out.add_string(21, attribute.reference);
    const int to_list = attribute.kind >= Attribute::reals ? 5 : 0;
    for (const float value : attribute.floats) out.add_float(2 + to_list, value);
    for (const std::int64_t value : attribute.ints) out.add_int64(3 + to_list, value);
    for (const std::string& value : attribute.strings) out.add_string(4 + to_list, value);
    if (attribute.value.defined()) write(Out(out, 5), "", attribute.value);
    if (attribute.body != nullptr) write(Out(out, 6), *attribute.body);
  }

  void write(Out out, const std::string& name, const Tensor& tensor) {
    for (const std::int64_t size : tensor.shape()) out.add_int64(1, size);
    out.add_int64(2, code_for(tensor.dtype()));
    if (!name.empty()) out.add_string(8, name);
    const Array array = host_values("a tensor", tensor);
    const std::span bytes(array.data(), static_cast<std::size_t>(array.bytes()));
    if (location_.empty() || array.bytes() < kLeastExternalBytes)
      return out.add_bytes(9, reinterpret_cast<const char*>(bytes.data()), bytes.size());

    // Runtimes map the file, so each tensor starts on a page.
    const std::int64_t offset = round_up(data_bytes_, 4096);
    if (data_ != nullptr) {
      data_->write_text(std::string(offset - data_bytes_, '\0'));
      data_->write(bytes);
    }
    data_bytes_ = offset + array.bytes();
    write_notes(
        out, 13,
        {{"location", location_}, {"offset", std::to_string(offset)}, {"length", std::to_string(bytes.size())}});
    out.add_int64(14, 1);
  }

  AtomicFile* data_;
  std::string location_;
  std::int64_t data_bytes_ = 0;
};

std::int64_t tensor_bytes(const Graph& graph) {
  std::int64_t total = 0;
  for (const Initializer& stored : graph.initializers) total += bytes_of(stored.value.spec());
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.value.defined()) total += bytes_of(attribute.value.spec());
      if (attribute.body != nullptr) total += tensor_bytes(*attribute.body);
    }
  }
  return total;
}

}  // namespace

void write_file(const std::string& path, const File& file, bool external_data) {
  namespace fs = std::filesystem;
  refuse_other_endings(path, {".onnx", ".pb"}, "use .onnx");
  const auto write_model = [&](AtomicFile* data, const fs::path& location) {
    AtomicFile model(path);
    model.write_text(FileWriter(data, location.filename()).bytes(file));
    if (data != nullptr) data->commit();
    model.commit();
  };
  if (!external_data && tensor_bytes(file.graph) <= kMostInlineBytes) return write_model(nullptr, "");

  // At every moment the model at `path` has its own data. So where the usual name is taken, the new data first gets a
  // name that is free, and takes the usual one once the previous model is gone.
  const auto data_path = [&](int number) {
    return number == 1 ? path + ".data" : fmt::format("{}.{}.data", path, number);
  };
  std::error_code error;
  int number = 1;
  while (fs::exists(fs::symlink_status(data_path(number), error))) ++number;
  AtomicFile data(data_path(number), path);
  write_model(&data, data_path(number));
  for (int other = 1; other <= number + 1; ++other) {
    if (other != number) fs::remove(data_path(other), error);
  }
  if (number == 1) return;
  fs::create_hard_link(data_path(number), data_path(1), error);
  if (error) return;
  write_model(nullptr, data_path(1));
  fs::remove(data_path(number), error);
}

}  // namespace weft::detail::onnx
