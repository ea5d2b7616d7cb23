#include "train/position.hpp"

#include <filesystem>
#include "backend/backend.hpp"
#include "core/fail.hpp"
#include "train/sharing.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// The canonical path, so that two paths to one file compare equal.
std::string file_identity(const std::string& path) {
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::weakly_canonical(std::filesystem::path(".") / path, error);
  return error ? path : whole.string();
}

}  // namespace

void Means::add(const StepResult& result, std::int64_t rows, const std::optional<Tensor>& loss_weight) {
  // A weight that the objective returns applies to its statistics too. One from a loss function applies only to the
  // loss.
  const std::optional<Tensor> given = batch_weight(result.statistics) ? loss_weight : std::nullopt;
  add("loss", result.loss, rows, loss_weight);
  for (const auto& [path, value] : result.statistics.leaves()) {
    if (path != "loss" && value.size() == 1 && !is_complex(value.dtype()))
      add(path.empty() ? "statistic" : path, value, rows, given);
  }
}

void Means::add(const std::string& name, const Tensor& value, std::int64_t rows, const std::optional<Tensor>& weight) {
  auto found = std::ranges::find(totals_, name, &Total::name);
  if (found == totals_.end()) {
    found = totals_.insert(found, Total{name});
    for (const Total& total : totals_) {
      if (name != "epoch" && name != "validation_" + total.name && total.name != "validation_" + name) continue;
      fail("fit: the objective has a statistic named \"{}\", which is a column of the history already. Rename it.",
           std::max(name, name == "epoch" ? name : total.name,
                    [](const auto& a, const auto& b) { return a.size() < b.size(); }));
    }
  }
  const auto widened = [&](const Tensor& x) { return x.to(widest_float(value.device())).to(value.device()); };
  if (weight) {
    // A batch of weight zero may have a mean of NaN, which must not reach the total.
    found->sum = widened(found->sum) + mul_or_zero(widened(value), widened(*weight));
    found->weight = widened(found->weight) + widened(*weight);
  } else {
    found->sum = widened(found->sum) + (rows == 0 ? zeros_like(widened(value)) : widened(value) * rows);
    found->rows += rows;
  }
}

void Means::report(const std::string& prefix, Epoch& epoch) const {
  for (const auto& [name, sum, weight, rows] : totals_) {
    epoch.metrics.emplace_back(prefix + name, sum.item<double>() / (weight.item<double>() + static_cast<double>(rows)));
  }
}

Tree Means::stored() const {
  std::vector<Tree> all;
  for (const auto& [name, sum, weight, rows] : totals_)
    all.push_back(
        {{"name", Tree(name)}, {"sum", sum.item<double>()}, {"rows", rows}, {"weight", weight.item<double>()}});
  return nn::pack(all);
}

Means Means::restored(const Tree& stored) {
  Means means;
  for (const auto& [number, total] : stored.children()) {
    means.totals_.push_back({stored_value<std::string>(total, "name"), scalar(stored_value<double>(total, "sum")),
                             scalar(total.contains("weight") ? stored_value<double>(total, "weight") : 0),
                             stored_value<std::int64_t>(total, "rows")});
  }
  return means;
}

void RunMemo::note_file(const std::string& path) {
  const std::string identity = file_identity(path);
  std::erase(files, identity);
  files.push_back(identity);
}

bool RunMemo::has_file(const std::string& path) const { return std::ranges::count(files, file_identity(path)) > 0; }

// The history is a column per metric, so that a long run adds no entries to the file's header.
Tree Position::stored() const {
  struct Column {
    std::string name;
    std::vector<std::int64_t> epochs{};
    std::vector<double> values{};
  };
  std::vector<Column> columns;
  for (const Epoch& epoch : epochs) {
    for (const auto& [name, value] : epoch.metrics) {
      const auto found = std::ranges::find(columns, name, &Column::name);
      Column& column = found != columns.end() ? *found : columns.emplace_back(Column{name});
      column.epochs.push_back(epoch.number);
      column.values.push_back(value);
    }
  }
  std::vector<Tree> history;
  for (const Column& column : columns) {
    history.push_back(
        {{"name", Tree(column.name)}, {"epochs", tensor(column.epochs)}, {"values", tensor(column.values)}});
  }
  return {{"history", nn::pack(history)},
          {"best_epoch", best_epoch},
          {"best", best ? clone(Tree{{"params", best->params}, {"state", best->state}}) : Tree()},
          {"batches", batches},
          {"rows", rows},
          {"batch_size", batch_size},
          {"order", order.defined() ? Tree(order) : Tree()},
          {"means", means.stored()},
          {"datasets", tensor(datasets)},
          {"validation", validation ? Tree(*validation) : Tree()}};
}

Position Position::restored(const Tree& stored) {
  Position position{.best_epoch = stored_value<std::int64_t>(stored, "best_epoch"),
                    .batches = stored_value<std::int64_t>(stored, "batches"),
                    .rows = stored_value<std::int64_t>(stored, "rows"),
                    .batch_size = stored_value<std::int64_t>(stored, "batch_size"),
                    .order = stored["order"].empty() ? Tensor() : stored.at("order"),
                    .means = Means::restored(stored["means"])};
  if (!stored["best"].empty()) position.best = {stored["best.params"], stored["best.state"]};
  if (stored.contains("datasets")) position.datasets = stored.at("datasets").to_vector<std::int64_t>();
  if (!stored.find("validation").value_or(Tree()).empty())
    position.validation = stored_value<std::int64_t>(stored, "validation");
  std::vector<Epoch>& epochs = position.epochs;
  const Tree history = stored["history"];
  for (const auto& [number, column] : history.children()) {
    const std::vector<std::int64_t> numbers = column.at("epochs").to_vector<std::int64_t>();
    const std::vector<double> values = column.at("values").to_vector<double>();
    for (std::size_t row = 0; row < numbers.size(); ++row) {
      // The first column is the loss, which every epoch has.
      if (numbers[row] == std::ssize(epochs) + 1) epochs.push_back({numbers[row], {}});
      if (numbers[row] < 1 || numbers[row] > std::ssize(epochs) || row >= values.size())
        fail("it is damaged: its history has a gap");
      epochs[numbers[row] - 1].metrics.emplace_back(stored_value<std::string>(column, "name"), values[row]);
    }
  }
  if (position.best_epoch < 0 || position.best_epoch > std::ssize(epochs) || position.batches < 0) {
    fail("it is damaged: its position in the data is impossible");
  }
  return position;
}

}  // namespace weft::detail
