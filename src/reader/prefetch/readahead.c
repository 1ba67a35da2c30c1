#include "reader/prefetch/readahead.h"

#include "reader/pushdown.h"
#include "reader/source/format.h"

#define REGIONS 256

typedef enum {
    READ_ALL_ROWS, /* the merge needs it, or no rows are pruned */
    READ_UNPRUNED, /* only the rows that statistics do not prune */
    READ_FEW_ROWS, /* only those that a lookup finds or a limit allows */
    READ_HELD      /* it has been prefetched in full */
} column_use;

typedef struct hudic_readahead {
    uint8_t *uses;             /* a column_use for each reader column */
    hudic_row_range *unpruned; /* the rows that may pass, by statistics */
    size_t unpruned_count;
    uint64_t window_rows; /* how far a cursor prefetches ahead */
    bool holds_some, holds_all, is_deferred;
    atomic_size_t cursors;
    /* The rows are divided into regions, and this marks those that a cursor has read. A window ends
     * at such a region, since another cursor has taken over there. */
    atomic_bool visited[REGIONS];
} source_readahead;

/* For one cursor and column: its first row, and the ends of the rows that it has read and
 * prefetched. */
typedef struct hudic_readahead_state {
    uint64_t first, read, reached;
} readahead_state;

static bool is_stored(const hudic_row_source *source, size_t column) {
    return source->stored_columns[column] != HUDIC_NO_FIELD;
}

hudic_status hudic_readahead_attach(hudic_arena *arena, hudic_row_source *source,
                                    hudic_error *err) {
    const hudic_reader *reader = source->reader;
    if (!reader->readahead_bytes || !source->rows || !source->format->ranges) return HUDIC_OK;
    source_readahead *readahead = hudic_arena_alloc(arena, 1, sizeof *readahead);
    uint8_t *uses = hudic_arena_alloc(arena, reader->schema.child_count, 1);
    if (!readahead || !uses) return hudic_no_memory(arena->ctx, err);
    readahead->uses = uses;
    readahead->window_rows = reader->readahead_bytes * source->rows /
                             (source->format->estimate(source, NULL).stored + 1);
    source->readahead = readahead;
    if (source->format->ranges->prefetch_indexes)
        source->format->ranges->prefetch_indexes(source, reader->predicate && !source->block,
                                                 hudic_store_prefetch_budget(reader->store) / 16);
    return HUDIC_OK;
}

static void prefetch(const hudic_row_source *source, const hudic_buffer *ranges,
                     hudic_read_intent intent) {
    hudic_file_prefetch(source->file, (const hudic_range *)ranges->data,
                        ranges->size / sizeof(hudic_range), intent);
}

/* ---- Before a base file is read ---- */

static bool is_tested(const hudic_reader *reader, size_t column) {
    for (size_t t = 0; t < reader->conjunct_count; t++)
        for (size_t i = 0; i < reader->conjuncts[t].column_count; i++)
            if (reader->conjuncts[t].columns[i] == column) return true;
    return false;
}

static column_use use_of(const hudic_open_slice *slice, size_t column) {
    const hudic_reader *reader = slice->reader;
    bool merges = slice->block_count, buffers = merges && !hudic_merger_streams(reader->merger);
    bool matches_keys = merges && slice->match_mode == HUDIC_MATCH_RECORD_KEY;
    if (reader->key_mask[column] &&
        (matches_keys || slice->read.keys || (buffers && slice->lookup)))
        return READ_ALL_ROWS;
    if (slice->lookup) return is_tested(reader, column) ? READ_UNPRUNED : READ_FEW_ROWS;
    if (merges && (buffers ? reader->merge_mask
                           : hudic_merger_columns(reader->merger, HUDIC_BATCH_SETTLED))[column])
        return READ_ALL_ROWS;
    if (!reader->filter_output_mask[column]) return READ_FEW_ROWS;
    if (reader->predicate) return READ_UNPRUNED;
    return !reader->conjunct_count && reader->row_limit < slice->base_rows / 2 ? READ_FEW_ROWS
                                                                               : READ_ALL_ROWS;
}

static void find_unpruned_rows(hudic_open_slice *slice) {
    source_readahead *readahead = slice->base.readahead;
    hudic_row_range *ranges = NULL;
    size_t count = 0;
    if (hudic_pushdown_ranges(&slice->base, &ranges, &count, NULL) == HUDIC_OK && count)
        readahead->unpruned = hudic_arena_copy(&slice->arena, ranges, count, sizeof *ranges);
    if (readahead->unpruned) readahead->unpruned_count = count;
    hudic_free(ranges);
}

