/* For tests of decoders: bytes go in, and JSON or an error comes out. Schemas and expected JSON are
 * spelled with ' for ", to spare the backslashes. */
#ifndef HUDIC_TESTS_DECODING_H
#define HUDIC_TESTS_DECODING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/avro/avro.h"
#include "storage/storage.h"

/* The bytes of a string literal, which may hold NULs. */
#define LITERAL(text)                                                                              \
    { (const uint8_t *)(text), sizeof(text) - 1 }

typedef hudic_status (*decoding_run)(hudic_context *ctx, const void *input, hudic_buffer *out,
                                     hudic_error *err);

/* `run` must give `status`, and `text` as its whole output or as part of its error. It is then run
 * with each allocation failing in turn, and must say so and leave nothing allocated. */
void decoding_expect(const char *name, decoding_run run, const void *input, hudic_status status,
                     const char *text);

void decoding_put_json(hudic_buffer *out, const char *text);
void decoding_put_big_endian(hudic_buffer *out, uint64_t value, size_t size);
void decoding_put_varint(hudic_buffer *out, uint64_t value);
/* The rows as JSON, with blanks between them. */
void decoding_put_rows(hudic_buffer *out, const hudic_column *column);

hudic_status decoding_schema(hudic_context *ctx, const char *text, hudic_avro_schema **out,
                             hudic_error *err);

/* An open file with this content, which is gone once it is closed. Its reads count in `ctx`. */
typedef struct {
    hudic_store *store;
    hudic_file *file;
    char path[64];
} decoding_file;
decoding_file decoding_file_open(hudic_context *ctx, const void *bytes, size_t size);
void decoding_file_close(decoding_file *file);

#endif
