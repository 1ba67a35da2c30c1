/* Statistics that describe a file, such as its torn blocks and its pruned rows. A scan may open a
 * file many times: after backing off for lack of memory, and in each pass of a change feed. Only
 * the first count of each file is kept. */
#ifndef HUDIC_READER_FILE_COUNTS_H
#define HUDIC_READER_FILE_COUNTS_H

#include "base/memory/context.h"

typedef struct hudic_file_counts hudic_file_counts;

/* With `shared`, `*out` is another reference to that. Release it with the function below. */
hudic_status hudic_file_counts_open(hudic_context *ctx, hudic_file_counts *shared,
                                    hudic_file_counts **out, hudic_error *err);
void hudic_file_counts_release(hudic_file_counts *counts);

/* Adds `amount` to the context's counter, unless it has one for `path`. For any thread. */
hudic_status hudic_file_counts_add(hudic_file_counts *counts, hudic_counter counter,
                                   const char *path, uint64_t amount, hudic_error *err);

#endif
