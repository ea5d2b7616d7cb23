#include "weft/train/progress.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "platform/process.hpp"

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kNarrowestBar = 10;
constexpr std::int64_t kWidestBar = 30;

double seconds_since(Clock::time_point then) { return std::chrono::duration<double>(Clock::now() - then).count(); }

/// One less than the terminal's width, because some terminals wrap as soon as the last column is written.
std::int64_t usable_columns(std::FILE* terminal) { return detail::terminal_columns(terminal) - 1; }

std::string format_rate(double seconds_per_step) {
  if (seconds_per_step > 1) return fmt::format("{:.1f} s/step", seconds_per_step);
  return fmt::format("{:.{}f} steps/s", 1 / seconds_per_step, seconds_per_step > 0.01 ? 1 : 0);
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(std::ceil(seconds), 1e15));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

struct Progress::Implementation {
  Implementation(std::int64_t total_steps, ProgressOptions given)
      : total(total_steps), options(std::move(given)), on_terminal(detail::is_terminal(options.output)) {
    if (!options.label.empty()) options.label += ' ';
  }
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  ~Implementation() { erase(); }

  void step(const Tensor* loss) {
    ++done;
    if (done >= total) {
      erase();
    } else if (on_terminal && (!drawn_at || seconds_since(*drawn_at) >= options.interval)) {
      draw(loss);
    }
  }

  std::string figures(const Tensor* loss) const {
    const std::string total_text = std::to_string(total);
    const std::string loss_text = loss ? fmt::format("loss {:#.4g}  ", loss->item<double>()) : "";
    // Taken after the loss is read: until then a GPU may have only queued the steps.
    const double pace = seconds_since(started_at) / static_cast<double>(done);
    return fmt::format("{:{}}/{}  {}{}  {} left", done, total_text.size(), total_text, loss_text, format_rate(pace),
                       format_duration(pace * static_cast<double>(total - done)));
  }

  std::string bar() const {
    if (bar_width < kNarrowestBar) return "";
    const double share = static_cast<double>(done) / static_cast<double>(total);
    const std::string filled(static_cast<std::size_t>(share * static_cast<double>(bar_width)), '=');
    return fmt::format("[{:{}}] ", filled, bar_width);
  }

  void draw(const Tensor* loss) {
    const std::string text = figures(loss);
    const std::int64_t columns = usable_columns(options.output);
    // The bar only ever shrinks to make room, so it does not jitter with the lengths of the figures.
    bar_width = std::min(bar_width, columns - std::ssize(options.label) - std::ssize(text) - 3);
    // Padding with spaces covers the previous line without an escape code, which not every terminal knows.
    const std::string line = fmt::format("\r{0:{1}.{1}}", options.label + bar() + text, columns);
    std::fputs(line.c_str(), options.output);
    std::fflush(options.output);
    drawn_at = Clock::now();
    visible = true;
  }

  void erase() {
    if (!std::exchange(visible, false)) return;
    std::fprintf(options.output, "\r%*s\r", static_cast<int>(usable_columns(options.output)), "");
    std::fflush(options.output);
  }

  std::int64_t total;
  ProgressOptions options;
  bool on_terminal;
  std::int64_t done = 0;
  std::int64_t bar_width = kWidestBar;
  bool visible = false;
  Clock::time_point started_at = Clock::now();
  std::optional<Clock::time_point> drawn_at;
};

Progress::Progress(std::int64_t total_steps, ProgressOptions options) {
  if (total_steps < 0) detail::fail("Progress: the number of steps is {}, but it cannot be negative.", total_steps);
  if (options.output == nullptr) detail::fail("Progress: the output is null.");
  self_ = std::make_unique<Implementation>(total_steps, std::move(options));
}

Progress::Progress(Progress&&) noexcept = default;
Progress& Progress::operator=(Progress&&) noexcept = default;
Progress::~Progress() = default;

void Progress::step(const Tensor& loss) {
  // Checked at every step, so that a program fails alike with and without a terminal.
  if (loss.size() != 1) detail::fail("Progress: the loss must have one element, but it has shape {}.", loss.shape());
  self_->step(&loss);
}

void Progress::step() { self_->step(nullptr); }

void Progress::clear() { self_->erase(); }

}  // namespace weft
