// What the carried libraries need from GCC's runtime, and GCC 8's lacks. Each is written in terms of what it has.
#include <cxxabi.h>
#include <pthread.h>

#include <condition_variable>
#include <exception>
#include <new>
#include <string>

// Exported under the name to which carry.py changes the uses of `symbol`.
#define BACKPORT(symbol) asm("sprat_private_" symbol) __attribute__((visibility("default")))

namespace sprat::backports {

[[noreturn]] void call_terminate(void* exception) noexcept BACKPORT("__cxa_call_terminate");
[[noreturn]] void throw_bad_array_new_length() BACKPORT("_ZSt28__throw_bad_array_new_lengthv");
void shrink(std::string& text) BACKPORT("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7reserveEv");
void wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock)
    BACKPORT("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
void add_reference(void* const* pointer) noexcept BACKPORT("_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv");
void release(void** pointer) noexcept BACKPORT("_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv");
double widen(_Float16 half) BACKPORT("__extendhfdf2");

// std::exception_ptr's copy constructor and destructor, which today's headers would expand into the two above.
void copy(void** to, void* const* from) noexcept asm("_ZNSt15__exception_ptr13exception_ptrC1ERKS0_");
void destroy(void** pointer) noexcept asm("_ZNSt15__exception_ptr13exception_ptrD1Ev");

void call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

void throw_bad_array_new_length() { throw std::bad_array_new_length(); }

void shrink(std::string& text) { std::string(text).swap(text); }

void wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}

void add_reference(void* const* pointer) noexcept {
  void* kept = nullptr;
  copy(&kept, pointer);
}

void release(void** pointer) noexcept { destroy(pointer); }

double widen(_Float16 half) { return half; }

}  // namespace sprat::backports
