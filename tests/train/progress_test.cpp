#include "weft/train/progress.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

/// Gives each test a pseudo-terminal.
class ProgressOnTerminal : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(master_ >= 0 && ::grantpt(master_) == 0 && ::unlockpt(master_) == 0);
    terminal_ = ::fdopen(::open(::ptsname(master_), O_WRONLY | O_NOCTTY), "w");
    ASSERT_NE(terminal_, nullptr);
    resize(100);
  }

  void TearDown() override {
    if (terminal_ != nullptr) std::fclose(terminal_);
    ::close(master_);
  }

  void resize(unsigned short columns) const {
    const winsize size{24, columns, 0, 0};
    ASSERT_EQ(::ioctl(master_, TIOCSWINSZ, &size), 0);
  }

  /// What was written since the last call. A terminal delivers late, so a mark tells when all has come. The mark goes
  /// past the stream's buffer, so anything left unflushed is missed.
  std::string written() const {
    std::string text;
    EXPECT_EQ(::write(::fileno(terminal_), "$", 1), 1);
    for (char next = 0; ::read(master_, &next, 1) == 1 && next != '$';) text += next;
    return text;
  }

  std::FILE* terminal_ = nullptr;

 private:
  int master_ = ::posix_openpt(O_RDWR | O_NOCTTY);
};

const std::string kErased = "\r" + std::string(99, ' ') + "\r";

TEST_F(ProgressOnTerminal, ShowsTheShareLossRateAndTimeLeft) {
  Progress progress(10, {.label = "epoch 3", .interval = 0, .output = terminal_});
  progress.step(scalar(0.25));
  EXPECT_THAT(written(), MatchesRegex("\repoch 3 \\[={3} {27}\\]  1/10  loss 0\\.2500  [0-9.]+ steps/s  0:0. left +"));
  progress.step();
  EXPECT_THAT(written(), MatchesRegex("\repoch 3 \\[={6} {24}\\]  2/10  [0-9.]+ steps/s  0:0. left +"));
}

TEST_F(ProgressOnTerminal, CountsALongWaitInHours) {
  Progress progress(1'000'000, {.output = terminal_});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  progress.step();
  EXPECT_THAT(written(), testing::ContainsRegex(" [0-9]+:[0-5][0-9]:[0-5][0-9] left"));
}

TEST_F(ProgressOnTerminal, ReadsTheLossOnlyToRedraw) {
  const Tensor unreadable = placeholder(Shape{});
  Progress progress(10, {.interval = 3600, .output = terminal_});
  progress.step(scalar(1.0));
  EXPECT_THAT(written(), HasSubstr("loss 1.000"));
  EXPECT_NO_THROW(progress.step(unreadable));
  EXPECT_EQ(written(), "");
  EXPECT_THROW(Progress(10, {.output = terminal_}).step(unreadable), Error);
}

TEST_F(ProgressOnTerminal, FitsAnyWidth) {
  Progress progress(1000, {.label = "training", .interval = 0, .output = terminal_});
  for (unsigned short columns = 120; columns > 0; --columns) {
    resize(columns);
    progress.step(scalar(0.5));
    const std::string line = written();
    EXPECT_EQ(line.size(), columns);  // the carriage return, and every column but the last
    EXPECT_TRUE(columns < 70 || line.find("left") != std::string::npos) << line;
  }
}

TEST_F(ProgressOnTerminal, ErasesItselfAtTheLastStepAndStaysAway) {
  {
    Progress progress(2, {.interval = 0, .output = terminal_});
    progress.step();
    EXPECT_THAT(written(), HasSubstr("1/2"));
    progress.step();
    EXPECT_EQ(written(), kErased);
    progress.step();
  }
  EXPECT_EQ(written(), "");
}

TEST_F(ProgressOnTerminal, ErasesItselfWhenClearedOrDestroyed) {
  {
    Progress progress(10, {.interval = 0, .output = terminal_});
    progress.step();
    progress.clear();
    EXPECT_THAT(written(), testing::EndsWith(kErased));
    progress.step();
    EXPECT_THAT(written(), HasSubstr("2/10"));
  }
  EXPECT_EQ(written(), kErased);
}

TEST(Progress, NeitherWritesNorReadsTheLossWithoutATerminal) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  Progress progress(3, {.interval = 0, .output = file.get()});
  for (int step = 0; step < 3; ++step) progress.step(placeholder(Shape{}));
  progress.clear();
  EXPECT_EQ(std::ftell(file.get()), 0);
}

TEST(Progress, RefusesBadArguments) {
  EXPECT_THAT([] { Progress(-1); }, testing::ThrowsMessage<Error>(HasSubstr("negative")));
  EXPECT_THAT([] { Progress(1, {.output = nullptr}); }, testing::ThrowsMessage<Error>(HasSubstr("null")));
  EXPECT_THAT([] { Progress(1).step(zeros({2})); }, testing::ThrowsMessage<Error>(HasSubstr("shape [2]")));
}

}  // namespace
}  // namespace weft
