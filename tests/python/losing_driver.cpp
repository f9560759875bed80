// A Vulkan driver that is lavapipe, until the function that LOST_IN names finds the device lost.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int kDeviceLost = -4;

using Finder = void* (*)(void* owner, const char* name);
using Function = int (*)(uint64_t, uint64_t, uint64_t, uint64_t);

void* real(const char* name) { return dlsym(dlopen("libvulkan_lvp.so", RTLD_NOW), name); }

Finder find_in_device = nullptr;
Function submit = nullptr;
Function wait = nullptr;

int call(std::string_view name, Function function, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  const char* lost = std::getenv("LOST_IN");  // NOLINT(concurrency-mt-unsafe)
  return lost != nullptr && name == lost ? kDeviceLost : function(a, b, c, d);
}

void* find_losing(void* device, const char* name) {
  void* found = find_in_device(device, name);
  if (std::string_view(name) == "vkQueueSubmit") {
    submit = reinterpret_cast<Function>(found);
    const Function losing = [](auto... words) { return call("submit", submit, words...); };
    return reinterpret_cast<void*>(losing);
  }
  if (std::string_view(name) == "vkWaitSemaphores") {
    wait = reinterpret_cast<Function>(found);
    const Function losing = [](auto... words) { return call("wait", wait, words...); };
    return reinterpret_cast<void*>(losing);
  }
  return found;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these
extern "C" int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return reinterpret_cast<int (*)(uint32_t*)>(real(__func__))(version);
}

extern "C" void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
  void* found = reinterpret_cast<Finder>(real(__func__))(instance, name);
  if (std::string_view(name) != "vkGetDeviceProcAddr") return found;
  find_in_device = reinterpret_cast<Finder>(found);
  return reinterpret_cast<void*>(&find_losing);
}
// NOLINTEND(readability-identifier-naming)
