/* Every leaf's levels describe all the structs and lists above it. Each of those is built from its
 * first leaf, and the other leaves are then checked to agree. */
#include "format/parquet/read/nested.h"

#include "base/text.h"

typedef struct {
    hudic_context *ctx;
    hudic_decode_scratch *scratch;
    const hudic_selection *selection;
    hudic_pq_leaf *next_leaf;
    hudic_error *err;
} assembly;

/* A column on the way from the next leaf to the top. */
typedef struct target {
    const hudic_pq_node *node;
    hudic_column *column;
    struct target *parent;
    size_t first;     /* of the rows that are being added */
    size_t row, item; /* how far a later leaf has come in a list that the first one built */
} target;

/* The rows that a block adds to one column. */
typedef struct {
    size_t count, nulls;
    uint8_t valid[HUDIC_PQ_BLOCK]; /* not filled in for a simple block */
} new_rows;

static hudic_status disagreement(hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_CORRUPT, "its levels contradict each other");
}

static void find_rows(const hudic_pq_node *node, const hudic_pq_block *block, bool leaf_repeats,
                      new_rows *restrict rows) {
    size_t count = block->count;
    uint32_t defined = node->defined, present = 0;
    rows->count = count;
    rows->nulls = 0;
    if (block->is_simple) return;
    if (leaf_repeats) {
        size_t n = 0;
        for (size_t i = 0; i < count; i++) {
            rows->valid[n] = block->definitions[i] >= defined;
            n += (block->repetitions[i] <= node->repetition) &
                 (block->definitions[i] >= node->exists);
        }
        rows->count = count = n;
    } else {
        for (size_t i = 0; i < count; i++)
            rows->valid[i] = block->definitions[i] >= defined;
    }
    for (size_t i = 0; i < count; i++)
        present += rows->valid[i];
    rows->nulls = count - present;
}

/* Makes room for the rows and marks their nulls, without adding to the length. */
static hudic_status prepare_rows(const hudic_pq_sink *sink, const new_rows *rows) {
    hudic_column *column = sink->column;
    HUDIC_TRY(hudic_column_reserve(sink->ctx, column, rows->count, sink->err));
    if (!rows->nulls) return HUDIC_OK;
    HUDIC_TRY(
        hudic_column_allow_nulls(sink->ctx, column, rows->count + sink->rows_to_come, sink->err));
    memcpy(column->valid + column->length, rows->valid, rows->count);
    return HUDIC_OK;
}

static hudic_status append_offsets(const hudic_pq_node *list, const hudic_pq_block *block,
                                   hudic_column *column, hudic_error *err) {
    const hudic_pq_node *item = list->children;
    size_t length = column->length, end = (size_t)column->offsets[length];
    for (size_t i = 0; i < block->count; i++) {
        uint32_t repetition = block->repetitions[i], definition = block->definitions[i];
        length += (repetition <= list->repetition) & (definition >= list->exists);
        end += (repetition <= item->repetition) & (definition >= item->exists);
        column->offsets[length] = (int32_t)end;
    }
    column->length = length;
    if (end > INT32_MAX)
        return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "lists pass the limit of 2^31 items in one batch");
    return HUDIC_OK;
}

/* Whether a later leaf begins each list at the same item as the first one did. */
static bool offsets_agree(target *list, const hudic_pq_block *block) {
    const hudic_pq_node *node = list->node, *item = node->children;
    for (size_t i = 0; i < block->count; i++) {
        uint32_t repetition = block->repetitions[i], definition = block->definitions[i];
        if (repetition <= node->repetition && definition >= node->exists &&
            (list->row == list->column->length ||
             (size_t)list->column->offsets[list->row++] != list->item))
            return false;
        list->item += (repetition <= item->repetition) & (definition >= item->exists);
    }
    return true;
}

/* Text is still in the first-level cache now, and a batch of it would be in none. */
static bool is_valid_text(hudic_pq_leaf *leaf, const hudic_column *column, size_t first) {
    size_t start = (size_t)column->offsets[first], end = (size_t)column->offsets[column->length];
    return hudic_pq_leaf_uses_valid_dictionary(leaf) ||
           hudic_is_ascii(column->values + start, end - start);
}

