#include "reader/emit.h"

#include "base/dcheck.h"
#include "reader/pushdown.h"
#include "reader/spill/chunk.h"

static hudic_status cut_block(hudic_emitter *emitter, const hudic_row_source *block,
                              hudic_error *err) {
    const hudic_reader *reader = emitter->slice->reader;
    size_t step = hudic_batch_rows(block, reader->filter_output_mask);
    emitter->min_log_batch_rows = HUDIC_MIN(emitter->min_log_batch_rows, step);
    for (size_t first = 0; first < block->rows;) {
        hudic_log_item item = {block, block->present, block->first_id + (uint32_t)first, 0};
        size_t end = hudic_is_spilled_chunk(block)
                         ? hudic_spilled_chunk_span(block, first, &item.present)
                         : block->rows;
        item.count = (uint32_t)HUDIC_MIN(step, end - first);
        if (!HUDIC_RESERVE(reader->ctx, emitter->log_items, emitter->log_item_count + 1))
            return hudic_no_memory(reader->ctx, err);
        emitter->log_items[emitter->log_item_count++] = item;
        first += item.count;
    }
    return HUDIC_OK;
}

hudic_status hudic_emitter_use_blocks(hudic_emitter *emitter, const hudic_row_source *blocks,
                                      size_t count, hudic_error *err) {
    const hudic_reader *reader = emitter->slice->reader;
    hudic_context *ctx = reader->ctx;
    hudic_free(emitter->buffered);
    emitter->buffered = NULL;
    emitter->log_item_count = 0;
    emitter->min_log_batch_rows = SIZE_MAX;
    emitter->log_cursor_bytes = hudic_block_cursor_bytes(blocks, count, reader->filter_output_mask);
    for (size_t i = 0; i < count; i++)
        HUDIC_TRY(cut_block(emitter, &blocks[i], err));
    emitter->buffered = hudic_calloc(ctx, emitter->log_item_count, sizeof *emitter->buffered);
    if (!emitter->buffered) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < emitter->log_item_count; i++)
        emitter->buffered[i] = (hudic_record_run){.first_id = emitter->log_items[i].first_id,
                                                  .present = emitter->log_items[i].present};
    return HUDIC_OK;
}

static hudic_status prune_base(hudic_emitter *emitter, hudic_error *err) {
    const hudic_open_slice *slice = emitter->slice;
    uint64_t pruned = slice->base.rows;
    if (slice->base_rows)
        HUDIC_TRY(
            hudic_pushdown_ranges(&slice->base, &emitter->ranges, &emitter->range_count, err));
    for (size_t i = 0; i < emitter->range_count; i++)
        pruned -= emitter->ranges[i].end - emitter->ranges[i].first;
    hudic_file_counts *counts = slice->reader->file_counts;
    const hudic_slice *files = slice->read.slice;
    const char *path = files->base.path || !files->log_count ? files->base.path : files->logs->path;
    HUDIC_TRY(hudic_file_counts_add(counts, HUDIC_COUNTER_BASE_ROWS_PRUNED, path, pruned, err));
    return hudic_file_counts_add(counts, HUDIC_COUNTER_SLICES_PRUNED, path,
                                 !emitter->range_count && !slice->block_count, err);
}

hudic_status hudic_emitter_open(const hudic_open_slice *slice, hudic_emitter *out,
                                hudic_error *err) {
    size_t item_rows = hudic_batch_rows(&slice->base, slice->reader->filter_output_mask);
    uint64_t first = hudic_slice_share_start(slice->read.slice, slice->base_rows);
    *out = (hudic_emitter){
        .slice = slice,
        .rows = {first, first + hudic_slice_share(slice->read.slice, slice->base_rows)},
        .item_rows = item_rows,
        .min_log_batch_rows = SIZE_MAX,
        .base_items = (slice->base_rows + item_rows - 1) / item_rows};
    if (slice->reader->predicate) HUDIC_TRY(prune_base(out, err));
    if (!slice->block_count) return HUDIC_OK;
    return hudic_emitter_use_blocks(out, slice->blocks, slice->block_count, err);
}

void hudic_emitter_end_pass(hudic_emitter *emitter) {
    for (size_t i = 0; emitter->buffered && i < emitter->log_item_count; i++)
        hudic_column_release(&emitter->buffered[i].rows);
    emitter->pass = NULL;
    emitter->merge = NULL;
    emitter->result = NULL;
}

