#include "weft/weft.h"

#include <cstring>
#include <deque>

#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "tensor/node.hpp"
#include "transform/leaves.hpp"
#include "transform/trace.hpp"
#include "weft/onnx/model.hpp"
#include "weft/transform/executable.hpp"
#include "weft/transform/grad.hpp"
#include "weft/transform/jacobian.hpp"
#include "weft/tree/tools.hpp"

namespace weft::detail::c_api {

namespace {

/// A failed run leaves a Status, which takes no memory. Any other failure leaves its message, and clears that.
[[gnu::tls_model("initial-exec")]] thread_local Status last_status;
thread_local std::string last_message;

/// What `action` gives, or `failure` if it throws.
template <class Result>
Result guarded(Result failure, const auto& action) noexcept {
  try {
    try {
      return action();
    } catch (const std::exception& error) {
      last_status = {};
      last_message = error.what();
    }
  } catch (...) {
    last_message.clear();
  }
  return failure;
}

int status_of(const auto& action) noexcept {
  return guarded(1, [&] { return action(), 0; });
}

template <class T>
T& given(T* pointer, const char* what) {
  if (pointer == nullptr) fail("The {} is NULL.", what);
  return *pointer;
}

/// Owns what some descriptions point to.
class Buffers {
 public:
  void add(std::string name, const Spec& spec) {
    const auto& [own_name, dtype, shape] =
        texts_.emplace_back(std::move(name), to_string(spec.dtype), Integers(spec.shape.begin(), spec.shape.end()));
    all_.push_back(
        {own_name.c_str(), dtype.c_str(), shape.data(), spec.shape.rank(), spec.shape.elements(), bytes_of(spec)});
  }
  const weft_buffer* at(int index) const { return index >= 0 && index < std::ssize(all_) ? &all_[index] : nullptr; }

 private:
  using Integers = std::vector<std::int64_t>;

  std::deque<std::tuple<std::string, std::string, Integers>> texts_;
  std::vector<weft_buffer> all_;
};

Tensor for_buffer(const Tensor& x, bool in_float64) {
  if (is_complex(x.dtype())) fail("The C API has no buffers for a {}.", x.spec());
  return in_float64 && is_floating(x.dtype()) ? x.to(DType::f64) : is_half(x.dtype()) ? x.to(DType::f32) : x;
}

}  // namespace

}  // namespace weft::detail::c_api

using namespace weft;
using namespace weft::detail;
using namespace weft::detail::c_api;

// NOLINTBEGIN(readability-identifier-naming): C's names
struct weft_model {
  explicit weft_model(const char* path) : graph(weft::onnx::load(path)) { hold(graph.params()); }

  void hold(Tree next) {
    params = std::move(next);
    parameters = {};
    for (const auto& [path, x] : params.leaves()) parameters.add(path, x.spec());
  }

  Tensor parameter(const char* name, std::int64_t bytes) const {
    Tensor x = params.at(&given(name, "name"));
    if (bytes != bytes_of(x.spec()))
      fail("The parameter '{}' is a {}, which takes {} bytes, and not {}.", name, x.spec(), bytes_of(x.spec()), bytes);
    return x;
  }

  Leaves in_buffers(Leaves all) const {
    for (Tensor& x : all) x = for_buffer(x, in_float64);
    return all;
  }
  Leaves placeholders() const { return in_buffers(graph.placeholders(lengths)); }
  Leaves operator()(const Tree& weights, const Leaves& inputs) const { return in_buffers(graph(weights, inputs)); }

  /// Whether a function of `other`, which it made for these inputs, is one of this model too.
  bool computes_as(const weft::onnx::Model& other, const Leaves& inputs) const {
    const auto program_of = [&](const weft::onnx::Model& model) {
      const auto f = [&](Leaves all) {
        const Tree weights = unflatten(params, take_front(all, flatten(params).size()));
        return model(weights, all);
      };
      return trace(f, specs_of(join(flatten(params), inputs))).program;
    };
    return &graph.params() == &other.params() || same_program(program_of(graph), program_of(other));
  }

