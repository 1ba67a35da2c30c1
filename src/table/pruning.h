/* Ruling out partitions by their paths. A query returns the values that the files hold, so a path
 * counts only for what it proves of them. */
#ifndef HUDIC_TABLE_PRUNING_H
#define HUDIC_TABLE_PRUNING_H

#include "filter/predicate.h"
#include "table/partitioning.h"

typedef struct {
    hudic_context *ctx;
    const hudic_partitioning *partitioning;
    const hudic_field *schema;
    const hudic_predicate *predicate; /* bound to `schema`; NULL rules nothing out */
    bool has_meta_fields;
    const uint8_t *may_stray; /* for each column: a path proves nothing of it. NULL: none */
} hudic_pruner;

/* Sets `*keep` unless no row at or below the folder can pass. `is_partition` says that the folder
 * is known to be a whole partition path, and not just the start of one. */
hudic_status hudic_pruner_test(const hudic_pruner *pruner, const char *path, bool is_partition,
                               bool *keep, hudic_error *err);

#endif