void hudic_emitter_close(hudic_emitter *emitter) {
    hudic_emitter_end_pass(emitter);
    for (size_t i = 0; emitter->consumed_rows && i < emitter->base_items; i++)
        hudic_free(emitter->consumed_rows[i]);
    hudic_free(emitter->consumed_rows);
    for (size_t i = 0; i < emitter->copied_count; i++)
        hudic_free(emitter->copied[i].decoded_columns);
    hudic_free(emitter->copied);
    hudic_free(emitter->ranges);
    hudic_free(emitter->log_items);
    hudic_free(emitter->buffered);
}

hudic_status hudic_emitter_start_pass(hudic_emitter *emitter, const hudic_pass *pass,
                                      hudic_stream_merge *merge, hudic_error *err) {
    HUDIC_DCHECK(!emitter->merge);
    hudic_context *ctx = emitter->slice->reader->ctx;
    emitter->pass = pass;
    emitter->merge = merge;
    emitter->rows = (hudic_row_range){pass->first_row, pass->end_row};
    if (!emitter->consumed_rows && !hudic_passes_is_only(&pass->range) && !pass->goes_by_rows) {
        emitter->consumed_rows =
            hudic_calloc(ctx, emitter->base_items, sizeof *emitter->consumed_rows);
        if (!emitter->consumed_rows) return hudic_no_memory(ctx, err);
    }
    HUDIC_TRY(hudic_stream_merge_finish(merge, &emitter->result, err));
    emitter->whole_records = emitter->result->whole_records;
    return HUDIC_OK;
}

hudic_status hudic_emitter_buffer(hudic_emitter *emitter, hudic_decode_scratch *scratch,
                                  void **local_state, size_t log_item, hudic_error *err) {
    const hudic_reader *reader = emitter->slice->reader;
    hudic_context *budget = emitter->pass->budget;
    const hudic_log_item *item = &emitter->log_items[log_item];
    hudic_column *buffered = &emitter->buffered[log_item].rows;
    hudic_row_cursor *cursor;
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, item->block, &cursor, err));
    /* A partial block's absent columns are never taken, so they are not built. */
    uint8_t *mask = hudic_alloc(reader->ctx, reader->schema.child_count, 1);
    uint32_t *rows = hudic_alloc(reader->ctx, item->count, sizeof *rows);
    hudic_status status = mask && rows ? HUDIC_OK : hudic_no_memory(reader->ctx, err);
    size_t count = rows ? hudic_records_list(emitter->result->needed_records, item->first_id,
                                             item->count, rows)
                        : 0;
    if (status == HUDIC_OK && count) {
        for (size_t i = 0; i < reader->schema.child_count; i++)
            mask[i] = reader->filter_output_mask[i] && (!item->present || item->present[i]);
        hudic_selection selection =
            hudic_selection_of(item->first_id - item->block->first_id, rows, count);
        status = hudic_row_cursor_read(budget, cursor, scratch, &selection, mask, buffered, err);
    }
    hudic_free(mask);
    hudic_free(rows);
    return status;
}

/* Rows to emit, ascending. */
typedef struct {
    hudic_row_cursor *cursor; /* NULL: they are log-only merged rows */
    uint64_t first;
    const uint32_t *rows;
    /* For each row, the merged row in its place or HUDIC_NO_MERGED_ROW. NULL: there are none. */
    const uint32_t *merged_rows;
    size_t count;
    const uint8_t *columns; /* to decode; NULL: all that the output and the filter need */
} row_list;

/* Cuts `list` to its first `count` rows, and returns the others. */
static row_list split_list(row_list *list, size_t count) {
    row_list rest = *list;
    list->count = count;
    rest.count -= count;
    if (rest.rows) rest.rows += count;
    if (!rest.rows) rest.first += count;
    if (rest.merged_rows) rest.merged_rows += count;
    return rest;
}

