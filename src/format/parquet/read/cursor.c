/* Reads and tests the rows of one top-level column. */
#include "column/dictionary.h"
#include "format/parquet/read/nested.h"

struct hudic_parquet_cursor {
    const hudic_pq_node *node;
    hudic_pq_leaf leaves[];
};

static hudic_pq_leaf *init_leaves(hudic_context *ctx, hudic_parquet *parquet,
                                  const hudic_pq_node *node, hudic_pq_leaf *next) {
    if (!node->children) hudic_pq_leaf_init(next++, ctx, parquet, node);
    for (size_t i = 0; node->children && i < node->field->child_count; i++)
        next = init_leaves(ctx, parquet, &node->children[i], next);
    return next;
}

hudic_status hudic_parquet_cursor_open(hudic_context *ctx, hudic_parquet *parquet, size_t column,
                                       hudic_parquet_cursor **out, hudic_error *err) {
    const hudic_pq_node *node = &parquet->root.children[column];
    *out = hudic_calloc(ctx, 1, sizeof **out + node->leaf_count * sizeof(hudic_pq_leaf));
    if (!*out) return hudic_no_memory(ctx, err);
    (*out)->node = node;
    init_leaves(ctx, parquet, node, (*out)->leaves);
    return HUDIC_OK;
}

void hudic_parquet_cursor_close(hudic_parquet_cursor *cursor) {
    if (!cursor) return;
    for (size_t i = 0; i < cursor->node->leaf_count; i++)
        hudic_pq_leaf_release(&cursor->leaves[i]);
    hudic_free(cursor);
}

static hudic_status check_selection(const hudic_parquet_cursor *cursor,
                                    const hudic_selection *selection, hudic_error *err) {
    uint64_t rows = hudic_parquet_rows(cursor->leaves->parquet);
    if (!selection->count ||
        (selection->first < rows && hudic_pq_selected_row(selection, selection->count - 1) < rows))
        return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_INVALID, "rows beyond the end of the file were asked for");
}

static hudic_status finish(hudic_parquet_cursor *cursor, hudic_status status, hudic_error *err) {
    if (status == HUDIC_OK) return status;
    for (size_t i = 0; i < cursor->node->leaf_count; i++)
        hudic_pq_leaf_drop_page(&cursor->leaves[i]);
    hudic_error_prefix(err, "column %s", cursor->node->field->name);
    return status;
}

hudic_status hudic_parquet_cursor_read(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                                       const hudic_selection *selection, hudic_column *out,
                                       hudic_error *err) {
    HUDIC_TRY(check_selection(cursor, selection, err));
    cursor->leaves->is_text_valid = cursor->node->field->type == HUDIC_TYPE_STRING;
    hudic_status status =
        hudic_pq_assemble(cursor->node, cursor->leaves, scratch, selection, out, err);
    return finish(cursor, status, err);
}

bool hudic_parquet_cursor_read_valid_text(const hudic_parquet_cursor *cursor) {
    return cursor->leaves->is_text_valid;
}

static hudic_status append_indices(hudic_pq_leaf *leaf, const hudic_pq_block *block, size_t total,
                                   hudic_column *out, hudic_error *err) {
    uint32_t taken[HUDIC_PQ_BLOCK + 1];
    uint32_t *indices = (uint32_t *)out->values + out->length;
    HUDIC_TRY(hudic_pq_values_indexes(&leaf->values, block->values, taken, err));
    if (block->values.count == block->count) {
        memcpy(indices, taken, block->count * sizeof *indices);
    } else {
        HUDIC_TRY(hudic_column_allow_nulls(leaf->ctx, out, total - out->length, err));
        taken[block->values.count] = 0;
        uint8_t *valid = out->valid + out->length;
        for (size_t i = 0, next = 0; i < block->count; i++) {
            bool has_value = block->definitions[i] == leaf->node->defined;
            indices[i] = has_value ? taken[next] : 0;
            valid[i] = has_value;
            next += has_value;
        }
    }
    out->length += block->count;
    return HUDIC_OK;
}

static hudic_status read_indices(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                 const hudic_selection *selection, hudic_column *out,
                                 hudic_error *err) {
    uint64_t last = hudic_pq_selected_row(selection, selection->count - 1);
    out->field = hudic_field_of(HUDIC_TYPE_INT32);
    for (hudic_selection rest = *selection; rest.count;) {
        HUDIC_TRY(hudic_pq_leaf_seek(leaf, scratch, &rest, err));
        if (last >= leaf->group->end_row || !hudic_pq_leaf_uses_valid_dictionary(leaf)) {
            hudic_column_release(out);
            return HUDIC_OK;
        }
        if (!out->values) HUDIC_TRY(hudic_column_reserve(leaf->ctx, out, selection->count, err));
        hudic_pq_progress progress = {.rest = hudic_pq_rows_before(&rest, leaf->page.end_row)};
        hudic_pq_block block;
        while (!hudic_pq_is_done(&progress)) {
            HUDIC_TRY(hudic_pq_block_next(leaf, scratch, &progress, &block, err));
            HUDIC_TRY(append_indices(leaf, &block, selection->count, out, err));
        }
    }
    return hudic_dictionary_attach(leaf->ctx, out, &leaf->dictionary, err);
}

