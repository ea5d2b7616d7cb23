#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace weft::command {

/// What the command line says.
struct Request {
  std::string file;
  std::vector<std::string> inputs;
  std::string output;
  std::map<std::string, std::int64_t> sizes;
  double seconds = 1;
  // For `export-c`.
  std::string name;
  bool in_float64 = false;
  bool for_casadi = false;
  int order = 2;
};

void show(const Request& request);
void run_model(const Request& request);
void time_model(const Request& request);
void export_model(const Request& request);

}  // namespace weft::command
