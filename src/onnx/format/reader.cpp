// The numbers in the switches are the fields of onnx.proto. A field that Weft has no use for is skipped.

#include <limits>

#include "core/fail.hpp"
#include "onnx/format/tensor_reader.hpp"

namespace weft::detail::onnx {

namespace {

constexpr int kMostNesting = 32;
/// Nodes, attributes, names and the like. Each takes far more memory than its two bytes in a file.
constexpr std::int64_t kMostParts = 10'000'000;

std::string domain_field(Message& message) {
  const std::string_view domain = bytes_field(message);
  return std::string(domain == "ai.onnx" ? "" : domain);
}

void add_text(Message& message, Texts& texts) {
  const std::uint32_t field = message.tag();
  texts[field] = bytes_field(message);
}

class Reader {
 public:
  explicit Reader(const std::string& path) : tensors_(path) {}

  File file(Message message) {
    File file{.ir_version = 0};
    bool has_graph = false;
    while (next(message)) {
      switch (message.tag()) {
        case 1: file.ir_version = integer_field(message); break;
        case 2: file.producer = bytes_field(message); break;
        case 3:
        case 4:
        case 6: add_text(message, file.texts); break;
        case 5: file.model_version = integer_field(message); break;
        case 7: std::tie(file.graph, has_graph) = std::pair{graph(message_field(message), 0), true}; break;
        case 8: add_opset(message_field(message), file.opsets); break;
        case 14: add_note(message, file.notes); break;
        case 25: file.functions.push_back(function(message_field(message))); break;
        default: message.skip();
      }
    }
    if (!has_graph || file.opsets.empty()) throw protozero::exception();
    return file;
  }

 private:
  bool next(Message& message) {
    if (++parts_ > kMostParts) fail("it has more parts than the limit of {}", kMostParts);
    return message.next();
  }

  void add_opset(Message message, Opsets& opsets) {
    std::string domain;
    std::int64_t version = 0;
    while (next(message)) {
      switch (message.tag()) {
        case 1: domain = domain_field(message); break;
        case 2: version = integer_field(message); break;
        default: message.skip();
      }
    }
    opsets[domain] = version;
  }

  Function function(Message message) {
    Function function;
    while (next(message)) {
      switch (message.tag()) {
        case 1: function.name = bytes_field(message); break;
        case 4: function.body.inputs.push_back({{std::string(bytes_field(message))}, false}); break;
        case 5: function.body.outputs.push_back({{std::string(bytes_field(message))}, false}); break;
        case 6: function.attributes.emplace_back(bytes_field(message)); break;
        case 7: function.body.nodes.push_back(node(message_field(message), 0)); break;
        case 9: add_opset(message_field(message), function.opsets); break;
        case 10: function.domain = domain_field(message); break;
        case 11: function.defaults.push_back(attribute(message_field(message), 0)); break;
        case 13: function.overload = bytes_field(message); break;
        default: message.skip();
      }
    }
    return function;
  }

  Graph graph(Message message, int depth) {
    if (depth > kMostNesting) fail("its graphs are nested deeper than the limit of {}", kMostNesting);
    Graph graph;
    while (next(message)) {
      switch (message.tag()) {
        case 1: graph.nodes.push_back(node(message_field(message), depth)); break;
        case 2:
        case 10: add_text(message, graph.texts); break;
        case 5: graph.initializers.push_back(tensors_.read(message_field(message))); break;
        case 11: graph.inputs.push_back(value_info(message_field(message))); break;
        case 12: graph.outputs.push_back(value_info(message_field(message))); break;
        case 13: graph.value_info.push_back(value_info(message_field(message))); break;
        case 15: fail("it has a sparse initializer, which Weft does not support");
        case 16: add_note(message, graph.notes); break;
        default: message.skip();
      }
    }
    return graph;
  }

