/* Opening a reader: choosing its columns, binding its filter and sizing its batches. */
#include "reader/internal.h"

#include "base/options.h"
#include "column/dictionary.h"
#include "exec/memory_budget.h"
#include "exec/passes.h"
#include "reader/key_lookup.h"
#include "reader/prefetch/slices.h"
#include "reader/source/rebase.h"
#include "table/bootstrap/source.h"

#define BATCH_BYTES ((size_t)4 << 20)
#define CHOSEN_BATCH_BYTES ((size_t)64 << 20) /* where the user has set the rows */
#define MIN_ROWS_UNDER_A_LIMIT 1024
#define DEFAULT_MAX_PASSES 2 /* spilling costs about as much as these */

/* The state of opening. Its arrays have an entry for each column of the plan. */
typedef struct {
    hudic_reader *reader;
    const hudic_reader_config *config;
    const hudic_field *table;
    uint8_t *is_used;      /* it becomes a reader column */
    size_t *reader_column; /* its index among the reader columns, if it is used */
} builder;

static bool is_meta_column(const char *name) {
    return hudic_text_starts_with(name, HUDIC_META_PREFIX) &&
           strcmp(name, HUDIC_DELETED_FIELD) != 0;
}

static hudic_status resolve_columns(hudic_arena *arena, const hudic_reader_config *config,
                                    hudic_field_finder *finder, size_t **columns, size_t *count,
                                    hudic_error *err) {
    const hudic_field *table = finder->parent;
    bool with_meta = true;
    HUDIC_TRY(hudic_options_bool(config->options, HUDIC_OPT_META_COLUMNS, &with_meta, err));
    size_t max = config->columns ? config->column_count : table->child_count;
    uint8_t *is_taken = hudic_arena_alloc(arena, table->child_count, 1);
    *columns = hudic_arena_alloc(arena, max, sizeof **columns);
    if (!is_taken || !*columns) return hudic_no_memory(arena->ctx, err);
    for (size_t i = 0; i < max; i++) {
        size_t column = i;
        if (config->columns) {
            if (!config->columns[i]) return HUDIC_FAIL(err, HUDIC_INVALID, "a column name is NULL");
            column = hudic_field_finder_find(finder, config->columns[i]);
            if (column == HUDIC_NO_FIELD)
                HUDIC_TRY(hudic_field_lookup(table, config->columns[i], &column, err));
        } else if (!with_meta && is_meta_column(table->children[i].name)) {
            continue;
        }
        if (is_taken[column]++)
            return HUDIC_FAIL(err, HUDIC_INVALID, "the column '%s' is named twice",
                              table->children[column].name);
        (*columns)[(*count)++] = column;
    }
    return HUDIC_OK;
}

hudic_status hudic_reader_resolve_columns(hudic_arena *arena, const hudic_reader_config *config,
                                          size_t **columns, size_t *count, hudic_error *err) {
    hudic_field_finder finder = {.ctx = arena->ctx, .parent = &config->plan->schema};
    *count = 0;
    hudic_status status = resolve_columns(arena, config, &finder, columns, count, err);
    hudic_field_finder_release(&finder);
    return status;
}

/* Until renumber(), all column indexes in the reader are those of the plan. */
static hudic_status choose_output(builder *b, hudic_error *err) {
    hudic_reader *reader = b->reader;
    size_t count;
    HUDIC_TRY(hudic_reader_resolve_columns(&reader->arena, b->config, &reader->output_columns,
                                           &count, err));
    hudic_field *fields = hudic_arena_alloc(&reader->arena, count, sizeof *fields);
    if (!fields) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < count; i++) {
        fields[i] = b->table->children[reader->output_columns[i]];
        b->is_used[reader->output_columns[i]] = 1;
    }
    for (size_t i = 0; b->config->observer.observe && i < b->table->child_count; i++)
        b->is_used[i] |= b->config->observer.columns[i];
    reader->output = hudic_struct_field(fields, count);
    return HUDIC_OK;
}

