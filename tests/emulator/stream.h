#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name

namespace ckpt::emulator {

/// One thread at a time may use the emulated GPU. Tasks run under this lock.
std::unique_lock<std::recursive_mutex> lock_gpu();

/// A queue of tasks. Under each schedule a stream is either eager, and runs a task when it is queued, or lazy, and
/// runs it only once the host or another stream waits for it.
class Stream {
 public:
  /// As in LibTorch, the computation has stream 0, and others come from a pool that goes round.
  static Stream& with_id(int id);
  static Stream& from_pool();

  /// Each thread has its own, at first stream 0.
  static Stream& current();
  void make_current();

  static Stream& of(CUstream_st* handle) { return *reinterpret_cast<Stream*>(handle); }
  CUstream_st* handle() { return reinterpret_cast<CUstream_st*>(this); }
  int id() const { return id_; }

  void enqueue(std::function<void()> task);

  /// The point after all tasks that a stream has been given so far.
  struct Event {
    Stream* stream;
    uint64_t tasks;

    void reach() const;
  };

  Event record();

  /// Later tasks come after the event.
  void wait_for(Event event);

  /// Runs all its tasks.
  void drain() { record().reach(); }

 private:
  explicit Stream(int id) : id_(id) {}

  int id_;
  std::deque<std::function<void()>> waiting_;
  uint64_t given_ = 0;
};

}  // namespace ckpt::emulator
