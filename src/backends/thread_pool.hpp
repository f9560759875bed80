// The CPU's threads, behind one parallel loop.
#pragma once

#include <functional>

#include "backends/backend.hpp"
#include "core/portable.hpp"

namespace nearmost {

/// The most threads that this thread's calls may use on the CPU, or 0 for the usual number.
int& thread_limit();

}  // namespace nearmost

namespace nearmost::cpu {

/// The threads that a call may use: the caller's affinity, capped by `thread_limit` or else by
/// OMP_NUM_THREADS.
int thread_count();

using RangeTask = std::function<void(int64_t begin, int64_t end)>;

/// Runs `task` over pieces of [0, count), on the caller and on as many helpers as the work is
/// worth; `item_nanoseconds` is a rough cost. The caller runs `checkpoint` between its pieces. An
/// exception from either ends the loop and is rethrown once no helper is still inside it.
/// Any number of threads may call this at once, and a forked child may too.
void parallel_for(int64_t count, double item_nanoseconds, const RangeTask& task,
                  const Checkpoint& checkpoint);

/// For a task whose single items can be long: the same checkpoint, within one. On a helper it
/// throws once the loop has ended.
void check_stop();

}  // namespace nearmost::cpu
