/* The change feed: the difference between two snapshots, a job for each partition. */
#ifndef HUDIC_CHANGES_FEED_H
#define HUDIC_CHANGES_FEED_H

#include "changes/lens.h"
#include "table/changes.h"

typedef enum {
    HUDIC_CHANGE_NONE,
    HUDIC_CHANGE_INSERT,
    HUDIC_CHANGE_UPDATE,
    HUDIC_CHANGE_DELETE,
    HUDIC_CHANGE_UPDATE_BEFORE
} hudic_change_type;

/* Immutable, so threads share it. */
typedef struct {
    hudic_setting setting;
    hudic_arena arena;
    hudic_field output;
    size_t *output_columns; /* of the table; HUDIC_NO_FIELD is `_change_type` */
    bool gives_before;

    hudic_lens whole;  /* what is compared, and the output */
    uint8_t *compared; /* for each of its columns */
    hudic_lens shown;  /* the output */
    hudic_lens bare;   /* only keys */
} hudic_feed;

hudic_status hudic_feed_open(const hudic_setting *setting, const hudic_query *query,
                             hudic_feed **out, hudic_error *err);
void hudic_feed_close(hudic_feed *feed);

hudic_status hudic_feed_start(const hudic_feed *feed, const hudic_changed_partition *partition,
                              hudic_job **out, hudic_error *err);

/* Appends members to an open JSON object. */
void hudic_feed_describe(const hudic_feed *feed, hudic_buffer *json);

/* Emits the rows of a lens's batch whose `types` are not HUDIC_CHANGE_NONE. */
hudic_status hudic_feed_emit(const hudic_feed *feed, const hudic_lens *lens, hudic_worker *worker,
                             const hudic_column *batch, const uint8_t *types, hudic_error *err);

#endif
