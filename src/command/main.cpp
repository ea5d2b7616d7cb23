// The `weft` command, which shows, runs, times and exports models without any C++.

#include <CLI/CLI.hpp>
#include <iostream>

#include "command/tasks.hpp"

int main(int argc, char** argv) try {
  using namespace weft::command;
  Request request;
  CLI::App app("Shows, runs, times and exports ONNX models.", "weft");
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
      ->allow_extra_args(false)
      ->excludes("inputs");
  bench->add_option("--seconds", request.seconds, "How long to run")->check(CLI::PositiveNumber)->capture_default_str();
  bench->callback([&] { time_model(request); });

  CLI::App* to_c = app.add_subcommand("export-c", "Write a model as C99, with a header");
  to_c->add_option("model", request.file, "An ONNX model")->required();
  to_c->add_option("-o,--output", request.output, "The .c file. Without it, the model's name in this folder");
  to_c->add_option("--name", request.name, "The function's name. Without it, that of the .c file");
  to_c->add_option("--size", request.sizes, "An open size, such as batch=32. Others are 1")
      ->delimiter('=')
      ->allow_extra_args(false);
  to_c->add_flag("--float64", request.in_float64, "Compute in double precision");
  CLI::Option* casadi = to_c->add_flag("--casadi", request.for_casadi, "Give it CasADi's interface, with derivatives");
  to_c->add_option("--order", request.order, "The highest order of those derivatives")
      ->needs(casadi)
      ->capture_default_str();
  to_c->callback([&] { export_model(request); });
  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weft: " << error.what() << '\n';
  return 1;
}
