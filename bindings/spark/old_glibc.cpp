// Lets the plug-in's library load on glibc 2.28, though it is linked against a later one.
//
// The linker would ask for the latest version of each function. These hidden definitions come
// first: they call the old version, or stand in for what 2.28 lacks. A test lists what is left.
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <span>

#if defined(__GLIBC__) && (defined(__x86_64__) || defined(__aarch64__))
#ifdef __x86_64__
#define DAGPOOL_FIRST_GLIBC "GLIBC_2.2.5"
#else
#define DAGPOOL_FIRST_GLIBC "GLIBC_2.17"
#endif

// The system's headers declare these names, so ours get them only in the assembler.
#define DAGPOOL_STAND_IN(Result, name, parameters)                                      \
  extern "C" [[gnu::visibility("hidden")]] Result own_##name parameters __asm__(#name); \
  extern "C" Result own_##name parameters

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl*)
#define DAGPOOL_OLD_VERSION(Result, name, parameters, arguments)    \
  extern "C" Result old_##name parameters;                          \
  __asm__(".symver old_" #name ", " #name "@" DAGPOOL_FIRST_GLIBC); \
  DAGPOOL_STAND_IN(Result, name, parameters) {                      \
    return old_##name arguments;                                    \
  }

DAGPOOL_OLD_VERSION(double, exp, (double x), (x))
DAGPOOL_OLD_VERSION(double, log, (double x), (x))
DAGPOOL_OLD_VERSION(double, log2, (double x), (x))
DAGPOOL_OLD_VERSION(double, pow, (double x, double y), (x, y))
DAGPOOL_OLD_VERSION(int, pthread_create, (void* id, void* how, void* run, void* with),
                    (id, how, run, with))
DAGPOOL_OLD_VERSION(int, pthread_join, (pthread_t id, void* result), (id, result))
DAGPOOL_OLD_VERSION(int, pthread_once, (void* once, void* run), (once, run))
DAGPOOL_OLD_VERSION(int, __pthread_key_create, (void* key, void* destroy), (key, destroy))

// A JVM always has threads.
[[gnu::visibility("hidden")]] char is_single_threaded __asm__("__libc_single_threaded") = 0;

DAGPOOL_STAND_IN(int, stat, (const char* path, void* status)) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

DAGPOOL_STAND_IN(int, fstat64, (int file, void* status)) {
  return static_cast<int>(syscall(SYS_fstat, file, status));
}

DAGPOOL_STAND_IN(int, pthread_cond_clockwait,
                 (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock,
                  const timespec* until)) {
  constexpr int64_t kSecond = 1'000'000'000;
  const auto ns_of = [](timespec time) { return time.tv_sec * kSecond + time.tv_nsec; };
  const auto now_on = [&](clockid_t id) {
    timespec now{};
    clock_gettime(id, &now);
    return ns_of(now);
  };
  const int64_t end = now_on(CLOCK_REALTIME) + ns_of(*until) - now_on(clock);
  const timespec real{end / kSecond, end % kSecond};
  return pthread_cond_timedwait(condition, mutex, &real);
}

#if __GLIBC_PREREQ(2, 35)
// Exceptions find the unwinding tables of an address by this.
DAGPOOL_STAND_IN(int, _dl_find_object, (void* address, dl_find_object* found)) {
  *found = {};
  found->dlfo_map_start = address;
  const auto look_in = [](dl_phdr_info* object, size_t /*size*/, void* wanted) {
    auto& result = *static_cast<dl_find_object*>(wanted);
    const uintptr_t offset = reinterpret_cast<uintptr_t>(result.dlfo_map_start) - object->dlpi_addr;
    bool holds_it = false;
    result.dlfo_eh_frame = nullptr;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      holds_it |= segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
      if (segment.p_type != PT_GNU_EH_FRAME) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      result.dlfo_eh_frame = reinterpret_cast<void*>(object->dlpi_addr + segment.p_vaddr);
    }
    return holds_it ? 1 : 0;
  };
  return dl_iterate_phdr(look_in, found) - 1;
}
#endif
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl*)
#endif
