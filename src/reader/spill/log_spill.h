/* The logs of a slice, spilled once in partitions of the buckets, for a merge that would otherwise
 * read them in too many passes. Its passes go by ranges of base rows, as pass.h describes.
 *
 *   [BASE_KEYS -> LOG_KEYS -> MATCH] -> RECORDS -> READY       any stage -> ABANDONED
 *
 * The first three are those of base_join.h, and are needed if base rows are matched by key.
 * RECORDS    Spills each record and delete that a pass to come will have, with its bucket.
 * READY      A pass gets chunks (chunk.h) in place of the slice's blocks.
 * ABANDONED  There was no room in memory or on the disk. The passes read the logs instead.
 *
 * 1. All versions of a key have one bucket, and a partition has them in log order.
 * 2. A bucket is the same as without spilling, so a merge may start to spill between two passes,
 *    and parts of a slice agree whichever of them spill. The exception is a merge by key in no
 *    order, whose plain passes go by hash alone. It must not have emitted anything.
 * 3. If every record that wins is emitted as it is stored, only the merger's columns are spilled.
 *    The passes then mark those records, and the last one reads them all from the logs. A
 *    rewrite spills whole each record that may take a base row's place: by key, those whose key is
 *    in the base file, and by position, all. */
#ifndef HUDIC_READER_SPILL_LOG_SPILL_H
#define HUDIC_READER_SPILL_LOG_SPILL_H

#include "reader/emit.h"

typedef struct hudic_log_spill hudic_log_spill;

/* For the buckets of the pass that has just been started, and of those after it. Close `*out` also
 * after a failure. */
hudic_status hudic_log_spill_open(hudic_pass *pass, hudic_log_spill **out, hudic_error *err);
/* Accepts NULL. */
void hudic_log_spill_close(hudic_log_spill *spill);

/* Sets up the next stage, but for its `step`, which calls the following. A stage without items
 * means that it is READY or ABANDONED. The pass must then be started again. */
hudic_status hudic_log_spill_advance(hudic_log_spill *spill, hudic_stage *next, hudic_error *err);
hudic_status hudic_log_spill_step(hudic_log_spill *spill, hudic_decode_scratch *scratch,
                                  size_t item, hudic_error *err);

/* The rest are for a pass that `is_spilled`. */

/* Gives the pass its chunks, until it ends. */
hudic_status hudic_log_spill_start_pass(hudic_log_spill *spill, hudic_error *err);
void hudic_log_spill_end_pass(hudic_log_spill *spill);

/* Tells an emitter that has started the pass where its log records are. */
hudic_status hudic_log_spill_direct_emitter(hudic_log_spill *spill, hudic_emitter *emitter,
                                            hudic_error *err);

#endif
