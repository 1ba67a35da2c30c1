/* Errors. The code that finds a fault says what it is; callers put where it is in front. */
#ifndef HUDIC_BASE_ERROR_H
#define HUDIC_BASE_ERROR_H

#include "hudic/hudic.h"

#define HUDIC_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Both accept a NULL `err`, and escape control characters and invalid UTF-8. */
void hudic_error_set(hudic_error *err, hudic_status status, const char *format, ...)
    HUDIC_PRINTF(3);
void hudic_error_prefix(hudic_error *err, const char *format, ...) HUDIC_PRINTF(2);

/* Sets `err` and is the status. A macro, so that compilers and analysers see which it is. */
#define HUDIC_FAIL(err, status, ...) (hudic_error_set((err), (status), __VA_ARGS__), (status))

#define HUDIC_TRY(expr)                                                                            \
    do {                                                                                           \
        hudic_status try_ = (expr);                                                                \
        if (try_ != HUDIC_OK) return try_;                                                         \
    } while (0)

/* On failure, puts "context: " in front of the message. */
#define HUDIC_TRY_CTX(expr, err, ...)                                                              \
    do {                                                                                           \
        hudic_status try_ = (expr);                                                                \
        if (try_ != HUDIC_OK) {                                                                    \
            hudic_error_prefix((err), __VA_ARGS__);                                                \
            return try_;                                                                           \
        }                                                                                          \
    } while (0)

#define HUDIC_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define HUDIC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HUDIC_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
