/* An error is a code from the public header and a message that names the cause. */
#pragma once

#include <hindstat/hindstat.h>

struct hst_error {
    int code;
    char message[1024];
};

__attribute__((format(printf, 3, 4))) void hst_error_set(struct hst_error *err, int code,
                                                         const char *format, ...);
/* Adds ": " and the text of errno. The code follows from errno. */
__attribute__((format(printf, 2, 3))) void hst_error_set_errno(struct hst_error *err,
                                                               const char *format, ...);
/* Puts context, and ": ", before the message. */
__attribute__((format(printf, 2, 3))) void hst_error_prefix(struct hst_error *err,
                                                            const char *format, ...);

/* The code of an error that was set. Always negative, in a way that analysers can see. */
static inline int hst_error_code(const struct hst_error *err)
{
    return err->code < 0 ? err->code : HST_EIO;
}

/* Each fills `err` and gives its code. */
#define hst_fail(err, code, ...) (hst_error_set(err, code, __VA_ARGS__), (code))
#define hst_fail_errno(err, ...) (hst_error_set_errno(err, __VA_ARGS__), hst_error_code(err))
#define hst_fail_in(err, ...) (hst_error_prefix(err, __VA_ARGS__), hst_error_code(err))
#define hst_fail_memory(err) hst_fail(err, HST_ENOMEM, "out of memory")
