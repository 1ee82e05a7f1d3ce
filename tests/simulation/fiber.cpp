#include "simulation/fiber.hpp"

#include <sys/mman.h>

#include <new>
#include <vector>

namespace dynreduce::simulation {

#if defined(__x86_64__)

// swapcontext makes a system call each time, and a kernel switches for every word it exchanges.
extern "C" void dynreduce_switch_stacks(void** suspended, void* resumed);
asm(R"(
  .pushsection .text
  .globl dynreduce_switch_stacks
  .hidden dynreduce_switch_stacks
dynreduce_switch_stacks:
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  ret
  .popsection
)");

void Fiber::start(void (*body)(), std::span<std::byte> stack) {
  constexpr int saved_registers = 6;
  auto* const top = reinterpret_cast<void**>(stack.data() + stack.size());
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(body);
  stack_pointer_ = top - 2 - saved_registers;
}

void Fiber::switch_to(Fiber& next) {
  dynreduce_switch_stacks(&stack_pointer_, next.stack_pointer_);
}

#else

void Fiber::start(void (*body)(), std::span<std::byte> stack) {
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack.data();
  context_.uc_stack.ss_size = stack.size();
  makecontext(&context_, body, 0);
}

void Fiber::switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

#endif

std::span<std::byte> fiber_stack(std::size_t number) {
  constexpr std::size_t guard_bytes = 64 << 10;
  constexpr std::size_t stack_bytes = 256 << 10;
  static std::vector<std::byte*> stacks;
  while (stacks.size() <= number) {
    void* const memory = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, guard_bytes, PROT_NONE) != 0) {
      throw std::bad_alloc();
    }
    stacks.push_back(static_cast<std::byte*>(memory) + guard_bytes);
  }
  // Staggered tops keep the threads' frames out of each other's cache sets.
  return {stacks[number], stack_bytes - number % 64 * 320};
}

}  // namespace dynreduce::simulation