void hudic_readahead_plan_ranges(hudic_open_slice *slice, hudic_buffer *ranges) {
    const hudic_row_source *base = &slice->base;
    source_readahead *readahead = base->readahead;
    if (!readahead || !slice->base_rows) return;
    if (slice->reader->predicate) find_unpruned_rows(slice);
    hudic_row_range all = {0, base->rows};
    bool none_pruned = readahead->unpruned_count == 1 && !readahead->unpruned->first &&
                       readahead->unpruned->end == all.end;
    for (size_t i = 0; i < slice->reader->schema.child_count; i++) {
        column_use use = use_of(slice, i);
        readahead->uses[i] = use = use == READ_UNPRUNED && none_pruned ? READ_ALL_ROWS : use;
        if (use == READ_FEW_ROWS && base->skeleton) base->skeleton->readahead->uses[i] = use;
        if (use == READ_FEW_ROWS || !is_stored(base, i)) continue;
        base->format->ranges->needed(base, base->stored_columns[i], 0,
                                     use == READ_ALL_ROWS ? &all : readahead->unpruned,
                                     use == READ_ALL_ROWS ? 1 : readahead->unpruned_count, ranges);
    }
}

void hudic_readahead_hold_base(hudic_open_slice *slice, const hudic_buffer *ranges) {
    source_readahead *readahead = slice->base.readahead;
    if (!ranges->size || ranges->failed) return;
    prefetch(&slice->base, ranges, HUDIC_READ_AGAIN);
    readahead->holds_some = true;
    for (size_t i = 0; i < slice->reader->schema.child_count; i++)
        if (readahead->uses[i] == READ_ALL_ROWS) readahead->uses[i] = READ_HELD;
}

void hudic_readahead_defer_base(const hudic_open_slice *slice, const hudic_buffer *ranges) {
    prefetch(&slice->base, ranges, HUDIC_READ_LATER);
    slice->base.readahead->is_deferred = true;
}

void hudic_readahead_expect_probe(const hudic_open_slice *slice) {
    const hudic_reader *reader = slice->reader;
    const hudic_row_source *base = &slice->base;
    if (!base->readahead || base->readahead->holds_some || !slice->base_rows ||
        !slice->block_count || slice->lookup || hudic_slice_is_part(slice->read.slice) ||
        slice->match_mode == HUDIC_MATCH_NONE || !hudic_merger_streams(reader->merger))
        return;
    const uint8_t *mask = slice->match_mode == HUDIC_MATCH_RECORD_KEY
                              ? reader->key_mask
                              : hudic_merger_columns(reader->merger, HUDIC_BATCH_SETTLED);
    if (base->format->estimate(base, mask).stored > reader->readahead_bytes) return;
    hudic_buffer ranges = {.ctx = reader->ctx};
    for (size_t i = 0; i < reader->schema.child_count; i++)
        if (mask[i] && is_stored(base, i))
            base->format->ranges->needed(base, base->stored_columns[i], 0,
                                         &(hudic_row_range){0, base->rows}, 1, &ranges);
    prefetch(base, &ranges, HUDIC_READ_ONCE);
    hudic_buffer_release(&ranges);
}

void hudic_readahead_note_held_logs(hudic_open_slice *slice) {
    for (size_t i = 0; i < slice->block_count; i++)
        if (slice->blocks[i].readahead) slice->blocks[i].readahead->holds_all = true;
}

/* ---- Following a cursor ---- */

/* One read by a cursor, and the byte ranges that it makes needed or needless. */
typedef struct {
    const hudic_row_source *source;
    hudic_row_range rows;
    uint64_t window_end;         /* the end of the rows that this cursor may prefetch */
    hudic_buffer wanted;         /* rows of one column */
    hudic_buffer needed, passed; /* ranges of the file */
} cursor_read;

static uint64_t find_window_end(const hudic_row_source *source, hudic_row_range rows) {
    source_readahead *readahead = source->readahead;
    uint64_t region_rows = source->rows / REGIONS + 1;
    uint64_t window_end = HUDIC_MIN(rows.end + readahead->window_rows, source->rows);
    uint64_t region = rows.first / region_rows;
    for (; region * region_rows < rows.end; region++)
        readahead->visited[region] = true;
    while (region * region_rows < window_end && !readahead->visited[region])
        region++;
    return HUDIC_MIN(window_end, region * region_rows);
}

/* Appends the unpruned rows from `first` to `end`, as hudic_row_range items. */
static void add_unpruned_rows(const source_readahead *readahead, uint64_t first, uint64_t end,
                              hudic_buffer *rows) {
    for (size_t i = 0; i < readahead->unpruned_count && readahead->unpruned[i].first < end; i++) {
        hudic_row_range unpruned = {HUDIC_MAX(readahead->unpruned[i].first, first),
                                    HUDIC_MIN(readahead->unpruned[i].end, end)};
        if (unpruned.first < unpruned.end) hudic_buffer_append(rows, &unpruned, sizeof unpruned);
    }
}

/* The new end of the rows to prefetch. It is 0 until the cursor is halfway through the previous
 * window, so that requests stay large. */
