#include "emulator/fiber.h"

#include <ucontext.h>

#include "emulator/guarded_memory.h"

namespace ckpt::emulator {
namespace {

constexpr size_t kStackBytes = 32 << 10;

Fiber* running = nullptr;

/// `__builtin_longjmp` may not share a function with `__builtin_setjmp`.
[[gnu::noinline, gnu::no_sanitize_address]] void jump(void** to) {
  __builtin_longjmp(to, 1);
}

[[gnu::noinline, gnu::no_sanitize_address]] void switch_context(void** from, void** to) {
  if (__builtin_setjmp(from) == 0) jump(to);
}

}  // namespace

[[gnu::no_sanitize_address]] Fiber::Fiber(void (*body)()) : body_(body) {
  // Stacks that all began at the same place in a page would compete for the same few lines of the cache.
  static size_t count = 0;
  const size_t stagger = count++ % 64 * 64;
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack.ss_sp = map_between_guards(kStackBytes);
  context.uc_stack.ss_size = kStackBytes - stagger;
  makecontext(&context, start, 0);
  running = this;
  if (__builtin_setjmp(resumer_) == 0) setcontext(&context);
}

void Fiber::start() {
  yield();  // Back to the constructor.
  running->body_();
}

void Fiber::resume() {
  running = this;
  switch_context(resumer_, own_);
}

void Fiber::yield() {
  switch_context(running->own_, running->resumer_);
}

}  // namespace ckpt::emulator
