#include "inspect/verify/slice.h"

#include "format/hadoop_crc.h"
#include "merge/fold/attributes.h"
#include "platform/thread.h"
#include "reader/keyed_batch.h"

static const hudic_field finding_columns[] = {{.name = "file", .type = HUDIC_TYPE_STRING},
                                              {.name = "problem", .type = HUDIC_TYPE_STRING}};
const hudic_field hudic_finding_schema = {
    .name = "", .type = HUDIC_TYPE_STRUCT, .children = finding_columns, .child_count = 2};

/* A file's name may be any bytes, and a column holds UTF-8. */
static hudic_status append_text(hudic_context *ctx, hudic_column *column, const char *text,
                                hudic_error *err) {
    hudic_buffer printable = {.ctx = ctx};
    hudic_append_printable(&printable, hudic_bytes_of(text));
    hudic_status status = hudic_buffer_status(&printable, err);
    if (status == HUDIC_OK)
        status = hudic_column_append_value(ctx, column, *text ? (char *)printable.data : text,
                                           printable.size, err);
    hudic_buffer_release(&printable);
    return status;
}

hudic_status hudic_findings_emit(const hudic_findings *findings, hudic_context *ctx,
                                 hudic_worker *worker, hudic_error *err) {
    if (!findings->count) return HUDIC_OK;
    hudic_column batch = {0};
    hudic_status status = hudic_column_init(ctx, &hudic_finding_schema, &batch, err);
    for (; status == HUDIC_OK && batch.length < findings->count; batch.length++) {
        const hudic_finding *finding = &findings->items[batch.length];
        status = append_text(ctx, &batch.children[0], finding->file, err);
        if (status == HUDIC_OK)
            status = append_text(ctx, &batch.children[1], finding->problem, err);
    }
    if (status == HUDIC_OK) return worker->emit(worker, &batch, err);
    hudic_column_release(&batch);
    return status;
}

typedef struct {
    hudic_job job;
    const hudic_reader *reader;
    const hudic_slice *files;
    hudic_slice_report *report;

    hudic_slice readable; /* the files that open */
    hudic_data_file *logs;
    hudic_open_slice slice;
    hudic_pass pass;
    size_t item_rows, base_items;
    _Atomic uint64_t records;

    /* Items end in any order, and the report must not depend on that. */
    hudic_mutex lock;
    _Atomic size_t first_bad_item; /* of the base file */
    hudic_error **errors;          /* for the base file, and then for each block */
} check_job;

/* ---- Opening ---- */

static hudic_status try_alone(check_job *job, const hudic_data_file *file,
                              hudic_decode_scratch *scratch, bool *opens, hudic_error *err) {
    hudic_slice alone = {.partition = job->files->partition, .file_id = job->files->file_id};
    if (file == &job->readable.base) {
        alone.base = *file;
    } else {
        alone.logs = file;
        alone.log_count = 1;
    }
    hudic_open_slice open;
    hudic_status status =
        hudic_slice_open(job->reader, &(hudic_slice_read){.slice = &alone}, scratch, &open, err);
    hudic_slice_close(&open);
    *opens = status == HUDIC_OK;
    return hudic_findings_record(&job->report->findings, status, "", file->path, err);
}

static hudic_status drop_unopenable(check_job *job, hudic_decode_scratch *scratch,
                                    hudic_error *err) {
    bool opens = false;
    if (job->readable.base.path)
        HUDIC_TRY(try_alone(job, &job->readable.base, scratch, &opens, err));
    if (!opens) job->readable.base = (hudic_data_file){0};
    size_t kept = 0;
    for (size_t i = 0; i < job->readable.log_count; i++) {
        HUDIC_TRY(try_alone(job, &job->logs[i], scratch, &opens, err));
        if (opens) job->logs[kept++] = job->logs[i];
    }
    job->readable.log_count = kept;
    return HUDIC_OK;
}

static hudic_status reopen(check_job *job, hudic_decode_scratch *scratch, hudic_error *err) {
    hudic_slice_close(&job->slice);
    return hudic_slice_open(job->reader, &(hudic_slice_read){.slice = &job->readable}, scratch,
                            &job->slice, err);
}

