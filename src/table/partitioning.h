/* How a table makes partition paths from column values, and what a path tells of them. */
#ifndef HUDIC_TABLE_PARTITIONING_H
#define HUDIC_TABLE_PARTITIONING_H

#include "column/column.h"
#include "table/properties.h"

#define HUDIC_DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"
#define HUDIC_OLD_DEFAULT_PARTITION "default"

typedef struct {
    const char *const *fields;
    size_t field_count;
    bool hive_style, url_encoded;
    bool drops_columns;    /* data files lack the partition columns */
    bool slashes_in_dates; /* a date's dashes are written as slashes */
    bool has_old_default;  /* HUDIC_OLD_DEFAULT_PARTITION stands for null */
    bool spells_values;    /* paths hold the values themselves, and not, say, formatted times */
} hudic_partitioning;

/* Nothing in `out` points into `properties`. */
hudic_status hudic_partitioning_read(hudic_arena *arena, const hudic_properties *properties,
                                     hudic_partitioning *out, hudic_error *err);

/* What follows `field=` at the start of `text`, or NULL. */
const char *hudic_skip_partition_label(const char *text, const char *field);

/* Replaces each %XX in place, and returns the new size. */
size_t hudic_percent_decode(char *text, size_t size);

/* Appends the value that `path` gives the partition field with that index, as Spark reads it. */
hudic_status hudic_partitioning_value(hudic_context *ctx, const hudic_partitioning *partitioning,
                                      const char *path, size_t field, hudic_column *out,
                                      hudic_error *err);

#endif
