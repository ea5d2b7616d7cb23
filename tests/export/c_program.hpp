#pragma once

#include <sstream>

#include "io/support.hpp"
#include "support/checks.hpp"
#include "tensor/node.hpp"
#include "weft/export.hpp"

namespace weft::test {

/// Exports functions, and builds and runs a C program that calls each once.
class CProgram : public file_tests::FolderTest {
 protected:
  /// WEFT_TEST_CC may give another compiler, with its level of optimisation.
  static std::string compiler() {
    const char* chosen = std::getenv("WEFT_TEST_CC");
    return std::string(chosen != nullptr ? chosen : "cc -O0") + " -std=c99 -pedantic -Wall -Wextra -Werror";
  }

  /// `make test` checks one case in `stride`, and `make test-c` checks them all.
  static bool is_sampled(std::size_t index, std::size_t stride) {
    return index % stride == 0 || std::getenv("WEFT_TEST_CC") != nullptr;
  }

  bool succeeds(const std::string& command) const {
    return std::system(("cd " + folder_ + " && " + command).c_str()) == 0;
  }

  /// The first `weight_count` arguments become constants of the file.
  void add(const std::string& label, const ManyToMany& f, const Tensors& arguments, std::ptrdiff_t weight_count = 0) {
    const std::string name = "case" + std::to_string(cases_.size());
    const Tensors weights(arguments.begin(), arguments.begin() + weight_count);
    const Tensors inputs(arguments.begin() + weight_count, arguments.end());
    const auto joined = [&](Tensors all, const Tensors& rest) {
      all.insert(all.end(), rest.begin(), rest.end());
      return f(all);
    };
    export_c(path(name + ".c"), joined, weights, inputs);
    Tensors outputs = result_placeholders(f, arguments);
    std::ostringstream calls;
    calls << "{ " << name << "_workspace* workspace = garbage(sizeof *workspace);\n";
    std::string list, after;
    for (std::size_t index = 0; index < inputs.size() + outputs.size(); ++index) {
      const bool is_input = index < inputs.size();
      const Tensor& x = is_input ? inputs[index] : outputs[index - inputs.size()];
      const std::string buffer = "b" + std::to_string(index), bytes = std::to_string(x.size() * size_of(x.dtype()));
      calls << "void* " << buffer << (is_input ? " = take(" : " = garbage(") << bytes << ");\n";
      if (is_input) data_ += bytes_in(x);
      list += buffer + ", ";
      after += is_input ? "free(" + buffer + ");\n" : "give(" + buffer + ", " + bytes + ");\n";
    }
    calls << "putchar(" << name << "(" << list << "workspace) != 0);\n" << after << "free(workspace); }\n";
    calls << "if (sizeof(" << name << "_workspace) != CASE" << cases_.size() << "_WORKSPACE_BYTES) return 1;\n";
    includes_ += "#include \"" + name + ".h\"\n";
    calls_ += calls.str();
    cases_.push_back({label, f, arguments, std::move(outputs)});
  }

  /// Each function must give what Weft gives, or fail where Weft does.
  void expect_all_to_agree(const std::function<double(std::size_t)>& tolerance_at) {
    write("main.c", "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" + includes_ + R"(
void* garbage(size_t bytes) { return memset(malloc(bytes + !bytes), 0xF7, bytes); }
void* take(size_t bytes) { void* x = garbage(bytes); return fread(x, 1, bytes, stdin) == bytes ? x : NULL; }
void give(void* x, size_t bytes) { fwrite(x, 1, bytes, stdout); free(x); }
int main(void) {
)" + calls_ + "return 0;\n}\n");
    write("inputs", data_);
    ASSERT_TRUE(succeeds(
        compiler() + " -fsanitize=address,undefined -fno-sanitize-recover=all *.c -lm && ./a.out < inputs > outputs"));
    const std::string results = file_tests::content_of(path("outputs"));
    for (std::size_t at = 0, index = 0; index < cases_.size(); ++index) {
      auto& [label, f, arguments, outputs] = cases_[index];
      const bool has_failed = results.at(at++) != 0;
      const std::size_t start = at;
      for (Tensor& y : outputs) y = from_bytes(results, at, y.spec());
      if (has_failed) {
        EXPECT_THROW(f(arguments), Error) << label;
        EXPECT_EQ(results.substr(start, at - start), std::string(at - start, '\xF7')) << label;
      } else {
        EXPECT_TRUE(all_close(outputs, f(arguments), tolerance_at(index))) << label;
      }
    }
  }
  void expect_all_to_agree(double tolerance) {
    expect_all_to_agree([=](std::size_t) { return tolerance; });
  }

 private:
  struct Case {
    std::string label;
    ManyToMany f;
    Tensors arguments, outputs;
  };

  static Tensors result_placeholders(const ManyToMany& f, const Tensors& arguments) {
    return f(tree_map([](const Tensor& x) { return placeholder(x.spec()); }, arguments));
  }

  static std::string bytes_in(const Tensor& x) {
    const detail::Array array = detail::host_values("A test", x);
    return {reinterpret_cast<const char*>(array.data()), static_cast<std::size_t>(array.bytes())};
  }

  static Tensor from_bytes(const std::string& bytes, std::size_t& at, const Spec& spec) {
    const detail::Array array = detail::Array::on_host(spec.shape, spec.dtype);
    at += bytes.copy(reinterpret_cast<char*>(array.data()), array.bytes(), at);
    return detail::wrap(array);
  }

  std::vector<Case> cases_;
  std::string includes_, calls_, data_;
};

}  // namespace weft::test
