// Runs a grid on the host, with a fiber for each thread of a block.
//
// Each warp runs alone as far as the next barrier, in an order that flips from block to block, so
// a missing barrier gives wrong values. Every access is checked against the launch's allocations.
#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 1 << 18;
enum Wait { FINISHED, AT_BARRIER, AT_SHUFFLE };
struct Allocation { uintptr_t start, size, read, written; };

jmp_buf scheduler, fibers[MAX_THREADS];
Wait waits[MAX_THREADS];
unsigned long long offered[WARP], published[WARP];
alignas(64) char stacks[MAX_THREADS][STACK_BYTES], nowhere[4096];
unsigned fibers_made;

void (*kernel)(void**);
void** arguments;
Allocation* allocations;
unsigned allocation_count;
const char* fault;

}  // namespace

extern "C" {

struct Index { unsigned x; } threadIdx, blockIdx;

static void pause_at(Wait wait) {
  waits[threadIdx.x] = wait;
  if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

static void fiber() {
  for (;;) {
    pause_at(FINISHED);
    kernel(arguments);
  }
}

static void make_fiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[fibers_made], 0, STACK_BYTES};
  makecontext(&context, fiber, 0);
  threadIdx.x = fibers_made++;
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

static bool in_step(unsigned first, unsigned count) {
  for (unsigned t = first; t < first + count; ++t)
    if (!fault && waits[t] != waits[first]) fault = "threads diverge at a barrier or a shuffle";
  return !fault;
}

static void run_block(unsigned threads, bool backward) {
  do {
    for (unsigned n = 0; n < threads; n += WARP) {
      const unsigned first = backward ? threads - WARP - n : n;
      do {
        for (unsigned t = 0; t < WARP; ++t) resume(first + (backward ? WARP - 1 - t : t));
        memcpy(published, offered, sizeof offered);
      } while (in_step(first, WARP) && waits[first] == AT_SHUFFLE);
    }
  } while (in_step(0, threads) && waits[0] == AT_BARRIER);
}

void __syncthreads() { pause_at(AT_BARRIER); }

unsigned long long host_shuffle(unsigned mask, unsigned long long value, unsigned bit) {
  if (mask != 0xffffffffu || bit >= WARP) fault = "a shuffle does not name one whole warp";
  offered[threadIdx.x % WARP] = value;
  pause_at(AT_SHUFFLE);
  return published[(threadIdx.x ^ bit) % WARP];
}

void* host_touch(const char* at, unsigned long size, unsigned long alignment, bool writes) {
  const uintptr_t address = (uintptr_t)at;
  for (Allocation* a = allocations; a < allocations + allocation_count; ++a) {
    if (address < a->start || address + size > a->start + a->size) continue;
    if (address & (alignment - 1)) break;
    (writes ? a->written : a->read) += size;
    return (void*)at;
  }
  fault = "an access is out of bounds or misaligned";
  return nowhere;
}

const char* host_launch(void (*entry)(void**), void** given, unsigned blocks, unsigned threads,
                        Allocation* reachable, unsigned count, bool cooperates) {
  static bool backward;
  kernel = entry, arguments = given, allocations = reachable, allocation_count = count;
  fault = nullptr;
  while (fibers_made < threads) make_fiber();
  for (blockIdx.x = blocks; !fault && blockIdx.x--;) {
    if (cooperates) run_block(threads, backward = !backward);
    else for (threadIdx.x = threads; threadIdx.x--;) kernel(arguments);
  }
  // A fault leaves fibers in the middle of a kernel.
  if (fault) fibers_made = 0;
  return fault;
}
}