  weft::onnx::Model graph;
  Tree params;
  Buffers parameters;
  std::map<std::string, std::int64_t> lengths;
  bool in_float64 = false;
};

struct weft_function {
  using Names = std::vector<std::string>;

  /// The names are those of the buffers that follow the model's own.
  weft_function(const weft_model& model, Executable compiled, const Names& more_inputs, const Names& more_outputs)
      : executable(std::move(compiled)), graph(model.graph), examples(model.placeholders()) {
    const auto described = [](const std::vector<weft::onnx::Port>& ports, const Names& more,
                              std::span<const Spec> specs) {
      const auto buffers = std::make_shared<Buffers>();
      for (std::size_t index = 0; index < specs.size(); ++index)
        buffers->add(index < ports.size() ? ports[index].name : more[index - ports.size()], specs[index]);
      return buffers;
    };
    input_list = described(model.graph.inputs(), more_inputs, executable.inputs());
    output_list = described(model.graph.outputs(), more_outputs, executable.outputs());
    make_buffers();
  }

  /// Another thread may be running `other`, and so changing its buffers.
  weft_function(const weft_function& other)
      : executable(other.executable),
        graph(other.graph),
        examples(other.examples),
        input_list(other.input_list),
        output_list(other.output_list) {
    make_buffers();
  }
  weft_function& operator=(const weft_function&) = delete;

  void make_buffers() {
    for (const Spec& spec : executable.inputs())
      inputs.emplace_back(static_cast<const char*>(nullptr), spec.shape.elements()).dtype = spec.dtype;
    for (const Spec& spec : executable.outputs())
      outputs.emplace_back(static_cast<char*>(nullptr), spec.shape.elements()).dtype = spec.dtype;
  }

  Executable executable;
  weft::onnx::Model graph;
  Leaves examples;
  std::shared_ptr<const Buffers> input_list, output_list;
  std::vector<InputBuffer> inputs;
  std::vector<OutputBuffer> outputs;
};
// NOLINTEND(readability-identifier-naming)

const char* weft_error() {
  if (!last_status.ok()) status_of([] { last_message = std::exchange(last_status, {}).message(); });
  return last_message.c_str();
}

weft_model* weft_load(const char* path) {
  return guarded<weft_model*>(nullptr, [&] { return new weft_model(&given(path, "path")); });
}

void weft_model_free(weft_model* model) { delete model; }

int weft_set_size(weft_model* model, const char* name, int64_t length) {
  return status_of([&] {
    given(model, "model").graph.placeholders({{&given(name, "name"), length}});
    model->lengths[name] = length;
  });
}

int weft_use_float64(weft_model* model) {
  return status_of([&] {
    weft_model& own = given(model, "model");
    own.hold(tree_map([](const Tensor& x) { return for_buffer(x, true); }, own.params));
    model->in_float64 = true;
  });
}

const weft_buffer* weft_parameter(const weft_model* model, int index) {
  return model != nullptr ? model->parameters.at(index) : nullptr;
}

int weft_get_parameter(const weft_model* model, const char* name, void* values, int64_t bytes) {
  return status_of([&] {
    const Array array = host_values("A parameter", given(model, "model").parameter(name, bytes));
    std::copy_n(array.data(), bytes, &given(static_cast<std::byte*>(values), "buffer"));
  });
}

int weft_set_parameter(weft_model* model, const char* name, const void* values, int64_t bytes) {
  return status_of([&] {
    const Tensor old = given(model, "model").parameter(name, bytes);
    const Array array = Array::on_host(old.shape(), old.dtype());
    std::copy_n(&given(static_cast<const std::byte*>(values), "buffer"), bytes, array.data());
    model->params.set(name, wrap(array));
  });
}

weft_function* weft_values(const weft_model* model) {
  return guarded<weft_function*>(nullptr, [&] {
    const weft_model& own = given(model, "model");
    return new weft_function(own, compile(std::cref(own), own.params, own.placeholders()), {}, {});
  });
}

