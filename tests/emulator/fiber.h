#pragma once

#include <cstddef>

namespace ckpt::emulator {

/// A function with a stack of its own, which runs from `resume` until it calls `yield`.
class Fiber {
 public:
  /// `body` never returns, and a fiber is never destroyed.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  void resume();
  static void yield();

 private:
  /// Of `__builtin_setjmp`, which unlike `swapcontext` makes no system call, and which sanitizers leave alone.
  using Context = void* [5];

  static void start();

  void (*body_)();
  Context own_ = {};
  Context resumer_ = {};
};

}  // namespace ckpt::emulator
