#include "reader/pass.h"

#include "exec/memory_budget.h"

void hudic_pass_init(const hudic_open_slice *slice, size_t passes, hudic_pass *out) {
    *out = (hudic_pass){.slice = slice,
                        .goes_by_rows = slice->match_mode != HUDIC_MATCH_RECORD_KEY ||
                                        slice->reader->keeps_base_order ||
                                        hudic_slice_is_part(slice->read.slice)};
    passes = HUDIC_MAX(passes, slice->reader->min_passes);
    while (slice->reader->keeps_base_order && passes & (passes - 1))
        passes += passes & -passes; /* up to a power of two */
    hudic_slice_part part = slice->read.slice->part;
    if (hudic_slice_is_part(slice->read.slice))
        hudic_passes_init_part(&out->range, passes, part.first, part.end, HUDIC_SLICE_UNITS,
                               slice->base_rows && slice->match_mode == HUDIC_MATCH_RECORD_KEY);
    else
        hudic_passes_init(&out->range, passes, HUDIC_PASSES_INNER);
}

void hudic_pass_release(hudic_pass *pass) {
    hudic_context_release(pass->budget);
    pass->budget = NULL;
}

static void choose_base_rows(hudic_pass *pass) {
    const hudic_open_slice *slice = pass->slice;
    *pass = (hudic_pass){.slice = slice,
                         .range = pass->range,
                         .goes_by_rows = pass->goes_by_rows,
                         .is_spilled = pass->is_spilled,
                         .blocks = slice->blocks,
                         .block_count = slice->block_count,
                         .record_count = slice->record_count,
                         .end_row = slice->base_rows};
    if (!pass->goes_by_rows || hudic_passes_is_only(&pass->range) || !slice->base_rows) return;
    bool by_key = slice->match_mode == HUDIC_MATCH_RECORD_KEY;
    pass->selects_keys = by_key && !pass->is_spilled;
    hudic_passes part = pass->range;
    if (by_key && hudic_passes_within_half(&pass->range, &part)) {
        pass->new_keys = part;
        pass->first_row = slice->base_rows;
    } else {
        hudic_passes_row_numbers(&part, hudic_pass_row_numbers(slice), &pass->first_row,
                                 &pass->end_row);
        pass->end_row = HUDIC_MIN(pass->end_row, slice->base_rows);
    }
}

/* A merge may fill its share, and hold that while it emits. So it leaves room for the headers and
 * the cursor of a slice that needs more than their own shares. */
size_t hudic_pass_room(const hudic_open_slice *slice) {
    const hudic_reader *reader = slice->reader;
    size_t share = hudic_memory_budget(reader->ctx, HUDIC_SHARE_OPEN_JOBS);
    size_t cursor = slice->cursor_excess;
    /* It is only a bound. A scan can back off if it is reached, but pays for every further pass. */
    if (!reader->keeps_base_order) cursor = HUDIC_MIN(cursor, reader->merge_bytes / 2);
    size_t excess = cursor + slice->held_bytes;
    excess -= HUDIC_MIN(reader->keeps_base_order ? slice->held_bytes : excess, share);
    return reader->merge_bytes - HUDIC_MIN(excess, reader->merge_bytes / 4 * 3);
}

/* Without a memory limit, the room only says when to split a pass, and must not fail one. */
static hudic_status start(hudic_pass *pass, bool may_split, hudic_error *err) {
    const hudic_reader *reader = pass->slice->reader;
    hudic_pass_release(pass);
    hudic_passes_start_next(&pass->range);
    choose_base_rows(pass);
    bool is_bounded =
        reader->has_memory_limit || (may_split && hudic_passes_can_narrow(&pass->range));
    pass->budget =
        hudic_context_create_child(reader->ctx, is_bounded ? hudic_pass_room(pass->slice) : 0);
    return pass->budget ? HUDIC_OK : hudic_no_memory(reader->ctx, err);
}

hudic_status hudic_pass_start(hudic_pass *pass, hudic_error *err) {
    return start(pass, true, err);
}

hudic_status hudic_pass_start_only(const hudic_open_slice *slice, hudic_pass *out,
                                   hudic_error *err) {
    hudic_pass_init(slice, 1, out);
    return start(out, false, err);
}

void hudic_pass_for_spilling(const hudic_open_slice *slice, hudic_pass *out) {
    *out = (hudic_pass){.slice = slice};
    hudic_passes_init(&out->range, 1, HUDIC_PASSES_INNER);
    hudic_passes_start_next(&out->range);
    choose_base_rows(out);
    out->budget = slice->reader->ctx;
}

bool hudic_pass_clip(const hudic_pass *pass, size_t *first, size_t *count) {
    size_t end = HUDIC_MIN(*first + *count, pass->end_row);
    *first = HUDIC_MAX(*first, pass->first_row);
    *count = end > *first ? end - *first : 0;
    return *count > 0;
}

static hudic_status mark_selected(const hudic_pass *pass, const hudic_column *keys, uint8_t *marks,
                                  hudic_error *err) {
    uint32_t *numbers = hudic_alloc(pass->budget, keys->length, sizeof *numbers);
    if (!numbers) return hudic_no_memory(pass->budget, err);
    hudic_key_table_find(pass->candidates, keys, numbers);
    for (size_t i = 0; i < keys->length; i++)
        marks[i] &= numbers[i] != HUDIC_NO_KEY &&
                    !atomic_load_explicit(&pass->is_excluded[numbers[i]], memory_order_relaxed);
    hudic_free(numbers);
    return HUDIC_OK;
}

hudic_status hudic_pass_mark(const hudic_pass *pass, hudic_batch_kind kind,
                             const hudic_column *keys, uint8_t *marks, hudic_error *err) {
    if (pass->goes_by_rows && kind == HUDIC_BATCH_SETTLED) return HUDIC_OK; /* they are clipped */
    if (pass->candidates) return mark_selected(pass, keys, marks, err);
    if (pass->slice->match_mode == HUDIC_MATCH_RECORD_KEY)
        hudic_passes_mark_keys(pass->selects_keys ? &pass->new_keys : &pass->range, keys, marks);
    else
        hudic_passes_mark_row_numbers(&pass->range, (const uint64_t *)keys->values, keys->length,
                                      hudic_pass_row_numbers(pass->slice), marks);
    return HUDIC_OK;
}
