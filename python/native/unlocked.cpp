#include "python/native/unlocked.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tooling/process.hpp"

namespace dynreduce::python {
namespace {

/// PyTorch's limit holds for NumPy's arrays too, since those are what a DataLoader's workers
/// mostly reduce. PyTorch may be imported at any time, so each call looks until it is there.
void follow_pytorch_once_imported() {
  static bool imported = false;
  static PyObject* const modules = Py_NewRef(PyImport_GetModuleDict());
  // A search would add 25 ns to each call, so it is made only when the number of modules changes.
  static Py_ssize_t modules_searched = 0;
  if (imported || modules_searched == PyDict_Size(modules)) return;
  modules_searched = PyDict_Size(modules);
  imported = PyDict_GetItemString(modules, "torch._C") != nullptr;
  void* const library = imported ? dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return;
  // at::get_num_threads(), which is what torch.get_num_threads() calls, and needs no GIL.
  follow_thread_limit(reinterpret_cast<int (*)()>(dlsym(library, "_ZN2at15get_num_threadsEv")));
}

void run_signal_handlers() {
  // Python runs them only in the main thread, so others need not wait for the GIL.
  if (syscall(SYS_gettid) != getpid()) return;
  const nanobind::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace

Unlocked::Unlocked() : interruptible_(run_signal_handlers) {
  follow_pytorch_once_imported();
  state_ = PyEval_SaveThread();
}

Unlocked::~Unlocked() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // While it exits, Python before 3.14 ends a daemon thread here by unwinding its stack, which
    // would abort the process. Like later releases, we let the thread sleep until the end.
    while (true) pause();
  }
}

}  // namespace dynreduce::python
