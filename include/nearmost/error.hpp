// The exceptions that nearmost throws. It never aborts or prints.
#pragma once

#include <stdexcept>

namespace nearmost {

/// An argument has a value that the call cannot accept. Nothing was changed.
class ValueError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// An array has an element type that the call cannot accept. Nothing was changed.
class TypeError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A user's kernel does not compile. The text has the compiler's log.
class CompileError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A file is damaged, or is not of a kind that nearmost reads. A file that cannot be opened or
/// written throws std::filesystem::filesystem_error.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device is missing, is out of memory or failed.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace nearmost