static hudic_status add_conjunct(builder *b, const hudic_predicate *predicate,
                                 const size_t *columns, size_t count, hudic_error *err) {
    hudic_reader *reader = b->reader;
    size_t *copy = hudic_arena_alloc(&reader->arena, count, sizeof *copy);
    if (!copy) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < count; i++)
        b->is_used[copy[i] = columns[i]] = 1;
    reader->conjuncts[reader->conjunct_count++] = (hudic_conjunct){predicate, copy, count};
    return HUDIC_OK;
}

static hudic_status choose_conjuncts(builder *b, const hudic_filter *filter, hudic_error *err) {
    hudic_reader *reader = b->reader;
    if (filter)
        HUDIC_TRY(hudic_predicate_bind(reader->ctx, filter, b->table, &reader->predicate, err));
    size_t count = filter ? hudic_predicate_conjunct_count(reader->predicate) : 0;
    reader->conjuncts = hudic_arena_alloc(&reader->arena, count + 1, sizeof *reader->conjuncts);
    if (!reader->conjuncts) return hudic_no_memory(reader->ctx, err);
    if (reader->plan->range_mode != HUDIC_RANGE_NONE) {
        size_t column;
        HUDIC_TRY(hudic_field_lookup(b->table, HUDIC_COMMIT_TIME, &column, err));
        HUDIC_TRY(add_conjunct(b, NULL, &column, 1, err));
    }
    for (size_t i = 0; i < count; i++) {
        const hudic_predicate *conjunct = hudic_predicate_conjunct(reader->predicate, i);
        size_t column_count;
        const size_t *columns = hudic_predicate_columns(conjunct, &column_count);
        HUDIC_TRY(add_conjunct(b, conjunct, columns, column_count, err));
    }
    return HUDIC_OK;
}

static hudic_status add_merge_columns(builder *b, hudic_error *err) {
    hudic_reader *reader = b->reader;
    HUDIC_TRY(hudic_merge_mark_columns(reader->ctx, b->table, reader->options, b->is_used, err));
    return hudic_keys_resolve(reader, err);
}

static hudic_status add_key_columns(builder *b, hudic_error *err) {
    hudic_reader *reader = b->reader;
    const hudic_key_columns *given = b->config->key_columns;
    if (given) {
        reader->key_paths = hudic_arena_alloc(&reader->arena, given->count, sizeof *given->paths);
        if (!reader->key_paths) return hudic_no_memory(reader->ctx, err);
        memcpy(reader->key_paths, given->paths, given->count * sizeof *given->paths);
        reader->key_path_count = given->count;
    }
    for (size_t i = 0; i < reader->key_path_count; i++)
        b->is_used[reader->key_paths[i].steps[0]] = 1;
    return HUDIC_OK;
}

static hudic_status make_schema(builder *b, hudic_error *err) {
    hudic_reader *reader = b->reader;
    size_t max = b->table->child_count, count = 0;
    hudic_field *fields = hudic_arena_alloc(&reader->arena, max, sizeof *fields);
    uint8_t *masks = hudic_arena_alloc(&reader->arena, max, 6);
    reader->plan_columns = hudic_arena_alloc(&reader->arena, max, sizeof(size_t));
    if (!fields || !masks || !reader->plan_columns) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < max; i++) {
        if (!b->is_used[i]) continue;
        fields[count] = b->table->children[i];
        reader->plan_columns[count] = i;
        b->reader_column[i] = count++;
    }
    reader->schema = hudic_struct_field(fields, count);
    reader->no_columns = masks;
    reader->output_mask = masks + max;
    reader->key_mask = masks + 2 * max;
    reader->filter_output_mask = masks + 3 * max;
    reader->merge_mask = masks + 4 * max;
    reader->filter_mask = masks + 5 * max;
    return HUDIC_OK;
}