static uint64_t next_prefetch_end(const cursor_read *s, column_use use, readahead_state *state) {
    uint64_t end = s->rows.end, prefetch_end = use == READ_FEW_ROWS ? end : s->window_end;
    if (!state->reached || s->rows.first < state->first)
        *state = (readahead_state){.first = s->rows.first};
    return state->reached < end + (prefetch_end - end) / 2 ? prefetch_end : 0;
}

/* The current pages are requested on every read. If another cursor has consumed them or they were
 * evicted, they are then fetched again together, and not one by one. */
static void follow_pages(cursor_read *s, size_t column, readahead_state *state) {
    const hudic_row_source *source = s->source;
    column_use use = source->readahead->uses[column];
    if (use == READ_HELD || !is_stored(source, column)) return;
    uint64_t prefetch_end = next_prefetch_end(s, use, state);
    hudic_row_range current = {s->rows.first,
                               HUDIC_MAX(use == READ_UNPRUNED ? 0 : prefetch_end, s->rows.end)};
    s->wanted.size = 0;
    hudic_buffer_append(&s->wanted, &current, sizeof current);
    if (use == READ_UNPRUNED)
        add_unpruned_rows(source->readahead, s->rows.end, prefetch_end, &s->wanted);
    /* The page after the last one that was read is not dropped: its header leads to the next. */
    hudic_row_range passed = {state->first, HUDIC_MIN(state->read, s->rows.first)};
    size_t stored = source->stored_columns[column];
    if (passed.first < passed.end)
        source->format->ranges->enclosed(source, stored, passed, &s->passed);
    source->format->ranges->needed(source, stored, state->read,
                                   (const hudic_row_range *)s->wanted.data,
                                   s->wanted.size / sizeof current, &s->needed);
    state->read = s->rows.end;
    state->reached = HUDIC_MAX(state->reached, prefetch_end);
}

static void follow_records(cursor_read *s, readahead_state *state) {
    const hudic_row_source *source = s->source;
    uint64_t prefetch_end = next_prefetch_end(s, READ_ALL_ROWS, state);
    if (!prefetch_end) return;
    const hudic_source_ranges *ranges = source->format->ranges;
    ranges->enclosed(source, 0, (hudic_row_range){state->first, s->rows.first}, &s->passed);
    ranges->needed(source, 0, state->reached, &(hudic_row_range){s->rows.first, prefetch_end}, 1,
                   &s->needed);
    state->reached = prefetch_end;
}

void hudic_readahead_follow(hudic_row_cursor *cursor, const hudic_selection *selection,
                            size_t first, size_t end, const uint8_t *mask) {
    const hudic_row_source *source = cursor->source;
    const hudic_reader *reader = source->reader;
    if (!source->readahead || source->readahead->holds_all || !selection->count) return;
    size_t last = selection->count - 1;
    cursor_read s = {
        .source = source,
        .rows = {selection->first + (selection->rows ? selection->rows[0] : 0),
                 selection->first + (selection->rows ? selection->rows[last] : last) + 1},
        .wanted = {.ctx = reader->ctx},
        .needed = {.ctx = reader->ctx},
        .passed = {.ctx = reader->ctx}};
    if (s.rows.end > source->rows) return;
    if (!cursor->readahead_states) {
        cursor->readahead_states =
            hudic_calloc(reader->ctx, reader->schema.child_count, sizeof(readahead_state));
        if (!cursor->readahead_states) return;
        source->readahead->cursors++;
    }
    s.window_end = find_window_end(source, s.rows);
    for (size_t i = first; i < end; i++) {
        if (mask && !mask[i]) continue;
        if (source->format->is_columnar)
            follow_pages(&s, i, &cursor->readahead_states[i]);
        else if (is_stored(source, i))
            follow_records(&s, cursor->readahead_states);
    }
    for (size_t i = 0; !source->readahead->holds_some && i < s.passed.size / sizeof(hudic_range);
         i++)
        hudic_file_forget(source->file, ((const hudic_range *)s.passed.data)[i]);
    prefetch(source, &s.needed, HUDIC_READ_ONCE);
    hudic_buffer_release(&s.wanted);
    hudic_buffer_release(&s.needed);
    hudic_buffer_release(&s.passed);
}

/* The last cursor to be released drops whatever was prefetched for cursors and never read. */
void hudic_readahead_leave(hudic_row_cursor *cursor) {
    if (!cursor->readahead_states) return;
    const hudic_row_source *source = cursor->source;
    hudic_free(cursor->readahead_states);
    cursor->readahead_states = NULL;
    if (--source->readahead->cursors) return;
    for (size_t region = 0; region < REGIONS; region++)
        source->readahead->visited[region] = false;
    if (source->readahead->holds_some || source->readahead->is_deferred) return;
    hudic_file_forget(source->file, source->format->ranges->data(source));
}
