/* Takes the place of CUDA's header of this name when a .cu file is compiled as host C++. So kernels
 * need no change, if they are launched by cudaLaunchKernelEx(). It uses no C++ library.
 */
#ifndef STOKER_TESTS_SIM_CUDA_RUNTIME_H
#define STOKER_TESTS_SIM_CUDA_RUNTIME_H

#include "../launch.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names
#undef __launch_bounds__
#define __launch_bounds__(...)

/* The toolkit defines this as nothing on the host, which would give each thread its own copy. */
#undef __shared__
#define __shared__ shared_memory_is_not_simulated

template <typename Number> Number __shfl_xor_sync(unsigned mask, Number value, int distance)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = sim_shuffle(mask, bits, threadIdx.x ^ static_cast<unsigned>(distance));
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}
// NOLINTEND(bugprone-reserved-identifier)

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments... arguments)
{
    auto call = [=] { kernel(arguments...); };
    using Call = decltype(call);
    static_assert(__is_trivially_copyable(Call), "kernel arguments are copied as bytes");
    auto body = [](const void *closure) { (*static_cast<const Call *>(closure))(); };
    return sim_launch(config, body, &call, sizeof call);
}

/* Threads run one at a time. */
template <typename Number> Number atomicAdd(Number *target, Number addend)
{
    Number before = *target;
    *target += addend;
    return before;
}

#endif
