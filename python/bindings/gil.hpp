// Taking and releasing the GIL, also in a daemon thread that outlives the interpreter.
//
// Before Python 3.14 such a thread is ended by unwinding its stack when it asks for the GIL, which
// would abort the process at the first destructor. It is put to sleep instead, as 3.14 does.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>

namespace nearmost::python {

[[noreturn]] inline void sleep_for_ever() {
  while (true) pause();
}

/// Runs something that may ask for the GIL.
template <class Step>
auto unless_exiting(const Step& step) {
  try {
    return step();
  } catch (...) {
    if (!std::current_exception()) sleep_for_ever();  // no C++ exception: the thread is being ended
    throw;
  }
}

class ReleaseGil {
 public:
  ReleaseGil() = default;
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil() {
    unless_exiting([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class TakeGil {
 public:
  TakeGil() {
    if (PyGILState_GetThisThreadState() == nullptr) sleep_for_ever();  // the interpreter is gone
    state_ = unless_exiting(PyGILState_Ensure);
  }
  TakeGil(const TakeGil&) = delete;
  TakeGil& operator=(const TakeGil&) = delete;
  ~TakeGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace nearmost::python
