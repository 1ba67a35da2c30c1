/* A filter as it was written: a tree of names and literals that knows no schema. */
#ifndef HUDIC_FILTER_EXPRESSION_H
#define HUDIC_FILTER_EXPRESSION_H

#include "base/cursor.h"
#include "column/field.h"

#define HUDIC_FILTER_MAX_NESTING 256

typedef enum {
    HUDIC_EXPRESSION_OPERATOR,
    HUDIC_EXPRESSION_COLUMN,
    HUDIC_EXPRESSION_NULL,
    HUDIC_EXPRESSION_BOOL,
    HUDIC_EXPRESSION_NUMBER, /* exact, as text */
    HUDIC_EXPRESSION_DOUBLE,
    HUDIC_EXPRESSION_TEXT,
    HUDIC_EXPRESSION_BYTES,
    HUDIC_EXPRESSION_MOMENT /* a date or a timestamp */
} hudic_expression_kind;

typedef struct hudic_expression {
    hudic_expression_kind kind;
    uint16_t nesting;   /* of AND, OR and NOT */
    bool double_quoted; /* a name that may have been meant as text */
    struct hudic_expression *next;
    union {
        struct {
            hudic_filter_operator op;
            struct hudic_expression *first, *last;
        };
        struct {
            const char **names;
            size_t name_count;
        };
        hudic_bytes bytes;
        hudic_int128 nanos;
        double real;
        bool truth;
    };
} hudic_expression;

struct hudic_filter {
    hudic_arena arena;
    const hudic_expression *root;
};

/* Pushes a copy of a column or literal, for what the public functions cannot say. */
void hudic_filter_push_value(hudic_filter_builder *builder, hudic_expression value);

#endif
