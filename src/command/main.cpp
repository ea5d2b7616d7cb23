// The `weft` command, which shows, runs and times models without any C++.

#include <CLI/CLI.hpp>
#include <iostream>

#include "command/tasks.hpp"

int main(int argc, char** argv) try {
  using namespace weft::command;
  Request request;
  CLI::App app("Shows, runs and times ONNX models.", "weft");
  app.require_subcommand(1);

  CLI::App* info = app.add_subcommand("info", "List a model's inputs, outputs, parameters and operations");
  info->add_option("file", request.file, "An ONNX model, or weights as .safetensors, .npz or .npy")->required();
  info->callback([&] { show(request); });

  CLI::App* run = app.add_subcommand("run", "Run a model on NumPy files");
  CLI::App* bench = app.add_subcommand("bench", "Time a compiled model, and each of its kernels");
  for (CLI::App* task : {run, bench}) {
    task->add_option("model", request.file, "An ONNX model")->required();
    task->add_option("inputs", request.inputs,
                     "An .npy file for each input in turn, or one .npz archive with their names");
  }
  run->add_option("-o,--output", request.output,
                  "An .npz or .safetensors file, or .npy for one output. Without it, they are printed");
  run->callback([&] { run_model(request); });
  bench->add_option("--size", request.sizes, "Without input files: an open size, such as batch=32. Others are 1")
      ->delimiter('=')
      ->allow_extra_args(false);
  bench->add_option("--seconds", request.seconds, "How long to run")->check(CLI::PositiveNumber)->capture_default_str();
  bench->callback([&] { time_model(request); });
  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weft: " << error.what() << '\n';
  return 1;
}
