#include "onnx/format/tensor_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/array.hpp"
#include "core/fail.hpp"
#include "io/stored.hpp"

namespace weft::detail::onnx {

namespace {

using Wire = protozero::pbf_wire_type;

void require_wire_type(const Message& message, Wire type) {
  if (message.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
}

/// Appends the little-endian bytes of a repeated field of floats or of doubles.
void add_fixed(Message& message, Wire single, std::string& bytes) {
  if (message.wire_type() != single) return void(bytes += bytes_field(message));
  const std::uint64_t bits = single == Wire::fixed32 ? message.get_fixed32() : message.get_fixed64();
  bytes.append(reinterpret_cast<const char*>(&bits), single == Wire::fixed32 ? 4 : 8);
}

Tensor from_bytes(const std::string& what, const Spec& spec, std::string_view bytes) {
  if (std::ssize(bytes) != bytes_of(spec)) {
    fail("{} is a {}, which takes {} bytes, but it has {}", what, spec, bytes_of(spec), bytes.size());
  }
  const auto copy = [&](std::span<std::byte> to) { std::ranges::copy(std::as_bytes(std::span(bytes)), to.begin()); };
  return read_tensor({.spec = spec, .read = copy});
}

std::int64_t number_in(const Notes& notes, const std::string& key, std::int64_t otherwise) {
  const auto found = notes.find(key);
  if (found == notes.end()) return otherwise;
  const char* const end = found->second.data() + found->second.size();
  std::int64_t number = -1;
  if (std::from_chars(found->second.data(), end, number).ptr != end || number < 0)
    fail("the {} of some external data is {}, which is no count of bytes", key, describe_name(found->second));
  return number;
}

}  // namespace

std::string_view bytes_field(Message& message) {
  require_wire_type(message, Wire::length_delimited);
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

std::int64_t integer_field(Message& message) {
  require_wire_type(message, Wire::varint);
  return message.get_int64();
}

void add_integers(Message& message, Integers& values) {
  if (message.wire_type() != Wire::length_delimited) return values.push_back(integer_field(message));
  for (const std::int64_t value : message.get_packed_int64()) values.push_back(value);
}

void add_floats(Message& message, std::vector<float>& values) {
  std::string bytes;
  add_fixed(message, Wire::fixed32, bytes);
  for (std::size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float))
    std::memcpy(&values.emplace_back(), &bytes[at], sizeof(float));
}

void add_note(Message& message, Notes& notes) {
  std::array<std::string, 2> entry;
  for (Message fields = message_field(message); fields.next();) {
    const std::size_t field = fields.tag();
    field <= entry.size() ? void(entry[field - 1] = bytes_field(fields)) : fields.skip();
  }
  notes[entry[0]] = entry[1];
}

Initializer TensorReader::read(Message message) {
  Initializer tensor;
  Integers sizes;
  Integers integers;
  std::string typed;
  std::string_view raw;
  Notes where;
  std::int64_t type = 0;
  bool is_external = false;
  while (message.next()) {
    switch (message.tag()) {
      case 1: add_integers(message, sizes); break;
      case 2: type = integer_field(message); break;
      case 4: add_fixed(message, Wire::fixed32, typed); break;
      case 10: add_fixed(message, Wire::fixed64, typed); break;
      case 5:
      case 7:
      case 11: add_integers(message, integers); break;
      case 8: tensor.name = bytes_field(message); break;
      case 9: raw = bytes_field(message); break;
      case 13: add_note(message, where); break;
      case 14: is_external = integer_field(message) == 1; break;
      default: message.skip();
    }
  }
  const std::optional<DType> dtype = dtype_for(type);
  if (!dtype) return {tensor.name, {}, "its dtype is " + type_name(type)};

  const std::string what = describe_name(tensor.name);
  const Spec spec{checked_shape(what, std::vector<std::uint64_t>(sizes.begin(), sizes.end())), *dtype};
  // The integer fields also hold bools, and the bits of half types.
  for (const std::int64_t& value : integers)
    typed.append(reinterpret_cast<const char*>(&value), std::min<std::size_t>(size_of(*dtype), sizeof(value)));
  tensor.value = is_external ? read_external(what, spec, where) : from_bytes(what, spec, raw.empty() ? typed : raw);
  return tensor;
}

Tensor TensorReader::read_external(const std::string& what, const Spec& spec, const Notes& where) {
  const std::filesystem::path path = checked_path(where.contains("location") ? where.at("location") : "");
  const std::int64_t offset = number_in(where, "offset", 0);
  if (const std::int64_t length = number_in(where, "length", bytes_of(spec)); length != bytes_of(spec))
    fail("{} is a {}, which takes {} bytes, but it has {}", what, spec, bytes_of(spec), length);
  Tensor& tensor = known_[fmt::format("{} {} {}", offset, spec, path.string())];
  if (tensor.defined()) return tensor;

  if (path != open_path_) open_file_.emplace(open_path_ = path);
  open_file_->require(what, offset, bytes_of(spec));
  if ((bytes_read_[path] += bytes_of(spec)) > open_file_->size())
    fail("its tensors overlap in '{}'", path.filename().string());
  return tensor = read_tensor({.spec = spec, .read = [&](std::span<std::byte> to) { open_file_->read(offset, to); }});
}

std::filesystem::path TensorReader::checked_path(const std::string& location) const {
  namespace fs = std::filesystem;
  const auto refuse = [&] { fail("its external data is in {}, outside the model's folder", describe_name(location)); };
  const auto leads_out = [](const fs::path& path) {
    return path.empty() || path.is_absolute() || *path.begin() == "..";
  };
  if (leads_out(fs::path(location).lexically_normal()) || location.find('\0') != std::string::npos) refuse();

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_).parent_path(), error);
  fs::path path = fs::canonical(folder / location, error);
  if (error) fail("its weights are in {} beside it: {}", describe_name(location), error.message());
  // In a model hub's cache, both files are links into one other folder.
  if (leads_out(path.lexically_relative(folder)) && path.parent_path() != fs::canonical(model_, error).parent_path())
    refuse();
  return path;
}

}  // namespace weft::detail::onnx
