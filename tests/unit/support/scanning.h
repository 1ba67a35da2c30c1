/* Whole scans through the public interface, with an allocator and a file system that fail on
 * demand. Rows are compared by a digest that does not depend on their order. */
#ifndef HUDIC_TESTS_SCANNING_H
#define HUDIC_TESTS_SCANNING_H

#include <stdatomic.h>

#include "support/decoding.h"

#define CORPUS_TABLE(name) TABLES name "/table"

typedef struct {
    const char *table;
    const char *options; /* `key=value` pairs with blanks between them; `hudic.changes.before` asks
                            for changes */
    const char *where;   /* or NULL */
} scanning_case;

/* Between them: every kind of rule, merger, log block and query. It ends with a NULL table. */
extern const scanning_case scanning_cases[];

typedef struct {
    uint64_t rows, sum;
} scanning_digest;

/* What is to go wrong. Counts start from 1; 0 is never. */
typedef struct {
    size_t failing_allocation, failing_read;
    size_t cancelling_allocation; /* the scan is cancelled from within it */
    size_t last_batch;            /* the scan is released after it */

    atomic_size_t allocations, reads, live_bytes;
    hudic_scan *_Atomic scan;
    hudic_scan_statistics statistics;
} scanning_faults;

/* Runs the case with `extra` options, and checks that all memory has been given back. */
hudic_status scanning_run(const scanning_case *query, const char *extra, scanning_faults *faults,
                          scanning_digest *out, hudic_error *err);

/* The digest of a run in which nothing goes wrong. */
scanning_digest scanning_expect_rows(const scanning_case *query, const char *extra,
                                     scanning_faults *faults);

/* Adds a batch to the digest, and releases it. */
void scanning_digest_batch(const struct ArrowSchema *schema, struct ArrowArray *batch,
                           scanning_digest *digest);

/* The step that visits about `trials` of `count` points; 1 if HUDIC_FULL_SWEEPS is set. */
size_t scanning_stride(size_t count, size_t trials);

#endif