static hudic_status build_batch(const hudic_emitter *emitter, hudic_decode_scratch *scratch,
                                const row_list *list, hudic_column *out, hudic_error *err) {
    const hudic_reader *reader = emitter->slice->reader;
    const uint8_t *columns = list->merged_rows ? reader->filter_output_mask : reader->output_mask;
    if (list->columns) columns = list->columns;
    HUDIC_TRY(hudic_batch_init(reader->ctx, &reader->schema, list->count, out, err));
    if (list->cursor) {
        hudic_selection selection = hudic_selection_of(list->first, list->rows, list->count);
        if (reader->dictionary_mask && !list->merged_rows)
            HUDIC_TRY(
                hudic_row_cursor_read_dictionaries(list->cursor, scratch, &selection, out, err));
        HUDIC_TRY(hudic_row_cursor_read(reader->ctx, list->cursor, scratch, &selection, columns,
                                        out, err));
    }
    if (!list->merged_rows) return HUDIC_OK;
    hudic_column stored = *out;
    *out = (hudic_column){0};
    hudic_assembly assembly = {.runs = emitter->buffered,
                               .run_count = emitter->log_item_count,
                               .merged_rows = list->merged_rows,
                               .count = list->count,
                               .base_rows = &stored,
                               .wanted = columns};
    hudic_status status = hudic_stream_merge_assemble(emitter->merge, &assembly, out, err);
    hudic_column_release(&stored);
    /* A merged row can be filtered only now that it has its values. */
    return status == HUDIC_OK ? hudic_pushdown_batch(reader, out, err) : status;
}

/* Base items are sized by the base file, and the records that replace its rows may be far wider. */
static bool has_too_many_records(const hudic_emitter *emitter, const row_list *list) {
    size_t records = 0;
    if (!list->merged_rows || list->count / 2 <= emitter->min_log_batch_rows) return false;
    for (size_t i = 0; i < list->count; i++)
        records += list->merged_rows[i] != HUDIC_NO_MERGED_ROW;
    return records / 2 > emitter->min_log_batch_rows;
}

/* Estimates can be far off, so rows that do not fit in one batch are tried in halves. */
static hudic_status emit_rows(const hudic_emitter *emitter, hudic_worker *worker, row_list list,
                              hudic_error *err) {
    if (!list.count) return HUDIC_OK;
    hudic_column batch = {0};
    hudic_status status = has_too_many_records(emitter, &list)
                              ? HUDIC_TOO_LARGE
                              : build_batch(emitter, &worker->scratch, &list, &batch, err);
    if (status == HUDIC_OK) return hudic_reader_emit(emitter->slice->reader, worker, &batch, err);
    hudic_column_release(&batch);
    if (list.count == 1 || (status != HUDIC_TOO_LARGE && status != HUDIC_MEMORY_LIMIT))
        return status;
    row_list rest = split_list(&list, list.count / 2);
    HUDIC_TRY(emit_rows(emitter, worker, list, err));
    return emit_rows(emitter, worker, rest, err);
}

static size_t rows_before(const row_list *list, uint64_t end) {
    if (!list->rows) return end > list->first ? HUDIC_MIN(end - list->first, list->count) : 0;
    if (!list->count || list->first + *list->rows >= end) return 0;
    size_t count = list->count;
    while (list->first + list->rows[count - 1] >= end)
        count--;
    return count;
}

/* Base rows go out in separate batches on either side of each bound of a copied row group. */
static hudic_status emit_by_group(const hudic_emitter *emitter, hudic_worker *worker, row_list rest,
                                  hudic_error *err) {
    for (size_t i = 0; rest.count && i < emitter->copied_count; i++) {
        const hudic_copied_group *group = &emitter->copied[i];
        row_list before = rest;
        row_list within = split_list(&before, rows_before(&before, group->rows.first));
        rest = split_list(&within, rows_before(&within, group->rows.end));
        within.columns = group->decoded_columns;
        HUDIC_TRY(emit_rows(emitter, worker, before, err));
        HUDIC_TRY(emit_rows(emitter, worker, within, err));
    }
    return emit_rows(emitter, worker, rest, err);
}

/* Cuts `*count` base rows from `*first` on to those to emit now. Returns false if none is left. */
static bool clip(const hudic_emitter *emitter, size_t *first, size_t *count) {
    size_t end = HUDIC_MIN(*first + *count, emitter->rows.end);
    *first = HUDIC_MAX(*first, emitter->rows.first);
    *count = end > *first ? end - *first : 0;
    return *count > 0;
}

