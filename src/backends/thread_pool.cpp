// The CPU's threads, behind one parallel loop.
#include "backends/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace nearmost::cpu {
namespace {

// Smaller pieces balance better and reach checkpoints sooner; larger ones cost less to hand out.
constexpr double kShortestPiece = 10e3;
constexpr double kLongestPiece = 2e6;
constexpr int kPiecesPerThread = 16;
// A search is a chain of short loops. Spinning this long between them saves a wake-up for each.
constexpr auto kSpinTime = std::chrono::microseconds(100);
constexpr auto kPollTime = std::chrono::milliseconds(20);

/// The cores on which a thread may run.
class Affinity {
 public:
#ifdef __linux__
  Affinity() : known_(sched_getaffinity(0, sizeof cores_, &cores_) == 0) {}

  int count() const { return known_ ? CPU_COUNT(&cores_) : all_cores(); }

  /// Moves the calling thread, whose affinity this is, to the cores of `other`.
  void follow(const Affinity& other) {
    if (!other.known_ || CPU_EQUAL(&cores_, &other.cores_)) return;
    cores_ = other.cores_;
    sched_setaffinity(0, sizeof cores_, &cores_);
  }

 private:
  cpu_set_t cores_{};
  bool known_;
#else
  int count() const { return all_cores(); }
  void follow(const Affinity& /*other*/) {}

 private:
#endif
  static int all_cores() {
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  }
};

int threads_for(const Affinity& affinity) {
  const char* setting = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const int64_t usual = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  const int64_t cap = thread_limit() > 0 ? thread_limit() : usual;
  return cap > 0 ? static_cast<int>(std::min<int64_t>(cap, affinity.count())) : affinity.count();
}

template <class Done>
void spin_until(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!done() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

struct Job {
  const RangeTask& task;
  const Affinity& affinity;
  int64_t count;
  int64_t piece;
  int seats;  ///< how many more helpers may join
  std::atomic<int64_t> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> has_failed{false};
  std::exception_ptr error{};

  /// Keeps the first exception, and hands out no more pieces.
  template <class Step>
  void attempt(const Step& step) noexcept {
    try {
      step();
    } catch (...) {
      next = count;
      if (!has_failed.exchange(true)) error = std::current_exception();
    }
  }

  void work(const Checkpoint& checkpoint) noexcept;
};

/// What this thread is doing. A checkpoint may start a loop of its own, so it is saved and
/// restored.
struct Duty {
  const Job* job = nullptr;
  const Checkpoint* checkpoint = nullptr;
};
thread_local Duty duty;

void Job::work(const Checkpoint& checkpoint) noexcept {
  const Duty outer = std::exchange(duty, {this, &checkpoint});
  attempt([&] {
    for (int64_t begin = next.fetch_add(piece); begin < count; begin = next.fetch_add(piece)) {
      task(begin, std::min(begin + piece, count));
      check_stop();
    }
  });
  duty = outer;
}

class Pool {
 public:
  /// Never destroyed, so that no thread is joined at exit. A forked child has none of the
  /// parent's threads and may find the mutex locked, so it starts a pool of its own.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void run(Job& job, const Checkpoint& checkpoint) {
    post(job);
    job.work(checkpoint);
    {
      const std::scoped_lock lock(mutex_);
      close(job);
    }
    const auto is_done = [&] { return job.helpers == 0; };
    spin_until(is_done);
    std::unique_lock lock(mutex_);
    while (!left_.wait_for(lock, kPollTime, is_done)) {
      lock.unlock();
      if (checkpoint && !job.has_failed) job.attempt(checkpoint);
      lock.lock();
    }
  }

 private:
  void post(Job& job) {
    const std::scoped_lock lock(mutex_);
    try {
      for (; helpers_ < job.seats; ++helpers_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      job.seats = std::max(1, helpers_);  // out of threads: the caller does more of the work
    }
    open_.push_back(&job);
    has_work_ = true;
    posted_.notify_all();
  }

  void close(Job& job) {
    std::erase(open_, &job);
    has_work_ = !open_.empty();
  }

  [[noreturn]] void help() {
    Affinity affinity;
    while (true) {
      spin_until([&] { return has_work_.load(); });
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helpers;
      if (--job.seats == 0) close(job);
      lock.unlock();

      affinity.follow(job.affinity);
      job.work({});

      lock.lock();
      close(job);
      if (--job.helpers == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  std::atomic<bool> has_work_{false};
  int helpers_ = 0;
};

}  // namespace

int thread_count() { return threads_for(Affinity()); }

void check_stop() {
  if (duty.job == nullptr) return;
  if (duty.job->has_failed) throw std::exception();  // never seen: the first exception is kept
  const Duty own = std::exchange(duty, {});
  if (*own.checkpoint) (*own.checkpoint)();
  duty = own;
}

void parallel_for(int64_t count, double item_nanoseconds, const RangeTask& task,
                  const Checkpoint& checkpoint) {
  const double total = static_cast<double>(count) * item_nanoseconds;
  if (total < 2 * kShortestPiece) {
    if (count > 0) task(0, count);
    return;
  }
  const Affinity affinity;
  const int threads = threads_for(affinity);
  const double piece_time =
      std::clamp(total / (threads * kPiecesPerThread), kShortestPiece, kLongestPiece);
  const int64_t piece = std::max<int64_t>(1, static_cast<int64_t>(piece_time / item_nanoseconds));
  const auto helpers = static_cast<int>(std::min<int64_t>(threads, divide_up(count, piece)) - 1);

  Job job{task, affinity, count, piece, helpers};
  if (helpers == 0) {
    job.work(checkpoint);
  } else {
    Pool::instance().run(job, checkpoint);
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace nearmost::cpu

int& nearmost::thread_limit() {
  thread_local int limit = 0;
  return limit;
}
