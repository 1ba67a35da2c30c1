/* What must hold of all that a parser accepts, and ways to read it that several targets share. */
#ifndef HUDIC_FUZZ_CHECKS_H
#define HUDIC_FUZZ_CHECKS_H

#include "column/column.h"
#include "support/harness.h"

#define FUZZ_MOST_ROWS 512 /* of a selection */

void fuzz_check_field(const hudic_field *field);
void fuzz_check_json(hudic_bytes json);

/* The layout that column.h promises. If the values are sound too, some are printed. */
void fuzz_check_column(const hudic_column *column, size_t length);

/* Some of `total` rows: the first ones on turn 0, then runs and lists anywhere. */
hudic_selection fuzz_select(fuzz_run *run, size_t turn, uint64_t total,
                            uint32_t rows[FUZZ_MOST_ROWS]);

/* Empty columns for a decoder of Avro datums. */
typedef struct {
    hudic_column batch;
    hudic_column **wanted; /* every `step`th of them, and NULL for the others */
} fuzz_record;
hudic_status fuzz_record_init(fuzz_run *run, const hudic_field *schema, size_t step,
                              fuzz_record *out);
/* Checks the columns if `status` is good, and releases them. */
void fuzz_record_finish(fuzz_run *run, fuzz_record *record, hudic_status status, size_t length);

/* Describes a scan, reads its first batches and releases it. */
hudic_status fuzz_drain(fuzz_run *run, hudic_scan *scan);

#endif
