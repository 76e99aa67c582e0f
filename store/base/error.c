#include "store/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct hst_error *err, const char *cause)
{
    size_t used = strlen(err->message);
    if (snprintf(err->message + used, sizeof(err->message) - used, ": %s", cause) < 0)
        err->message[used] = '\0';
}

static int code_of_errno(int number)
{
    switch (number) {
    case ENOMEM:
        return HST_ENOMEM;
    case EACCES:
    case EPERM:
    case EROFS:
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return HST_EACCESS;
    default:
        return HST_EIO;
    }
}

void hst_error_set(struct hst_error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    err->code = code;
}

void hst_error_set_errno(struct hst_error *err, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);

    char text[128];
    append_cause(err, strerror_r(number, text, sizeof(text)));
    err->code = code_of_errno(number);
}

void hst_error_prefix(struct hst_error *err, const char *format, ...)
{
    struct hst_error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    append_cause(err, cause.message);
}