  Node node(Message message, int depth) {
    Node node;
    while (next(message)) {
      switch (message.tag()) {
        case 1: node.inputs.emplace_back(bytes_field(message)); break;
        case 2: node.outputs.emplace_back(bytes_field(message)); break;
        case 3: node.name = bytes_field(message); break;
        case 4: node.op_type = bytes_field(message); break;
        case 5: node.attributes.push_back(attribute(message_field(message), depth)); break;
        case 6: add_text(message, node.texts); break;
        case 7: node.domain = domain_field(message); break;
        case 8: node.overload = bytes_field(message); break;
        case 9: add_note(message, node.notes); break;
        default: message.skip();
      }
    }
    return node;
  }

  Attribute attribute(Message message, int depth) {
    Attribute attribute;
    std::int64_t kind = 0;
    while (next(message)) {
      switch (message.tag()) {
        case 1: attribute.name = bytes_field(message); break;
        case 2:
        case 7: add_floats(message, attribute.floats); break;
        case 3:
        case 8: add_integers(message, attribute.ints); break;
        case 4:
        case 9: attribute.strings.emplace_back(bytes_field(message)); break;
        case 5: {
          const Initializer tensor = tensors_.read(message_field(message));
          std::tie(attribute.value, attribute.refusal) = std::pair{tensor.value, tensor.refusal};
          break;
        }
        case 6: attribute.body = std::make_shared<Graph>(graph(message_field(message), depth + 1)); break;
        case 20: kind = integer_field(message); break;
        case 21: attribute.reference = bytes_field(message); break;
        default: message.skip();
      }
    }
    if (kind < Attribute::real || kind > Attribute::texts) return {.name = attribute.name, .refusal = "of its type"};
    attribute.kind = static_cast<Attribute::Kind>(kind);
    // A writer may leave out a value of 0.
    if (kind == Attribute::real) attribute.floats.resize(1);
    if (kind == Attribute::integer) attribute.ints.resize(1);
    if (kind == Attribute::text) attribute.strings.resize(1);
    return attribute;
  }

  ValueInfo value_info(Message message) {
    ValueInfo info{.has_type = false};
    while (next(message)) {
      switch (message.tag()) {
        case 1: info.port.name = bytes_field(message); break;
        case 2: add_type(message_field(message), info); break;
        case 3: add_text(message, info.texts); break;
        case 4: add_note(message, info.notes); break;
        default: message.skip();
      }
    }
    return info;
  }

  void add_type(Message message, ValueInfo& info) {
    if (!message.next(1)) return void(info.refusal = "it is not a tensor");
    for (Message tensor = message_field(message); next(tensor);) {
      if (tensor.tag() == 1) {
        const std::int64_t code = integer_field(tensor);
        info.has_type = dtype_for(code).has_value();
        info.port.dtype = dtype_for(code).value_or(DType::f32);
        if (!info.has_type) info.refusal = "its dtype is " + type_name(code);
      } else if (tensor.tag() == 2) {
        info.port.shape.emplace();
        for (Message shape = message_field(tensor); shape.next(1);)
          info.port.shape->push_back(size(message_field(shape)));
      } else {
        tensor.skip();
      }
    }
  }

  weft::onnx::Size size(Message message) {
    weft::onnx::Size size;
    while (next(message)) {
      switch (message.tag()) {
        case 1: size.length = integer_field(message); break;
        case 2: size.name = bytes_field(message); break;
        default: message.skip();
      }
    }
    // Some exporters write -1 for an open size.
    if (size.length < 0) size.length.reset();
    return size;
  }

  TensorReader tensors_;
  std::int64_t parts_ = 0;
};

}  // namespace

File read_file(const std::string& path) {
  const InputFile file(path);
  if (file.size() > std::numeric_limits<std::int32_t>::max()) fail("it is larger than 2 GB, which no ONNX file can be");
  const std::string bytes = file.read_text("the model", 0, file.size());
  if (bytes.starts_with("version https://git-lfs")) fail("it is only Git LFS's pointer to a model. Run `git lfs pull`");
  try {
    return Reader(path).file(Message(bytes));
  } catch (const protozero::exception&) {
    fail("it is not an ONNX model, or it is cut short or damaged");
  }
}

}  // namespace weft::detail::onnx
