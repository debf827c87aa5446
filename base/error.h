/* The one error convention: a function that can fail returns 0 or a positive errno, and says why
 * in the `struct error` that is its last parameter. */
#pragma once

#include <errno.h>

struct error {
    int code;
    char message[640];
};

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
int error_set_system(struct error *err, const char *format, ...) PRINTF_LIKE(2);
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Tells the compiler and the analyser that a failure is never 0. */
static inline int error_code(int code)
{
    if (code == 0)
        __builtin_unreachable();
    return code;
}

/* Each fills `err` and gives its code: `return fail(err, EINVAL, "no column %s", name);` */
#define fail(err, code, ...) error_code(error_set(err, code, __VA_ARGS__))
#define fail_memory(err) fail(err, ENOMEM, "out of memory")
/* Takes the code from errno, and appends its description. */
#define fail_system(err, ...) error_code(error_set_system(err, __VA_ARGS__))
/* Keeps the code, and puts "CONTEXT: " before the message. */
#define fail_within(err, ...) error_code(error_prefix(err, __VA_ARGS__))