hudic_status hudic_parquet_cursor_read_dictionary(hudic_parquet_cursor *cursor,
                                                  hudic_decode_scratch *scratch,
                                                  const hudic_selection *selection,
                                                  hudic_column *out, hudic_error *err) {
    *out = (hudic_column){0};
    if (!selection->count || cursor->node->field->type != HUDIC_TYPE_STRING) return HUDIC_OK;
    HUDIC_TRY(check_selection(cursor, selection, err));
    return finish(cursor, read_indices(cursor->leaves, scratch, selection, out, err), err);
}

static hudic_status test_rows(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                              const hudic_selection *selection, const hudic_value_test *test,
                              uint8_t *passes, hudic_error *err) {
    hudic_column rows = {0};
    cursor->leaves->is_text_valid = false;
    hudic_status status = hudic_column_init(cursor->leaves->ctx, cursor->node->field, &rows, err);
    if (status == HUDIC_OK)
        status = hudic_pq_assemble(cursor->node, cursor->leaves, scratch, selection, &rows, err);
    if (status == HUDIC_OK) status = test->test(test->state, &rows, passes, err);
    hudic_column_release(&rows);
    return status;
}

static hudic_status test_dictionary(const hudic_pq_leaf *leaf, const hudic_value_test *test,
                                    uint8_t *passes, hudic_error *err) {
    const hudic_column *dictionary = &leaf->dictionary;
    hudic_column copy = {0};
    hudic_status status = hudic_column_init(leaf->ctx, dictionary->field, &copy, err);
    if (status == HUDIC_OK)
        status =
            hudic_column_append_range(leaf->ctx, &copy, dictionary, 0, dictionary->length, err);
    if (status == HUDIC_OK) status = hudic_column_append_nulls(leaf->ctx, &copy, 1, err);
    if (status == HUDIC_OK) status = test->test(test->state, &copy, passes, err);
    hudic_column_release(&copy);
    return status;
}

static hudic_status find_dictionary_filter(hudic_pq_leaf *leaf, const hudic_value_test *test,
                                           const uint8_t **out, hudic_error *err) {
    hudic_pq_dictionary_filter *filters = leaf->filters;
    while (filters && filters->identity != test->identity)
        filters = filters->next;
    if (!filters) {
        filters = hudic_alloc(leaf->ctx, 1,
                              sizeof *filters + leaf->dictionary.length + 1 + HUDIC_PADDING);
        if (!filters) return hudic_no_memory(leaf->ctx, err);
        hudic_status status = test_dictionary(leaf, test, filters->passes, err);
        if (status != HUDIC_OK) {
            hudic_free(filters);
            return status;
        }
        filters->identity = test->identity;
        filters->next = leaf->filters;
        leaf->filters = filters;
    }
    *out = filters->passes;
    return HUDIC_OK;
}

static hudic_status look_up_block(hudic_pq_leaf *leaf, const hudic_pq_block *block,
                                  const uint8_t *filters, uint8_t *restrict passes,
                                  hudic_error *err) {
    uint32_t rows[HUDIC_PQ_BLOCK + 1];
    HUDIC_TRY(hudic_pq_values_indexes(&leaf->values, block->values, rows, err));
    if (block->values.count == block->count) {
        for (size_t i = 0; i < block->count; i++)
            passes[i] = filters[rows[i]];
        return HUDIC_OK;
    }
    uint32_t null_row = (uint32_t)leaf->dictionary.length, defined = leaf->node->defined;
    rows[block->values.count] = null_row;
    for (size_t i = 0, taken = 0; i < block->count; i++) {
        bool has_value = block->definitions[i] == defined;
        uint32_t row = rows[taken];
        passes[i] = filters[has_value ? row : null_row];
        taken += has_value;
    }
    return HUDIC_OK;
}

/* For rows of the current page, which uses the dictionary. */
static hudic_status look_up_rows(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                 const hudic_selection *selection, const hudic_value_test *test,
                                 uint8_t *passes, hudic_error *err) {
    const uint8_t *filters = NULL;
    HUDIC_TRY(find_dictionary_filter(leaf, test, &filters, err));
    hudic_pq_progress progress = {.rest = *selection};
    hudic_pq_block block;
    while (!hudic_pq_is_done(&progress)) {
        HUDIC_TRY(hudic_pq_block_next(leaf, scratch, &progress, &block, err));
        HUDIC_TRY(look_up_block(leaf, &block, filters, passes, err));
        passes += block.count;
    }
    return HUDIC_OK;
}

static hudic_status test_pages(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                               hudic_selection rest, const hudic_value_test *test, uint8_t *passes,
                               hudic_error *err) {
    hudic_pq_leaf *leaf = cursor->leaves;
    while (rest.count) {
        if (cursor->node->children) return test_rows(cursor, scratch, &rest, test, passes, err);
        HUDIC_TRY(hudic_pq_leaf_seek(leaf, scratch, &rest, err));
        hudic_selection in_page = hudic_pq_rows_before(&rest, leaf->page.end_row);
        if (leaf->values.encoding == HUDIC_PQ_RLE_DICTIONARY)
            HUDIC_TRY(look_up_rows(leaf, scratch, &in_page, test, passes, err));
        else
            HUDIC_TRY(test_rows(cursor, scratch, &in_page, test, passes, err));
        passes += in_page.count;
    }
    return HUDIC_OK;
}

hudic_status hudic_parquet_cursor_test(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                                       const hudic_selection *selection,
                                       const hudic_value_test *test, uint8_t *passes,
                                       hudic_error *err) {
    HUDIC_TRY(check_selection(cursor, selection, err));
    return finish(cursor, test_pages(cursor, scratch, *selection, test, passes, err), err);
}
