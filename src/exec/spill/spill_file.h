/* A private temporary file of batches. It is created by the first write, and has no name, so that a
 * killed process leaves nothing behind. Threads may write and read at once. A file system lets only
 * one thread write a file at a time, so those that meet get a file each, up to a few: the stripes.
 */
#ifndef HUDIC_EXEC_SPILL_SPILL_FILE_H
#define HUDIC_EXEC_SPILL_SPILL_FILE_H

#include "column/column.h"

typedef struct hudic_spill_file hudic_spill_file;

/* `folder` NULL: the system's for temporary files. */
hudic_status hudic_spill_file_create(hudic_context *ctx, const char *folder, hudic_spill_file **out,
                                     hudic_error *err);
/* Accepts NULL. */
void hudic_spill_file_close(hudic_spill_file *file);

/* Whether it could not be created or written, as on a disk that is full or read-only. */
bool hudic_spill_file_has_failed(const hudic_spill_file *file);

/* Where one batch is. */
typedef struct {
    uint64_t place; /* its stripe and its offset there */
    uint64_t size;
} hudic_spill_extent;

/* No column of `batch` may be zeroed. */
hudic_status hudic_spill_file_write(hudic_spill_file *file, const hudic_column *batch,
                                    hudic_spill_extent *out, hudic_error *err);

/* Appends the rows to those columns of `batch` that are not zeroed, and adds to its length. It has
 * the schema that was written. */
hudic_status hudic_spill_file_read(hudic_spill_file *file, hudic_spill_extent extent,
                                   hudic_column *batch, hudic_error *err);

#endif
