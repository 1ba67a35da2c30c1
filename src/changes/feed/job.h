/* The state of a changed partition's job, which three files share. Each calls only those below it:
 *
 *   feed_job.c     the phases that compare and emit
 *   feed_spill.c   SPILL, and reading what it wrote
 *   file_groups.c  COLLECT, and reading the table's files */
#ifndef HUDIC_CHANGES_FEED_JOB_H
#define HUDIC_CHANGES_FEED_JOB_H

#include "changes/feed/diff_table.h"
#include "changes/spilled_rows.h"
#include "column/key_filter.h"

/* Which rows of a file group are compared. */
typedef enum { HUDIC_ALL_ROWS, HUDIC_LOG_KEYS, HUDIC_NO_ROWS } hudic_group_extent;

typedef struct {
    hudic_group_extent extent;
    bool is_stale;           /* a schema change has made its old rows read differently */
    bool has_old_to_emit;    /* not counting repeated keys */
    atomic_bool has_updates; /* likewise */
    atomic_bool has_copies;  /* SEARCH found further rows of a changed key in it */
} hudic_feed_group;

typedef bool (*hudic_group_test)(const hudic_feed_group *group);

/* The records in one side's files, by the extent of their groups. */
typedef struct {
    _Atomic uint64_t by_extent[HUDIC_NO_ROWS];
} hudic_feed_records;

/* In the order in which they are spilled. */
typedef enum {
    HUDIC_OLD_ROWS,
    HUDIC_UNCOMPARED_KEYS,
    HUDIC_NEW_ROWS,
    HUDIC_SPILLED_SETS
} hudic_spilled_set;

typedef struct {
    enum { HUDIC_UNSPILLED, HUDIC_SPILLING, HUDIC_SPILLED, HUDIC_SPILL_ABANDONED } state;
    atomic_bool lacks_room;
    hudic_key_filter log_keys;
    hudic_key_filter old_keys; /* of the sets before the new rows; only while it is spilling */
    hudic_spilled_rows sets[HUDIC_SPILLED_SETS];
    _Atomic uint64_t log_key_count;
    hudic_feed_records old_records, new_records;
    size_t partition_count;
    uint64_t *costs;

    /* What the current phase spills or reads, and where its rows go. */
    hudic_spilled_set set;
    hudic_consumer consume;
    hudic_group_test is_wanted;
} hudic_feed_spill;

typedef struct {
    hudic_compound_job compound;
    hudic_feed *feed;
    const hudic_changed_partition *partition;
    hudic_deferred_inserts *deferred;
    enum { HUDIC_COMPARES, HUDIC_INSERTS_NEW_KEYS, HUDIC_INSERTS_BY_COMPARING } kind;
    bool has_newer;
    uint64_t stored_bytes;     /* of its slices */
    hudic_read_cache **caches; /* for each file group; most are NULL */
    hudic_feed_spill spill;

    /* The state of the current pass. */
    hudic_key_table *log_keys;
    hudic_diff_table diff;
    hudic_batch_list old_rows;         /* as they were read */
    hudic_batch_list updates, inserts; /* as they are emitted */
    bool searches_for_new_keys, repeats_differ, hashes_rows;

    const hudic_keyed_reader *reader; /* of the current phase */
    hudic_feed_group groups[];        /* for each file group, in the current pass */
} hudic_feed_job;

/* ---- file_groups.c ---- */

/* Decides the extent of a group, and gives `consume` the keys of its new log blocks. */
hudic_status hudic_feed_collect(hudic_feed_job *job, size_t group, hudic_decode_scratch *scratch,
                                hudic_key_consumer consume, hudic_error *err);
/* A stage whose `step` calls that for each group. */
hudic_stage hudic_feed_collecting_stage(const hudic_feed_job *job, hudic_step step);

/* Adds to `*count` the records of one side of a group, if it has that side. */
hudic_status hudic_feed_count_records(const hudic_feed_job *job, size_t group, bool newer,
                                      hudic_decode_scratch *scratch, _Atomic uint64_t *count,
                                      hudic_error *err);
/* Has the job's `reader` read one side of a group, if it has that side. `keys` may be NULL. */
hudic_status hudic_feed_read_group(hudic_feed_job *job, size_t group, bool newer,
                                   const hudic_key_table *keys, hudic_consumer consume,
                                   hudic_error *err);
const hudic_keyed_reader *hudic_feed_reader_of_old_rows(const hudic_feed_job *job);

bool hudic_feed_can_look_keys_up(const hudic_feed_job *job);
bool hudic_feed_has_extent(const hudic_feed_job *job, hudic_group_extent extent);
/* Whether a key of the new rows may have copies among the rows that are not compared. */
bool hudic_feed_may_hide_new_keys(const hudic_feed_job *job);

/* ---- feed_spill.c ---- */

/* Takes back the pass that is starting, and starts it again when the spill is done or abandoned. */
hudic_status hudic_feed_spill_start(hudic_feed_job *job, hudic_error *err);
void hudic_feed_spill_release(hudic_feed_spill *spill);

hudic_status hudic_feed_spill_start_pass(hudic_feed_job *job, hudic_error *err);
/* Sets up a stage that reads the rows of the pass, of the groups that pass `is_wanted` (NULL: all).
 * It sets the job's `reader` to the one that gave them, which has the columns of any phase. */
void hudic_feed_spill_read(hudic_feed_job *job, hudic_spilled_set set, hudic_consumer consume,
                           hudic_group_test is_wanted);

/* Adds the output for the rows whose `types` are `type` to the job's updates or inserts. Inserts go
 * through a file once the job spills. Many threads may call it. */
hudic_status hudic_feed_set_aside(hudic_feed_job *job, const hudic_column *batch,
                                  const uint8_t *types, hudic_change_type type, hudic_error *err);

#endif