/* Turns indexes of the plan's columns into those of reader columns, and fills the masks. */
static void renumber(const builder *b) {
    hudic_reader *reader = b->reader;
    for (size_t i = 0; i < reader->output.child_count; i++) {
        size_t column = reader->output_columns[i] = b->reader_column[reader->output_columns[i]];
        reader->output_mask[column] = reader->filter_output_mask[column] = 1;
    }
    for (size_t i = 0; reader->observer.observe && i < reader->schema.child_count; i++)
        if (b->config->observer.columns[reader->plan_columns[i]])
            reader->output_mask[i] = reader->filter_output_mask[i] = 1;
    for (size_t t = 0; t < reader->conjunct_count; t++) {
        size_t *columns = (size_t *)reader->conjuncts[t].columns;
        for (size_t i = 0; i < reader->conjuncts[t].column_count; i++) {
            size_t column = columns[i] = b->reader_column[columns[i]];
            reader->filter_mask[column] = reader->filter_output_mask[column] = 1;
        }
    }
    for (size_t i = 0; i < reader->key_path_count; i++) {
        uint16_t *column = &reader->key_paths[i].steps[0];
        reader->key_mask[ *column = (uint16_t)b->reader_column[*column]] = 1;
        reader->filter_output_mask[*column] |= reader->keeps_base_order;
    }
}

static hudic_status make_merger(hudic_reader *reader, hudic_error *err) {
    HUDIC_TRY(
        hudic_merger_open(reader->ctx, &reader->schema, reader->options, &reader->merger, err));
    const uint8_t *needed = hudic_merger_columns(reader->merger, HUDIC_BATCH_CHANGES);
    for (size_t i = 0; i < reader->schema.child_count; i++)
        reader->merge_mask[i] = reader->filter_output_mask[i] | needed[i];
    return HUDIC_OK;
}

static hudic_status share_memory(hudic_reader *reader, const hudic_reader_config *config,
                                 hudic_error *err) {
    reader->threads = reader->max_open_slices = config->threads;
    reader->has_memory_limit = hudic_context_limit(reader->ctx) != SIZE_MAX;
    reader->batch_bytes =
        HUDIC_MIN(reader->batch_bytes, hudic_memory_budget(reader->ctx, HUDIC_SHARE_BATCH));
    reader->page_budget = hudic_context_create_child(
        reader->ctx, hudic_memory_budget(reader->ctx, HUDIC_SHARE_PAGE_CACHE));
    if (!reader->page_budget) return hudic_no_memory(reader->ctx, err);
    if (!reader->merger) return HUDIC_OK;
    /* A streaming merge holds only a part of each log record, unless it must put them in order. The
     * other kind holds the whole slice. */
    uint64_t log_bytes = hudic_plan_workload(reader->plan).max_log_bytes;
    uint64_t largest = !hudic_merger_streams(reader->merger) ? UINT64_MAX
                       : reader->keeps_base_order            ? log_bytes
                                                             : log_bytes / 2;
    hudic_job_budget budget = hudic_memory_budget_for_jobs(
        reader->ctx, reader->keeps_base_order ? HUDIC_SHARE_REWRITES : HUDIC_SHARE_MERGES, largest,
        config->threads);
    if (config->reads_all_slices && reader->plan->slice_count < budget.max_open_jobs) {
        size_t slices = HUDIC_MAX(reader->plan->slice_count, 1);
        budget = (hudic_job_budget){slices, budget.job_bytes * budget.max_open_jobs / slices};
    }
    reader->max_open_slices = budget.max_open_jobs;
    reader->merge_bytes = budget.job_bytes;
    if (reader->keeps_base_order) reader->merge_bytes -= reader->merge_bytes / 4; /* for a writer */
    return HUDIC_OK;
}