/* The files are opened together, since a block can roll back or replace those of other logs. */
static hudic_status open_readable_files(check_job *job, hudic_decode_scratch *scratch,
                                        hudic_error *err) {
    const hudic_slice *files = job->files;
    job->logs = hudic_alloc(job->reader->ctx, files->log_count, sizeof *job->logs);
    if (!job->logs) return hudic_no_memory(job->reader->ctx, err);
    job->readable = (hudic_slice){files->partition, files->file_id, .logs = job->logs};
    if (!files->base.is_damaged) job->readable.base = files->base;
    for (size_t i = 0; i < files->log_count; i++)
        if (!files->logs[i].is_damaged) job->logs[job->readable.log_count++] = files->logs[i];
    hudic_status status = reopen(job, scratch, err);
    if (!hudic_status_is_file_error(status)) return status;
    HUDIC_TRY(drop_unopenable(job, scratch, err));
    status = reopen(job, scratch, err);
    if (!hudic_status_is_file_error(status)) return status;
    /* Each file opens alone, so only the message can say which one is wrong. */
    HUDIC_TRY(hudic_findings_record(&job->report->findings, status, files->partition, "", err));
    job->readable.log_count = 0;
    return reopen(job, scratch, err);
}

/* ---- Reading ---- */

/* A value can decode, and still be one that the rule cannot order by. */
static hudic_status check_attributes(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    check_job *job = state;
    hudic_merge_attributes attributes;
    hudic_status status =
        hudic_merge_attributes_prepare(job->reader->ctx, job->reader->merger->fold, keyed->kind,
                                       &keyed->rows, keyed->flags, &attributes, err);
    hudic_merge_attributes_release(&attributes);
    job->records += keyed->rows.length;
    return hudic_row_source_add_error_context(keyed->source, status, err);
}

/* Keys and ordering values matter only if there are logs to merge. */
static hudic_status read_base_item(check_job *job, hudic_decode_scratch *scratch,
                                   void **local_state, size_t item, hudic_error *err) {
    const hudic_reader *reader = job->reader;
    size_t first = item * job->item_rows;
    hudic_selection rows = {first, NULL, HUDIC_MIN(job->item_rows, job->slice.base_rows - first)};
    hudic_row_cursor *base;
    hudic_keyed_batch keyed = {0};
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, &job->slice.base, &base, err));
    hudic_status status;
    if (job->slice.block_count) {
        status = hudic_keyed_batch_read(&job->pass, base, scratch, first, rows.count,
                                        reader->filter_output_mask, &keyed, err);
        if (status == HUDIC_OK) status = check_attributes(job, &keyed, err);
    } else {
        status = hudic_row_cursor_read(reader->ctx, base, scratch, &rows,
                                       reader->filter_output_mask, &keyed.rows, err);
        job->records += rows.count;
    }
    hudic_keyed_batch_release(&keyed);
    return status;
}

static hudic_status keep_error(check_job *job, size_t item, hudic_error *err) {
    hudic_error *copy = hudic_alloc(job->reader->ctx, 1, sizeof *copy);
    if (!copy) return hudic_no_memory(job->reader->ctx, err);
    *copy = *err;
    hudic_mutex_lock(&job->lock);
    if (item >= job->base_items) {
        job->errors[1 + item - job->base_items] = hudic_retain(copy);
    } else if (item < job->first_bad_item) {
        job->first_bad_item = item;
        hudic_free(job->errors[0]);
        job->errors[0] = hudic_retain(copy);
    }
    hudic_mutex_unlock(&job->lock);
    hudic_free(copy);
    return HUDIC_OK;
}

static hudic_status read_step(hudic_job *self, hudic_worker *worker, void **local_state,
                              size_t item, hudic_error *err) {
    check_job *job = (check_job *)self;
    hudic_status status = HUDIC_OK;
    if (item >= job->base_items) {
        hudic_row_cursor_release(*local_state);
        status = hudic_keyed_batch_read_block(
            &job->pass, &job->slice.blocks[item - job->base_items], &worker->scratch,
            job->reader->filter_output_mask, check_attributes, job, err);
    } else if (item < job->first_bad_item) {
        status = read_base_item(job, &worker->scratch, local_state, item, err);
    }
    return hudic_status_is_file_error(status) ? keep_error(job, item, err) : status;
}

