#include "emulator/stream.h"

#include <vector>

#include "emulator/card.h"

// Nothing here is destroyed, since tensors are freed on streams until the program ends.

namespace ckpt::emulator {
namespace {

constexpr int kPooledStreams = 32;

thread_local int current_id = 0;

}  // namespace

std::unique_lock<std::recursive_mutex> lock_gpu() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

Stream& Stream::with_id(int id) {
  static auto* const streams = [] {
    auto* made = new std::vector<Stream>;
    for (int next = 0; next <= kPooledStreams; ++next) made->push_back(Stream(next));
    return made;
  }();
  return streams->at(id);
}

Stream& Stream::from_pool() {
  const auto lock = lock_gpu();
  static int taken = 0;
  return with_id(1 + taken++ % kPooledStreams);
}

Stream& Stream::current() {
  return with_id(current_id);
}

void Stream::make_current() {  // NOLINT(readability-make-member-function-const): it hands this stream out
  current_id = id_;
}

void Stream::enqueue(std::function<void()> task) {
  const auto lock = lock_gpu();
  waiting_.push_back(std::move(task));
  ++given_;
  const bool computes = id_ == 0;
  if (computes == (schedule() == Schedule::kLate)) drain();
}

Stream::Event Stream::record() {
  const auto lock = lock_gpu();
  return {this, given_};
}

void Stream::wait_for(Event event) {
  enqueue([event] { event.reach(); });
}

void Stream::Event::reach() const {
  const auto lock = lock_gpu();
  while (stream->given_ - stream->waiting_.size() < tasks) {
    const std::function<void()> task = std::move(stream->waiting_.front());
    stream->waiting_.pop_front();
    task();
  }
}

}  // namespace ckpt::emulator