static hudic_status read_options(hudic_reader *reader, hudic_error *err) {
    const hudic_options *options = reader->options;
    uint64_t rows = 0, passes = 1, max_passes = DEFAULT_MAX_PASSES, limit = UINT64_MAX;
    reader->uses_positions = reader->verifies_files = true;

    HUDIC_TRY(hudic_options_bool(options, HUDIC_OPT_USE_POSITIONS, &reader->uses_positions, err));
    HUDIC_TRY(hudic_options_bool(options, HUDIC_OPT_VERIFY_FILES, &reader->verifies_files, err));
    HUDIC_TRY(hudic_options_integer(options, HUDIC_OPT_BATCH_SIZE, 1, INT32_MAX, &rows, err));
    HUDIC_TRY(hudic_options_integer(options, HUDIC_OPT_MIN_PASSES, 1, 1024, &passes, err));
    HUDIC_TRY(hudic_options_integer(options, HUDIC_OPT_MAX_PASSES, 0, HUDIC_MAX_PASSES, &max_passes,
                                    err));
    HUDIC_TRY(hudic_options_integer(options, HUDIC_OPT_LIMIT, 0, UINT64_MAX, &limit, err));
    HUDIC_TRY(hudic_rebase_read_options(reader, err));
    reader->requested_passes = passes;
    if (!reader->min_passes) reader->min_passes = passes;
    reader->max_passes = max_passes;
    reader->spill_folder = hudic_options_get(options, HUDIC_OPT_SPILL_FOLDER);
    reader->row_limit = limit;
    reader->batch_bytes = rows ? CHOSEN_BATCH_BYTES : BATCH_BYTES;
    reader->batch_rows = rows ? rows : HUDIC_PAGE_ROWS;
    if (!reader->conjunct_count)
        reader->batch_rows =
            HUDIC_MIN(reader->batch_rows, HUDIC_MAX(limit, MIN_ROWS_UNDER_A_LIMIT));
    return hudic_merge_config_resolve(&reader->arena, options, &reader->settings, err);
}

static hudic_status open_bootstrap_store(hudic_reader *reader, const hudic_reader *owner,
                                         hudic_error *err) {
    const hudic_plan *plan = reader->plan;
    if (owner) reader->bootstrap_store = hudic_store_retain(owner->bootstrap_store);
    if (reader->bootstrap_store || !plan->bootstrap_location) return HUDIC_OK;
    return hudic_bootstrap_source_open(reader->ctx, plan->store, plan->bootstrap_location,
                                       reader->options, &reader->bootstrap_store, err);
}

static hudic_status build(hudic_reader *reader, const hudic_reader_config *config,
                          hudic_error *err) {
    builder b = {.reader = reader, .config = config, .table = &reader->plan->schema};
    b.is_used = hudic_arena_alloc(&reader->arena, b.table->child_count, 1);
    b.reader_column =
        hudic_arena_alloc(&reader->arena, b.table->child_count, sizeof *b.reader_column);
    if (!b.is_used || !b.reader_column) return hudic_no_memory(reader->ctx, err);
    bool merges = config->reads_other_slices || hudic_plan_workload(reader->plan).max_log_bytes > 0;
    HUDIC_TRY(choose_output(&b, err));
    HUDIC_TRY(choose_conjuncts(&b, config->filter, err));
    HUDIC_TRY(read_options(reader, err));
    if (merges) HUDIC_TRY(add_merge_columns(&b, err));
    HUDIC_TRY(add_key_columns(&b, err));
    HUDIC_TRY(hudic_key_lookup_of_filter(reader->ctx, reader->plan, reader->options,
                                         reader->predicate, &reader->lookup, err));
    HUDIC_TRY(make_schema(&b, err));
    renumber(&b);
    if (merges) HUDIC_TRY(make_merger(reader, err));
    HUDIC_TRY(hudic_avro_cache_create(reader->ctx, &reader->avro_schemas, err));
    HUDIC_TRY(share_memory(reader, config, err));
    const hudic_reader *owner = config->shares_prefetching_with;
    HUDIC_TRY(open_bootstrap_store(reader, owner, err));
    HUDIC_TRY(hudic_file_counts_open(reader->ctx, owner ? owner->file_counts : NULL,
                                     &reader->file_counts, err));
    HUDIC_TRY(hudic_reader_prepare_fetching(reader, config, err));
    if (config->merge_bytes) reader->merge_bytes = config->merge_bytes;
    return HUDIC_OK;
}

