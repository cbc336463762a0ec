// Goes before a kernel's source, so that the host's compiler can build it.
#include <math.h>
#include <string.h>

static struct { unsigned x; } threadIdx, blockIdx;
static void (*yield_at_barrier)();

#define __global__
#define __device__
#define __launch_bounds__(threads) int MostThreads() { return threads; } static
#define __shared__ static
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))

static void __syncthreads() {
  const unsigned thread = threadIdx.x;
  yield_at_barrier();
  threadIdx.x = thread;
}

// The only assembly converts between `x` and the half in `bits`.
#define asm(...)                                                  \
  if (strstr(#__VA_ARGS__, "cvt.f32.f16"))                        \
    x = __builtin_bit_cast(_Float16, bits);                       \
  else                                                            \
    bits = __builtin_bit_cast(unsigned short, (_Float16)x)

// Every parameter is a pointer, but for the last.
template <class... Parameters>
static void Describe(void (*)(Parameters...), int* pointers, int* bytes) {
  *pointers = sizeof...(Parameters) - 1;
  ((*bytes = sizeof(Parameters)), ...);
}

template <class... Parameters>
static void Call(void (*kernel)(Parameters...), void** arguments) {
  struct InOrder {
    InOrder(decltype(kernel) function, Parameters... values) { function(values...); }
  };
  InOrder{kernel, *static_cast<Parameters*>(*arguments++)...};
}

#include SOURCE

extern "C" void Signature(int* pointers, int* bytes) { Describe(run, pointers, bytes); }

extern "C" void RunThread(unsigned group, unsigned thread, void** arguments, void (*yield)()) {
  blockIdx.x = group;
  threadIdx.x = thread;
  yield_at_barrier = yield;
  Call(run, arguments);
}
