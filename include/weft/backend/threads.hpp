#pragma once

namespace weft {

/// The most threads that a kernel started from this thread may use, the caller included.
int num_threads();

/// Sets the limit for the whole process. It starts as `WEFT_NUM_THREADS`, or else as the cores that the process may run
/// on, within its CPU quota.
void set_num_threads(int count);

/// Lowers the limit for the calling thread while it lives.
class ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int previous_;
};

}  // namespace weft