static hudic_status start_reader(check_job *job, hudic_worker *worker, hudic_stage *next,
                                 hudic_error *err) {
    const hudic_reader *reader = job->reader;
    HUDIC_TRY(open_readable_files(job, &worker->scratch, err));
    job->errors = hudic_calloc(reader->ctx, job->slice.block_count + 1, sizeof(void *));
    if (!job->errors) return hudic_no_memory(reader->ctx, err);
    HUDIC_TRY(hudic_pass_start_only(&job->slice, &job->pass, err));
    job->item_rows = hudic_batch_rows(&job->slice.base, reader->filter_output_mask);
    *next = hudic_base_stage(&job->slice, job->item_rows, reader->filter_output_mask);
    job->base_items = next->items;
    next->items += job->slice.block_count;
    next->local_state_bytes =
        reader->batch_bytes + hudic_block_cursor_bytes(job->slice.blocks, job->slice.block_count,
                                                       reader->filter_output_mask);
    next->step = read_step;
    next->shows_progress = true;
    return HUDIC_OK;
}

static hudic_status check_crc(check_job *job, const hudic_data_file *file, hudic_error *err) {
    hudic_findings *findings = &job->report->findings;
    if (!file->path) return HUDIC_OK;
    for (size_t i = 0; i < findings->count; i++)
        if (!strcmp(findings->items[i].file, file->path)) return HUDIC_OK;
    hudic_status status = hudic_hadoop_crc_check(job->reader->ctx, job->reader->plan->store,
                                                 file->path, file->size, err);
    return hudic_findings_record(findings, status, "", file->path, err);
}

static hudic_status finish(check_job *job, hudic_worker *worker, hudic_error *err) {
    hudic_findings *findings = &job->report->findings;
    for (size_t i = 0; i <= job->slice.block_count; i++) {
        if (!job->errors[i]) continue;
        const char *path = i ? job->slice.blocks[i - 1].path : job->readable.base.path;
        *err = *job->errors[i];
        HUDIC_TRY(hudic_findings_record(findings, HUDIC_CORRUPT, "", path, err));
    }
    HUDIC_TRY(check_crc(job, &job->readable.base, err));
    for (size_t i = 0; i < job->readable.log_count; i++)
        HUDIC_TRY(check_crc(job, &job->logs[i], err));
    job->report->records = job->records;
    job->report->is_done = true;
    return hudic_findings_emit(findings, job->reader->ctx, worker, err);
}

static hudic_status advance(hudic_job *self, hudic_worker *worker, hudic_stage *next,
                            hudic_error *err) {
    check_job *job = (check_job *)self;
    return job->errors ? finish(job, worker, err) : start_reader(job, worker, next, err);
}

static void close_job(hudic_job *self) {
    check_job *job = (check_job *)self;
    for (size_t i = 0; job->errors && i <= job->slice.block_count; i++)
        hudic_free(job->errors[i]);
    hudic_free(job->errors);
    hudic_pass_release(&job->pass);
    hudic_slice_close(&job->slice);
    hudic_free(job->logs);
    hudic_mutex_destroy(&job->lock);
    hudic_free(job);
}

hudic_status hudic_check_start(const hudic_reader *reader, const hudic_slice *slice,
                               hudic_slice_report *report, hudic_job **out, hudic_error *err) {
    check_job *job = hudic_alloc(reader->ctx, 1, sizeof *job);
    *out = job ? &job->job : NULL;
    if (!job) return hudic_no_memory(reader->ctx, err);
    *job = (check_job){
        .job = {.advance = advance, .close = close_job, .work = hudic_slice_bytes(slice)},
        .reader = reader,
        .files = slice,
        .report = report,
        .lock = HUDIC_MUTEX_INIT,
        .first_bad_item = SIZE_MAX};
    return HUDIC_OK;
}
