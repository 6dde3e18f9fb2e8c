#ifndef SMALLNN_TEST_EMULATOR_FIBER_H
#define SMALLNN_TEST_EMULATOR_FIBER_H

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

namespace smallnn::emulator {

/// A stack, and a function suspended on it. Unlike `boost::context::fiber` it may be abandoned
/// without an exception, as the threads of a failed launch are.
class Fiber {
public:
  Fiber() = default;
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;
  ~Fiber() { Allocator().deallocate(stack); }

  /// The next `resume` calls `newBody`, which must suspend and not return. Neighbours take
  /// different `number`s, so that their frames fall into different cache sets.
  void restart(void (*newBody)(), unsigned number) {
    const size_t stagger = number % 64 * size_t{192};
    body = newBody;
    other = boost::context::detail::make_fcontext(static_cast<char *>(stack.sp) - stagger,
                                                  kStackBytes - stagger, enter);
  }

  void resume() { jump(); }
  void suspend() { jump(); }

private:
  using Allocator = boost::context::protected_fixedsize_stack;

  /// As much local memory as a CUDA thread can have.
  static constexpr size_t kStackBytes = 512 << 10;

  static void enter(boost::context::detail::transfer_t from) {
    auto *self = static_cast<Fiber *>(from.data);
    self->other = from.fctx;
    self->body();
  }

  void jump() { other = boost::context::detail::jump_fcontext(other, this).fctx; }

  boost::context::stack_context stack = Allocator(kStackBytes).allocate();
  void (*body)() = nullptr;
  /// Whichever of the fiber and its resumer is not running.
  boost::context::detail::fcontext_t other = nullptr;
};

} // namespace smallnn::emulator

#endif
