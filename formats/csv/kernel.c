/* Choosing code for the processor at run time. */
#include "formats/csv/kernel.h"

#include <pthread.h>
#include <xxhash.h>

#include "base/util.h"
#include "formats/csv/grid.h"

static const struct kernel *const KERNELS[] = {
#if defined(__x86_64__)
    &KERNEL_AVX512,
    &KERNEL_AVX2,
#elif defined(__AARCH64EL__)
    &KERNEL_NEON,
#endif
    &KERNEL_SCALAR,
};

const struct kernel *kernel_at(unsigned rank)
{
    for (size_t i = 0; i < COUNT_OF(KERNELS); i++)
        if ((!KERNELS[i]->usable || KERNELS[i]->usable()) && rank-- == 0)
            return KERNELS[i];
    return NULL;
}

size_t ascii_prefix(const char *data, size_t len)
{
    return kernel_at(0)->ascii_prefix(data, len);
}

bool is_utf8(const char *data, size_t len)
{
    return kernel_at(0)->is_utf8(data, len);
}

/* Only some builds of libxxhash have it, and only on x86. */
extern XXH64_hash_t XXH3_64bits_dispatch(const void *data, size_t len) __attribute__((weak));

/* The dispatcher sets itself up, without a lock, on its first long input. */
static void start_dispatcher(void)
{
    static const char LONG_INPUT[1024];
    XXH3_64bits_dispatch(LONG_INPUT, sizeof LONG_INPUT);
}

uint64_t block_checksum(const char *data, size_t len)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!XXH3_64bits_dispatch)
        return XXH3_64bits(data, len);
    pthread_once(&once, start_dispatcher);
    return XXH3_64bits_dispatch(data, len);
}
