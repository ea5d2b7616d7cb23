#pragma once

// The parts of an ONNX file that Weft reads and writes, as plain data. The names are those of onnx.proto.

#include <map>

#include "weft/onnx/model.hpp"

namespace weft::detail::onnx {

using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;
/// ONNX's `metadata_props`.
using Notes = std::map<std::string, std::string>;
/// Texts that Weft only passes on, such as descriptions, by the numbers of their fields.
using Texts = std::map<std::uint32_t, std::string>;
/// The version of each domain. The standard domain has the empty name.
using Opsets = std::map<std::string, std::int64_t>;

inline constexpr std::int64_t kNewestOpset = 29;
/// The producer's name in the files that Weft writes, and the domain of its local functions.
inline constexpr const char* kWeft = "weft";

struct Graph;

struct Attribute {
  /// With the numbers that the file has.
  enum Kind : std::uint8_t { real = 1, integer, text, tensor, graph, reals, integers, texts };

  std::string name{};
  Kind kind = integer;
  // A single value is a list of one.
  Integers ints{};
  std::vector<float> floats{};
  Names strings{};
  Tensor value{};
  std::shared_ptr<Graph> body{};
  /// In a local function: the attribute of the call that stands here.
  std::string reference{};
  /// Why Weft cannot hold the value, or empty if it can.
  std::string refusal{};
};

struct Node {
  std::string op_type{};
  /// An empty name is an optional value that is left out.
  Names inputs{};
  Names outputs{};
  std::vector<Attribute> attributes{};
  std::string domain{};
  std::string overload{};
  std::string name{};
  Notes notes{};
  /// The values of its graph that no later node needs. The file does not have this.
  Names last_uses{};
  Texts texts{};

  const Attribute* find(std::string_view attribute) const;
};

struct ValueInfo {
  weft::onnx::Port port{};
  bool has_type = true;
  /// Why no Tensor can stand for it, or empty if one can.
  std::string refusal{};
  Notes notes{};
  Texts texts{};
};

struct Initializer {
  std::string name{};
  Tensor value{};
  /// Why there is no value.
  std::string refusal{};
};

struct Graph {
  std::vector<Node> nodes{};
  std::vector<Initializer> initializers{};
  std::vector<ValueInfo> inputs{};
  std::vector<ValueInfo> outputs{};
  std::vector<ValueInfo> value_info{};
  Notes notes{};
  Texts texts{{2, "graph"}};
};

/// Its inputs and outputs have only names.
struct Function {
  std::string name{};
  std::string domain{};
  std::string overload{};
  Graph body{};
  Names attributes{};
  std::vector<Attribute> defaults{};
  Opsets opsets{};
};

struct File {
  std::int64_t ir_version = 10;
  std::string producer{};
  Opsets opsets{};
  Graph graph{};
  std::vector<Function> functions{};
  Notes notes{};
  Texts texts{};
  std::int64_t model_version = 0;
};

/// Empty if Weft has no dtype for ONNX's number.
std::optional<DType> dtype_for(std::int64_t code);
std::int64_t code_for(DType dtype);
/// For messages.
std::string type_name(std::int64_t code);

/// Calls `visit` for each node, also in subgraphs.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);

/// Errors give only the cause.
File read_file(const std::string& path);
void write_file(const std::string& path, const File& file, bool external_data);

}  // namespace weft::detail::onnx