static hudic_status append_values(hudic_pq_leaf *leaf, const hudic_pq_block *block,
                                  const new_rows *rows, hudic_buffer *work,
                                  const hudic_pq_sink *sink) {
    size_t first = sink->column->length;
    HUDIC_TRY(hudic_pq_values_take(&leaf->values, block->values, work, sink));
    if (leaf->is_text_valid) leaf->is_text_valid = is_valid_text(leaf, sink->column, first);
    if (rows->nulls) hudic_pq_spread(sink->column, block->values.count, rows->valid, rows->count);
    return HUDIC_OK;
}

static hudic_status append_block(const assembly *a, hudic_pq_leaf *leaf,
                                 const hudic_pq_block *block, size_t rows_to_come,
                                 const target *to) {
    hudic_pq_sink sink = {a->ctx, to->column, rows_to_come, a->err};
    hudic_type type = to->node->field->type;
    new_rows rows;
    find_rows(to->node, block, leaf->node->repetition > 0, &rows);
    if (type == HUDIC_TYPE_NULL)
        return hudic_column_append_nulls(a->ctx, to->column, rows.count, a->err);
    HUDIC_TRY(prepare_rows(&sink, &rows));
    if (hudic_type_is_list(type)) return append_offsets(to->node, block, to->column, a->err);
    if (type != HUDIC_TYPE_STRUCT)
        return append_values(leaf, block, &rows, &a->scratch->work, &sink);
    to->column->length += rows.count;
    return HUDIC_OK;
}

static hudic_status read_leaf(const assembly *a, hudic_pq_leaf *leaf, target *targets) {
    for (target *to = targets; to; to = to->parent) {
        to->row = to->first;
        if (hudic_type_is_list(to->node->field->type))
            to->item = (size_t)to->column->offsets[to->first];
    }
    hudic_pq_progress progress = {.rest = *a->selection};
    hudic_pq_block block;
    while (!hudic_pq_is_done(&progress)) {
        HUDIC_TRY(hudic_pq_block_next(leaf, a->scratch, &progress, &block, a->err));
        for (target *to = targets; to; to = to->parent) {
            if (to->node->first_leaf == leaf->node->first_leaf)
                HUDIC_TRY(append_block(a, leaf, &block, progress.rest.count, to));
            else if (hudic_type_is_list(to->node->field->type) && !offsets_agree(to, &block))
                return disagreement(a->err);
        }
    }
    return HUDIC_OK;
}

static bool lists_agree(const hudic_column *column, size_t first) {
    const int32_t *offsets = column->offsets;
    if (offsets[0] || (size_t)offsets[column->length] != column->children->length) return false;
    bool stray = false;
    if (column->valid)
        for (size_t row = first; row < column->length; row++)
            stray |= !column->valid[row] & (offsets[row] != offsets[row + 1]);
    return !stray;
}

static bool members_agree(const hudic_column *column, size_t first) {
    bool stray = false;
    for (size_t i = 0; i < column->field->child_count; i++) {
        const hudic_column *member = &column->children[i];
        if (member->length != column->length) return false;
        if (!column->valid || member->field->type == HUDIC_TYPE_NULL) continue;
        for (size_t row = first; row < column->length; row++)
            stray |= !column->valid[row] & !hudic_column_is_null(member, row);
    }
    return !stray;
}

static hudic_status read_node(assembly *a, const hudic_pq_node *node, hudic_column *column,
                              target *parent) {
    target to = {.node = node, .column = column, .parent = parent, .first = column->length};
    HUDIC_TRY(hudic_column_reserve(a->ctx, column, a->selection->count, a->err));
    if (!node->children) return read_leaf(a, a->next_leaf++, &to);
    for (size_t i = 0; i < node->field->child_count; i++)
        HUDIC_TRY(read_node(a, &node->children[i], &column->children[i], &to));
    bool agree = hudic_type_is_list(node->field->type) ? lists_agree(column, to.first)
                                                       : members_agree(column, to.first);
    return agree ? HUDIC_OK : disagreement(a->err);
}

hudic_status hudic_pq_assemble(const hudic_pq_node *node, hudic_pq_leaf *leaves,
                               hudic_decode_scratch *scratch, const hudic_selection *selection,
                               hudic_column *out, hudic_error *err) {
    assembly a = {leaves->ctx, scratch, selection, leaves, err};
    return read_node(&a, node, out, NULL);
}
