#include "table/range.h"

#include "table/names.h"
#include "table/retention.h"

static void select_active(const hudic_table *table, const char *start, const char *end,
                          hudic_buffer *writes) {
    bool by_completion = hudic_config_has_completion_times(&table->config);
    for (size_t i = 0; i < table->timeline.count; i++) {
        const hudic_instant *instant = &table->timeline.instants[i];
        hudic_archived_write write = {instant->time,
                                      by_completion ? hudic_instant_end(instant) : instant->time};
        if (hudic_instant_is_completed_write(instant) && strcmp(write.completion, start) > 0 &&
            strcmp(write.completion, end) <= 0)
            hudic_buffer_append(writes, &write, sizeof write);
    }
}

/* Without completion times, a reader that moved past an unfinished write would never see it. */
static hudic_status mind_holes(hudic_archive *archive, const hudic_options *options,
                               const char *start, hudic_buffer *selected, hudic_error *err) {
    const hudic_archived_write *writes = (const hudic_archived_write *)selected->data;
    size_t count = selected->size / sizeof *writes;
    const char *policy = hudic_options_get(options, HUDIC_OPT_HOLE_POLICY);
    bool blocks = policy && hudic_text_equal_fold(policy, "BLOCK");
    /* Spark's third, USE_TRANSITION_TIME, compares the range with the times of files. */
    if (policy && !blocks && !hudic_text_equal_fold(policy, "FAIL"))
        return HUDIC_FAIL(err, HUDIC_INVALID,
                          HUDIC_OPT_HOLE_POLICY " must be FAIL or BLOCK, not '%s'", policy);
    const hudic_instant *hole = NULL;
    if (count)
        HUDIC_TRY(hudic_retention_first_pending(archive->arena, archive->table, start,
                                                writes[count - 1].time, &hole, err));
    if (!hole) return HUDIC_OK;
    if (!blocks)
        return HUDIC_FAIL(err, HUDIC_INVALID,
                          "the write %s has not completed, though later ones in the range have; "
                          "try again, or set " HUDIC_OPT_HOLE_POLICY "=BLOCK to stop before it",
                          hole->time);
    while (count && strcmp(writes[count - 1].time, hole->time) > 0)
        count--;
    selected->size = count * sizeof *writes;
    return HUDIC_OK;
}

static hudic_status select_writes(hudic_archive *archive, const hudic_options *options,
                                  const char *start, const char *end, hudic_buffer *selected,
                                  hudic_error *err) {
    select_active(archive->table, start, end, selected);
    HUDIC_TRY(hudic_buffer_status(selected, err));
    if (hudic_config_has_completion_times(&archive->table->config))
        return hudic_archive_select(archive, start, end, selected, err);
    return mind_holes(archive, options, start, selected, err);
}

static hudic_status summarise(hudic_archive *archive, const hudic_buffer *selected,
                              hudic_write_range *out, hudic_error *err) {
    const hudic_archived_write *writes = (const hudic_archived_write *)selected->data;
    size_t count = selected->size / sizeof *writes;
    const char **times = hudic_arena_alloc(archive->arena, count, sizeof *times);
    if (!times) return hudic_no_memory(archive->arena->ctx, err);
    for (size_t i = 0; i < count; i++) {
        times[i] = writes[i].time;
        if (strcmp(writes[i].completion, out->resume_from) > 0)
            out->resume_from = writes[i].completion;
        if (!hudic_timeline_find(&archive->table->timeline, hudic_bytes_of(times[i])))
            out->reaches_archive = true;
    }
    out->writes.included = times;
    out->writes.included_count = hudic_texts_sort(times, count);
    if (count) out->last_write = times[out->writes.included_count - 1];
    return HUDIC_OK;
}

/* The archive of layout 1 is not read: whatever time lies before the active writes may be one. */
static void add_unnamed_writes(const hudic_table *table, const char *start, const char *end,
                               hudic_write_range *out) {
    const char *before = table->timeline.committed.before;
    if (!table->has_archive || strcmp(start, before) >= 0 || !strcmp(start, end)) return;
    out->reaches_archive = true;
    out->writes.after = start;
    out->writes.before = before;
    out->writes.latest = end;
    if (!out->last_write || strcmp(end, before) < 0) {
        out->last_write = strcmp(end, before) < 0 ? end : before;
        out->resume_from = strcmp(end, before) < 0 ? end : start;
    }
}

hudic_status hudic_write_range_select(hudic_archive *archive, const hudic_options *options,
                                      const char *start, const char *end, hudic_write_range *out,
                                      hudic_error *err) {
    *out = (hudic_write_range){.writes = HUDIC_NO_WRITES, .resume_from = start};
    hudic_buffer selected = {.ctx = archive->arena->ctx};
    hudic_status status = select_writes(archive, options, start, end, &selected, err);
    if (status == HUDIC_OK) status = summarise(archive, &selected, out, err);
    hudic_buffer_release(&selected);
    if (status == HUDIC_OK && !hudic_config_has_completion_times(&archive->table->config))
        add_unnamed_writes(archive->table, start, end, out);
    return status;
}