hudic_status hudic_reader_open(hudic_context *ctx, const hudic_reader_config *config,
                               hudic_reader **out, hudic_error *err) {
    *out = NULL;
    hudic_reader *reader = hudic_calloc(ctx, 1, sizeof *reader);
    if (!reader) return hudic_no_memory(ctx, err);
    reader->ctx = reader->arena.ctx = ctx;
    reader->plan = hudic_plan_retain(config->plan);
    reader->observer =
        (hudic_row_observer){.observe = config->observer.observe, .state = config->observer.state};
    reader->min_passes = config->min_passes;
    reader->skips_delete_blocks = config->skips_delete_blocks;
    reader->decodes_all = config->decodes_all;
    reader->keeps_base_order = config->keeps_base_order;
    hudic_status status = hudic_options_combine(ctx, config->options, NULL, &reader->options, err);
    if (status == HUDIC_OK) status = build(reader, config, err);
    if (status == HUDIC_OK)
        *out = reader;
    else
        hudic_reader_close(reader);
    return status;
}

void hudic_reader_close(hudic_reader *reader) {
    if (!reader) return;
    hudic_reader_end_fetching(reader);
    hudic_store_release(reader->bootstrap_store);
    hudic_context_release(reader->page_budget);
    hudic_key_lookup_release(&reader->lookup);
    hudic_merger_release(reader->merger);
    hudic_predicate_release(reader->predicate);
    hudic_avro_cache_release(reader->avro_schemas);
    hudic_file_counts_release(reader->file_counts);
    hudic_options_release(reader->options);
    hudic_plan_release(reader->plan);
    hudic_arena_release(&reader->arena);
    hudic_free(reader);
}

hudic_status hudic_reader_keep_dictionaries(hudic_reader *reader, const hudic_field *output,
                                            hudic_error *err) {
    uint8_t *mask = hudic_arena_alloc(&reader->arena, reader->schema.child_count, 1);
    if (!mask) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < output->child_count; i++)
        mask[reader->output_columns[i]] = hudic_field_is_dictionary(&output->children[i]);
    reader->dictionary_mask = mask;
    return HUDIC_OK;
}

hudic_reader_info hudic_reader_get_info(const hudic_reader *reader) {
    hudic_key_columns keys = {.paths = reader->key_paths, .count = reader->key_path_count};
    return (hudic_reader_info){
        .plan = reader->plan,
        .output = &reader->output,
        .batch_rows = reader->batch_rows,
        .batch_bytes = reader->batch_bytes,
        .max_open_slices = reader->max_open_slices,
        .requested_passes = reader->requested_passes,
        .max_passes = reader->max_passes,
        .spill_folder = reader->spill_folder,
        .appends = reader->settings.rule_flags.appends,
        .keys_match_writer = reader->plan->has_meta_fields ||
                             hudic_keygen_matches_writer(&reader->schema, reader->options, &keys),
        .store = reader->store,
        .avro_schemas = reader->avro_schemas,
        .file_counts = reader->file_counts,
        .verifies_files = reader->verifies_files,
    };
}

/* Shows the observer the batch's columns at their indexes in the plan's schema. No values are
 * copied. */
static hudic_status observe(const hudic_reader *reader, const hudic_column *batch,
                            hudic_error *err) {
    const hudic_field *table = &reader->plan->schema;
    hudic_column borrowed = {.field = table,
                             .length = batch->length,
                             .children =
                                 hudic_calloc(reader->ctx, table->child_count, sizeof *batch)};
    if (!borrowed.children) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < reader->schema.child_count; i++)
        borrowed.children[reader->plan_columns[i]] = batch->children[i];
    hudic_status status = reader->observer.observe(reader->observer.state, &borrowed, err);
    hudic_free(borrowed.children);
    return status;
}

hudic_status hudic_reader_emit(const hudic_reader *reader, hudic_worker *worker,
                               hudic_column *batch, hudic_error *err) {
    hudic_column output = {0};
    hudic_status status =
        hudic_batch_init(reader->ctx, &reader->output, batch->length, &output, err);
    if (status == HUDIC_OK && batch->length && reader->observer.observe)
        status = observe(reader, batch, err);
    for (size_t i = 0; status == HUDIC_OK && batch->length && i < reader->output.child_count; i++) {
        output.children[i] = batch->children[reader->output_columns[i]];
        batch->children[reader->output_columns[i]] = (hudic_column){0};
    }
    hudic_column_release(batch);
    if (status == HUDIC_OK && output.length) return worker->emit(worker, &output, err);
    hudic_column_release(&output);
    return status;
}