weft_function* weft_jacobian(const weft_model* model, int output, int input) {
  return guarded<weft_function*>(nullptr, [&] {
    const weft_model& own = given(model, "model");
    const auto name_at = [](const std::vector<weft::onnx::Port>& ports, int index, const char* kind) {
      if (index < 0 || index >= std::ssize(ports))
        fail("There is no {} {}: the model has {}, counted from 0.", kind, index, ports.size());
      if (!is_floating(ports[index].dtype))
        fail("The {} {} is not floating, so it has no Jacobian.", kind, to_string(ports[index]));
      return ports[index].name;
    };
    const std::string name = fmt::format("d{}/d{}", name_at(own.graph.outputs(), output, "output"),
                                         name_at(own.graph.inputs(), input, "input"));
    const auto f = [&](const Tree& params, const Leaves& inputs) {
      const auto chosen = [&](const Tensor& x) {
        Leaves all = inputs;
        all[input] = x;
        return own(params, all)[output];
      };
      return std::pair{own(params, inputs), jacobian(chosen)(inputs[input])};
    };
    return new weft_function(own, compile(f, own.params, own.placeholders()), {}, {name});
  });
}

weft_function* weft_vjp(const weft_model* model) {
  return guarded<weft_function*>(nullptr, [&] {
    const weft_model& own = given(model, "model");
    const Leaves inputs = own.placeholders();
    const auto floating = [](const Leaves& all, const std::vector<weft::onnx::Port>& ports) {
      std::pair<Flags, weft_function::Names> found;
      for (const Tensor& x : all) {
        if (is_floating(x.dtype())) found.second.push_back("cotangent of " + ports[found.first.size()].name);
        found.first.push_back(is_floating(x.dtype()));
      }
      return found;
    };
    Leaves outputs = own(own.params, inputs);
    for (Tensor& y : outputs) y = placeholder(y.spec());
    const auto of_inputs = floating(inputs, own.graph.inputs()), of_outputs = floating(outputs, own.graph.outputs());
    const auto f = [&](const Tree& params, const Leaves& in, Leaves seeds) {
      const Differentiation call(in, of_inputs.first);
      const Leaves out = own(params, call.variables());
      return std::pair{own(params, in),
                       pick(or_zeros(call.pull_back(out, unpick(seeds, of_outputs.first)), in), of_inputs.first)};
    };
    return new weft_function(own, compile(f, own.params, inputs, pick(outputs, of_outputs.first)), of_outputs.second,
                             of_inputs.second);
  });
}

weft_function* weft_copy(const weft_function* function) {
  return guarded<weft_function*>(nullptr, [&] { return new weft_function(given(function, "function")); });
}

void weft_function_free(weft_function* function) { delete function; }

const weft_buffer* weft_input(const weft_function* function, int index) {
  return function != nullptr ? function->input_list->at(index) : nullptr;
}

const weft_buffer* weft_output(const weft_function* function, int index) {
  return function != nullptr ? function->output_list->at(index) : nullptr;
}

int weft_run(weft_function* function, const void* const* inputs, int input_count, void* const* outputs,
             int output_count) {
  const auto bind = [](auto& buffers, const auto* addresses, int count, const char* kind) {
    if (count != std::ssize(buffers)) fail("The function has {} {}(s), but got {}.", buffers.size(), kind, count);
    for (int index = 0; index < count; ++index) {
      buffers[index].data = (&given(addresses, "list of buffers"))[index];
      if (buffers[index].data == nullptr && buffers[index].size > 0) fail("The {} {} is NULL.", kind, index);
    }
  };
  return guarded(1, [&] {
    bind(given(function, "function").inputs, inputs, input_count, "input");
    bind(function->outputs, outputs, output_count, "output");
    const Status status = function->executable.run(function->inputs, function->outputs);
    if (!status.ok()) last_status = status;
    return status.ok() ? 0 : 1;
  });
}

int weft_publish(const weft_function* function, const weft_model* model) {
  return status_of([&] {
    const weft_function& own = given(function, "function");
    if (given(model, "model").graph.inputs() != own.graph.inputs() || !model->computes_as(own.graph, own.examples))
      fail("The model has other operators or constants than the function was made from. Make a new function of it.");
    own.executable.publish(model->params);
  });
}
