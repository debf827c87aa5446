#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *cause)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
}

int error_set(struct error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    return err->code = code;
}

int error_set_system(struct error *err, const char *format, ...)
{
    char description[128];
    err->code = errno ? errno : EIO;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append(err, strerror_r(err->code, description, sizeof description));
    return err->code;
}

int error_prefix(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    if (strlen(err->message) + strlen(": ") + strlen(cause.message) >= sizeof err->message)
        return (*err = cause).code; /* the cause matters more than its context */
    append(err, cause.message);
    return err->code;
}
