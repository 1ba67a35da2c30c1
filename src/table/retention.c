#include "table/retention.h"

#include "table/record.h"

/* The text at a path of one or two names in an instant's record; "" if there is none. */
static hudic_status read_member(hudic_arena *arena, const hudic_table *table,
                                const hudic_instant *instant, const char *outer, const char *inner,
                                const char **out, hudic_error *err) {
    hudic_column record;
    hudic_status status = hudic_table_read_record(
        arena, table, instant, instant->state != HUDIC_COMPLETED, &outer, 1, &record, err);
    *out = "";
    if (status == HUDIC_OK && record.field) {
        const hudic_column *member = hudic_record_member(&record, outer);
        hudic_bytes text =
            hudic_record_text(inner ? hudic_record_member(member, inner) : member, 0);
        if (text.size) *out = hudic_arena_text(arena, text.data, text.size);
        if (!*out) status = hudic_no_memory(arena->ctx, err);
    }
    hudic_column_release(&record);
    return status;
}

/* "" if the clean's policy goes by the number of versions and not by time. */
static hudic_status read_earliest_retained(hudic_arena *arena, const hudic_table *table,
                                           const hudic_instant *clean, const char **out,
                                           hudic_error *err) {
    if (clean->state == HUDIC_COMPLETED)
        return read_member(arena, table, clean, "earliestCommitToRetain", NULL, out, err);
    return read_member(arena, table, clean, "earliestInstantToRetain", "timestamp", out, err);
}

/* A clean that is under way has already deleted files. */
static const hudic_instant *last_clean(const hudic_timeline *timeline) {
    for (size_t i = timeline->count; i-- > 0;) {
        const hudic_instant *instant = &timeline->instants[i];
        if (instant->action == HUDIC_ACTION_CLEAN && instant->state != HUDIC_REQUESTED)
            return instant;
    }
    return NULL;
}

hudic_status hudic_retention_earliest(hudic_arena *arena, const hudic_table *table,
                                      const char **out, hudic_error *err) {
    const hudic_instant *clean = last_clean(&table->timeline);
    *out = "";
    if (!clean) return HUDIC_OK;
    HUDIC_TRY(read_earliest_retained(arena, table, clean, out, err));
    if (!**out && table->timeline.first_write) *out = table->timeline.first_write->time;
    return HUDIC_OK;
}

hudic_status hudic_retention_first_pending(hudic_arena *arena, const hudic_table *table,
                                           const char *after, const char *until,
                                           const hudic_instant **out, hudic_error *err) {
    *out = NULL;
    for (size_t i = 0; !*out && i < table->timeline.count; i++) {
        const hudic_instant *instant = &table->timeline.instants[i];
        if (instant->state == HUDIC_COMPLETED || instant->action > HUDIC_ACTION_REPLACECOMMIT ||
            strcmp(instant->time, after) <= 0 || strcmp(instant->time, until) > 0)
            continue;
        const char *operation = ""; /* layout 1 has no action of its own for clustering */
        if (instant->action == HUDIC_ACTION_REPLACECOMMIT)
            HUDIC_TRY(read_member(arena, table, instant, "operationType", NULL, &operation, err));
        if (strcmp(operation, "CLUSTER") != 0) *out = instant;
    }
    return HUDIC_OK;
}

hudic_status hudic_retention_check(hudic_arena *arena, const hudic_table *table, const char *as_of,
                                   hudic_error *err) {
    const char *earliest;
    HUDIC_TRY(hudic_retention_earliest(arena, table, &earliest, err));
    if (strcmp(as_of, earliest) < 0)
        return HUDIC_FAIL(err, HUDIC_HISTORY_EXPIRED,
                          "the snapshot as of %s is no longer retained: a clean has removed old "
                          "files, and the earliest that is whole is %s",
                          as_of, earliest);
    const hudic_instant *pending;
    HUDIC_TRY(hudic_retention_first_pending(arena, table, "", as_of, &pending, err));
    if (!pending) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_INVALID,
                      "the snapshot as of %s is not settled: the write %s has not completed; give "
                      "an earlier time, or none for the latest snapshot",
                      as_of, pending->time);
}

static bool is_new(const hudic_table *table, const hudic_instant *instant) {
    const hudic_instant *old = hudic_timeline_find(&table->timeline, hudic_bytes_of(instant->time));
    return !old || (hudic_instant_is_completed_write(instant) && old->state != HUDIC_COMPLETED);
}

hudic_status hudic_retention_recheck(hudic_arena *arena, const hudic_table *table,
                                     const char *as_of, hudic_error *err) {
    const hudic_instant *last_write = table->timeline.last_write;
    if (!last_write) return HUDIC_OK;
    bool is_latest = strcmp(as_of, last_write->time) >= 0;
    hudic_timeline now;
    HUDIC_TRY(hudic_timeline_read(arena, table->store, table->config.timeline_folder, &now, err));
    bool was_written = false, is_lost = false;
    for (size_t i = 0; i < now.count; i++) {
        const hudic_instant *instant = &now.instants[i];
        if (!is_new(table, instant)) continue;
        was_written |= hudic_instant_is_completed_write(instant);
        is_lost |= instant->action == HUDIC_ACTION_RESTORE;
    }
    const hudic_instant *clean = last_clean(&now);
    if (!is_lost && clean && (!is_latest || (was_written && is_new(table, clean)))) {
        const char *earliest;
        HUDIC_TRY(read_earliest_retained(arena, table, clean, &earliest, err));
        is_lost = *earliest ? strcmp(earliest, is_latest ? last_write->time : as_of) > 0
                            : is_new(table, clean);
    }
    if (!is_lost) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_HISTORY_EXPIRED,
                      "%s was cleaned or restored after it was opened, and that snapshot is no "
                      "longer retained; open the table again",
                      hudic_store_location(table->store));
}