static bool is_pruned(const hudic_emitter *emitter, uint64_t first, size_t count) {
    for (size_t i = 0; i < emitter->range_count && emitter->ranges[i].first < first + count; i++)
        if (emitter->ranges[i].end > first) return false;
    return emitter->slice->reader->predicate != NULL;
}

/* Marks the rows of a base item that statistics do not rule out, and no earlier pass consumed. */
static void mark_candidates(const hudic_emitter *emitter, size_t item, size_t count,
                            uint8_t *marks) {
    uint64_t first = item * emitter->item_rows;
    memset(marks, !emitter->slice->reader->predicate, count);
    for (size_t i = 0; i < emitter->range_count && emitter->ranges[i].first < first + count; i++) {
        uint64_t from = HUDIC_MAX(emitter->ranges[i].first, first);
        uint64_t end = HUDIC_MIN(emitter->ranges[i].end, first + count);
        if (from < end) memset(marks + (from - first), 1, end - from);
    }
    hudic_slice_mark_key_zones(emitter->slice, first, count, marks);
    const uint8_t *consumed_rows = emitter->consumed_rows ? emitter->consumed_rows[item] : NULL;
    for (size_t row = 0; consumed_rows && row < count; row++)
        marks[row] &= !(consumed_rows[row / 8] >> row % 8 & 1);
    size_t from = first, kept = count;
    if (!clip(emitter, &from, &kept)) return;
    memset(marks, 0, from - first);
    memset(marks + (from - first) + kept, 0, count - (from - first) - kept);
}

static hudic_status note_consumed_rows(hudic_emitter *emitter, size_t item,
                                       const hudic_base_edits *edits, hudic_error *err) {
    hudic_context *ctx = emitter->slice->reader->ctx;
    if (!edits->count) return HUDIC_OK;
    if (!emitter->consumed_rows[item])
        emitter->consumed_rows[item] = hudic_calloc(ctx, emitter->item_rows / 8 + 1, 1);
    if (!emitter->consumed_rows[item]) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < edits->count; i++)
        emitter->consumed_rows[item][edits->rows[i] / 8] |= (uint8_t)(1 << edits->rows[i] % 8);
    return HUDIC_OK;
}

/* Merges into `list->rows` the base rows whose place a merged row takes. `rows` is that list, with
 * room for every row of the item, and `merged_rows` has as much room again. */
static void add_merged_rows(const hudic_base_edits *edits, row_list *list, uint32_t *rows,
                            uint32_t *merged_rows) {
    size_t plain = list->count, edit = edits->count;
    list->count += edits->merged_count;
    list->merged_rows = merged_rows;
    for (size_t at = list->count; at-- > 0;) { /* from the end, so that it can be done in place */
        while (edit && edits->merged_rows[edit - 1] == HUDIC_NO_MERGED_ROW)
            edit--;
        bool is_merged = edit && (!plain || edits->rows[edit - 1] > rows[plain - 1]);
        rows[at] = is_merged ? edits->rows[--edit] : rows[--plain];
        merged_rows[at] = is_merged ? edits->merged_rows[edit] : HUDIC_NO_MERGED_ROW;
    }
}

/* Rows that no change touches go out in the last pass, or to keep their order in their own. Either
 * way the base file is decoded once. */
static hudic_status emit_base_rows(hudic_emitter *emitter, hudic_worker *worker, row_list list,
                                   size_t item, uint32_t *room, hudic_error *err) {
    hudic_base_edits edits = {0};
    if (emitter->merge) edits = hudic_stream_merge_base_edits(emitter->merge, item);
    size_t count = list.count;
    uint32_t *rows = room, *merged_rows = room + count;
    list.rows = rows;
    list.count = 0;
    if (emitter->consumed_rows && !emitter->pass->goes_by_rows &&
        !hudic_passes_is_last(&emitter->pass->range)) {
        HUDIC_TRY(note_consumed_rows(emitter, item, &edits, err));
    } else if (!is_pruned(emitter, list.first, count)) {
        uint8_t *marks = (uint8_t *)merged_rows;
        mark_candidates(emitter, item, count, marks);
        for (size_t i = 0; i < edits.count; i++)
            marks[edits.rows[i]] = 0;
        list.count = hudic_marked_rows(marks, count, rows);
        HUDIC_TRY(hudic_pushdown_keys(emitter->slice->read.keys, list.cursor, &worker->scratch,
                                      list.first, rows, &list.count, err));
        HUDIC_TRY(hudic_pushdown_rows(list.cursor, &worker->scratch,
                                      emitter->slice->reader->conjunct_count, list.first, rows,
                                      &list.count, err));
    }
    if (edits.merged_count) add_merged_rows(&edits, &list, rows, merged_rows);
    return emit_by_group(emitter, worker, list, err);
}

