/* The decode program of a schema: a tree of nodes, each of which says how its values are laid out
 * and which column they make. Names and logical types are resolved when it is built. */
#ifndef HUDIC_FORMAT_AVRO_NODE_H
#define HUDIC_FORMAT_AVRO_NODE_H

#include "format/avro/avro.h"

typedef enum {
    HUDIC_AVRO_NULL,
    HUDIC_AVRO_BOOLEAN,
    HUDIC_AVRO_INT,
    HUDIC_AVRO_LONG,
    HUDIC_AVRO_FLOAT,
    HUDIC_AVRO_DOUBLE,
    HUDIC_AVRO_BYTES, /* strings too */
    HUDIC_AVRO_FIXED,
    HUDIC_AVRO_ENUM,
    HUDIC_AVRO_ARRAY, /* maps too, which are laid out as arrays of key and value */
    HUDIC_AVRO_RECORD,
    HUDIC_AVRO_UNION
} hudic_avro_kind;

#define HUDIC_AVRO_VARIABLE UINT64_MAX
#define HUDIC_AVRO_NO_BRANCH UINT32_MAX

typedef struct hudic_avro_node {
    hudic_avro_kind kind;
    bool ignored;  /* a member that a projection leaves out: it has no column */
    uint64_t size; /* bytes of every value, or HUDIC_AVRO_VARIABLE */
    /* The item of an array, the fields of a record, the branches of a union. Uses of a named type
     * share them. */
    const struct hudic_avro_node *children;
    const hudic_bytes *symbols;
    size_t count; /* of children or symbols */
    uint32_t null_branch;
    /* The branch that gives a union its type. With none, it is a struct of its other branches. */
    uint32_t main_branch;
    size_t leaves, height; /* of the field, with named types written out */
    const char *type_name; /* such as "long" or "array"; of a named type, without its namespace */
    hudic_field field;
} hudic_avro_node;

/* Whether the node is a union of null and one other type, as nearly every column is. */
static inline bool hudic_avro_is_optional(const hudic_avro_node *node) {
    return node->kind == HUDIC_AVRO_UNION && node->count == 2 &&
           node->null_branch != HUDIC_AVRO_NO_BRANCH;
}

struct hudic_avro_schema {
    hudic_arena arena;
    hudic_avro_node root;
};

/* The part of a record that `paths` name, as for hudic_avro_read_container(). */
hudic_status hudic_avro_project(hudic_arena *arena, const hudic_avro_node *record,
                                const char *const *paths, size_t path_count, hudic_avro_node *out,
                                hudic_error *err);

/* Appends `count` values that lie end to end, and moves past them. HUDIC_PADDING readable bytes
 * must follow the cursor. */
hudic_status hudic_avro_decode_run(hudic_context *ctx, const hudic_avro_node *node,
                                   hudic_cursor *in, uint64_t count, hudic_column *out,
                                   hudic_error *err);

#endif
