// Calling a driver's library that is not linked, so that nearmost loads on a machine without it.
#pragma once

#include <dlfcn.h>

#include <algorithm>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {

template <std::size_t Length>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Length]) { std::copy_n(name, Length, text); }
  char text[Length];
};

template <class Function>
struct Loaded;

template <class Result, class... Parameters>
struct Loaded<Result(Parameters...)> {
  template <void* (*Library)(), SymbolName Name>
  static Result call(Parameters... arguments) {
    static auto* const function = reinterpret_cast<Result (*)(Parameters...)>(
        Library() != nullptr ? dlsym(Library(), Name.text) : nullptr);
    if (function == nullptr)
      throw DeviceError(message("the driver's libraries here lack ", Name.text, "; update them"));
    return function(arguments...);
  }
};

}  // namespace nearmost

/// The function of that name in `library()`, with the type that its header gives it.
#define NEARMOST_FUNCTION_OF(library, name) nearmost::Loaded<decltype(name)>::call<library, #name>