static hudic_status emit_base(hudic_emitter *emitter, hudic_worker *worker, void **local_state,
                              size_t item, hudic_error *err) {
    const hudic_open_slice *slice = emitter->slice;
    row_list list = {.first = item * emitter->item_rows};
    list.count = HUDIC_MIN(emitter->item_rows, slice->base_rows - list.first);
    size_t first = list.first, count = list.count;
    if (!clip(emitter, &first, &count)) return HUDIC_OK;
    if (!emitter->merge && !hudic_slice_mark_key_zones(slice, first, count, NULL)) return HUDIC_OK;
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, &slice->base, &list.cursor, err));
    if (!emitter->merge && !slice->reader->conjunct_count && !slice->read.keys)
        return emit_by_group(emitter, worker,
                             (row_list){.cursor = list.cursor, .first = first, .count = count},
                             err);
    uint32_t *room = hudic_alloc(slice->reader->ctx, list.count, 2 * sizeof *room);
    hudic_status status = room ? emit_base_rows(emitter, worker, list, item, room, err)
                               : hudic_no_memory(slice->reader->ctx, err);
    hudic_free(room);
    return status;
}

static hudic_status emit_whole_records(const hudic_emitter *emitter, hudic_worker *worker,
                                       void **local_state, const hudic_log_item *item,
                                       hudic_error *err) {
    const hudic_reader *reader = emitter->slice->reader;
    row_list list = {.first = item->first_id - item->block->first_id};
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, item->block, &list.cursor, err));
    uint32_t *rows = hudic_alloc(reader->ctx, item->count, sizeof *rows);
    if (!rows) return hudic_no_memory(reader->ctx, err);
    list.rows = rows;
    list.count = hudic_records_list(emitter->whole_records, item->first_id, item->count, rows);
    hudic_status status = hudic_pushdown_rows(list.cursor, &worker->scratch, reader->conjunct_count,
                                              list.first, rows, &list.count, err);
    if (status == HUDIC_OK) status = emit_rows(emitter, worker, list, err);
    hudic_free(rows);
    return status;
}

static size_t log_only_batch_rows(const hudic_emitter *emitter) {
    return emitter->log_item_count
               ? HUDIC_MIN(hudic_batch_rows(emitter->log_items->block,
                                            emitter->slice->reader->filter_output_mask),
                           emitter->item_rows)
               : 1;
}

hudic_stage hudic_emitter_stage(const hudic_emitter *emitter) {
    const hudic_reader *reader = emitter->slice->reader;
    hudic_stage stage =
        hudic_base_stage(emitter->slice, emitter->item_rows, reader->filter_output_mask);
    size_t step = log_only_batch_rows(emitter);
    size_t log_only_count = emitter->result ? emitter->result->log_only_count : 0;
    stage.items += emitter->log_item_count + (log_only_count + step - 1) / step;
    stage.local_state_bytes =
        emitter->log_cursor_bytes +
        HUDIC_MIN(emitter->slice->record_count * 1024, 2 * reader->batch_bytes);
    return stage;
}

hudic_status hudic_emitter_emit(hudic_emitter *emitter, hudic_worker *worker, void **local_state,
                                size_t item, hudic_error *err) {
    if (item < emitter->base_items) return emit_base(emitter, worker, local_state, item, err);
    item -= emitter->base_items;
    if (item < emitter->log_item_count)
        return emit_whole_records(emitter, worker, local_state, &emitter->log_items[item], err);
    hudic_row_cursor_release(*local_state);
    size_t step = log_only_batch_rows(emitter), first = (item - emitter->log_item_count) * step;
    row_list list = {.merged_rows = emitter->result->log_only_rows + first,
                     .count = HUDIC_MIN(step, emitter->result->log_only_count - first)};
    return emit_rows(emitter, worker, list, err);
}
