// The way back from wgpu-native's abort.
#include "backends/webgpu/escape.hpp"

#include <csetjmp>
#include <csignal>

// No exception can pass through the frames of a signal and of Rust.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
namespace nearmost::webgpu {
namespace {

thread_local std::jmp_buf* escape = nullptr;
struct sigaction earlier{};

void on_abort(int signal) {
  if (escape != nullptr) std::longjmp(*escape, 1);
  sigaction(signal, &earlier, nullptr);
  raise(signal);
}

bool install_handler() {
  struct sigaction handler{};
  handler.sa_handler = on_abort;
  handler.sa_flags = SA_NODEFER;  // so that jumping out leaves no signal blocked
  return sigaction(SIGABRT, &handler, &earlier) == 0;
}

}  // namespace

bool survives(const std::function<void()>& action) {
  [[maybe_unused]] static const bool is_installed = install_handler();
  std::jmp_buf here;
  if (setjmp(here) != 0) {
    escape = nullptr;
    return false;
  }
  escape = &here;
  action();
  escape = nullptr;
  return true;
}

}  // namespace nearmost::webgpu
// NOLINTEND(modernize-avoid-setjmp-longjmp)
