#include "exec/work_queue.h"

#include "base/dcheck.h"
#include "exec/memory_budget.h"

#define NO_TASK ((hudic_task){HUDIC_TASK_NONE, NULL, NULL, 0})

hudic_status hudic_work_queue_init(hudic_context *ctx, const hudic_job_source *source,
                                   size_t threads, hudic_work_queue *out, hudic_error *err) {
    /* The second range for each thread lets steps run ahead of finish_in_order(). */
    *out = (hudic_work_queue){.active_job_count = HUDIC_MAX(source->max_open_jobs, 1),
                              .range_count = 2 * threads,
                              .job_count = source->job_count,
                              .max_open_jobs = HUDIC_MAX(source->max_open_jobs, 1),
                              .barrier = source->barrier,
                              .max_held_bytes = hudic_memory_budget(ctx, HUDIC_SHARE_OPEN_JOBS),
                              .max_local_state_bytes =
                                  hudic_memory_budget(ctx, HUDIC_SHARE_TASK_STATE)};
    out->active_jobs = hudic_calloc(ctx, out->active_job_count, sizeof *out->active_jobs);
    out->ranges = hudic_calloc(ctx, out->range_count, sizeof *out->ranges);
    return out->active_jobs && out->ranges ? HUDIC_OK : hudic_no_memory(ctx, err);
}

void hudic_work_queue_release(hudic_work_queue *queue) {
    for (size_t i = 0; queue->ranges && i < queue->range_count; i++)
        if (queue->ranges[i].local_state)
            queue->ranges[i].active->stage.close_local_state(queue->ranges[i].local_state);
    for (size_t i = 0; queue->active_jobs && i < queue->active_job_count; i++)
        if (queue->active_jobs[i].job) queue->active_jobs[i].job->close(queue->active_jobs[i].job);
    hudic_free(queue->ranges);
    hudic_free(queue->active_jobs);
}

/* About what a range holds from `item` on. */
static size_t state_bytes(const hudic_active_job *active, size_t item) {
    const hudic_stage *stage = &active->stage;
    size_t grouped = item < stage->grouped_items ? stage->grouped_state_bytes : 0;
    return HUDIC_MIN(HUDIC_MAX(stage->local_state_bytes, grouped),
                     SIZE_MAX >> 16); /* so sums cannot wrap */
}

static hudic_task take_step(hudic_work_queue *queue, hudic_task_range *range) {
    HUDIC_DCHECK(range->state == HUDIC_TASK_RANGE_IDLE && range->next < range->end);
    HUDIC_DCHECK(range->active->state == HUDIC_JOB_IN_STAGE &&
                 range->end <= range->active->assigned);
    range->state = HUDIC_TASK_RANGE_BUSY;
    queue->local_state_bytes -= range->local_state_bytes;
    range->local_state_bytes = state_bytes(range->active, range->next);
    queue->local_state_bytes += range->local_state_bytes;
    return (hudic_task){HUDIC_TASK_STEP, range->active, range, range->next++};
}

/* NULL if all ranges are in use, or if there is no memory for one more. Take its first step. */
static hudic_task_range *open_range(hudic_work_queue *queue, hudic_active_job *active, size_t first,
                                    size_t end) {
    size_t bytes = state_bytes(active, first);
    if (queue->local_state_bytes && queue->local_state_bytes + bytes > queue->max_local_state_bytes)
        return NULL;
    for (hudic_task_range *range = queue->ranges; range < queue->ranges + queue->range_count;
         range++) {
        if (range->active) continue;
        *range = (hudic_task_range){
            .active = active, .sibling = active->ranges, .next = first, .end = end};
        active->ranges = range;
        return range;
    }
    return NULL;
}

void hudic_work_queue_end_range(hudic_work_queue *queue, hudic_task_range *range) {
    HUDIC_DCHECK(range->next == range->end && !range->local_state && range->active->ranges);
    HUDIC_DCHECK(queue->local_state_bytes >= range->local_state_bytes);
    queue->local_state_bytes -= range->local_state_bytes;
    hudic_task_range **link = &range->active->ranges;
    while (*link != range)
        link = &(*link)->sibling;
    *link = range->sibling;
    *range = (hudic_task_range){0};
}

static hudic_task take_from_ranges(hudic_work_queue *queue, hudic_active_job *active) {
    for (hudic_task_range *range = active->ranges; range; range = range->sibling) {
        if (range->state == HUDIC_TASK_RANGE_IDLE) return take_step(queue, range);
        if (range->state == HUDIC_TASK_RANGE_AWAITS_FINISH && range->end - 1 == active->finished &&
            !active->is_finishing) {
            active->is_finishing = true;
            return (hudic_task){HUDIC_TASK_FINISH, active, range, active->finished};
        }
    }
    return NO_TASK;
}

static hudic_task take_from(hudic_work_queue *queue, hudic_active_job *active) {
    if (active->state != HUDIC_JOB_IN_STAGE) return NO_TASK;
    HUDIC_DCHECK(active->finished <= active->assigned && active->assigned <= active->stage.items);
    if (active->finished == active->stage.items && !active->ranges) {
        active->state = HUDIC_JOB_ADVANCING;
        return (hudic_task){HUDIC_TASK_ADVANCE, active, NULL, 0};
    }
    hudic_task task = take_from_ranges(queue, active);
    if (task.kind || active->assigned == active->stage.items) return task;
    size_t end = active->stage.finish_in_order ? active->assigned + 1 : active->stage.items;
    hudic_task_range *range = open_range(queue, active, active->assigned, end);
    if (!range) return NO_TASK;
    active->assigned = end;
    return take_step(queue, range);
}

bool hudic_work_queue_hold(hudic_work_queue *queue, hudic_active_job *active, size_t bytes) {
    active->held_bytes = queue->last_held_bytes = HUDIC_MIN(bytes, SIZE_MAX >> 16);
    queue->held_bytes += active->held_bytes;
    return queue->held_bytes == active->held_bytes || queue->held_bytes <= queue->max_held_bytes;
}

void hudic_work_queue_end_job(hudic_work_queue *queue, hudic_active_job *active, bool parks) {
    active->state = parks ? HUDIC_JOB_PARKED : HUDIC_JOB_FREE;
    queue->held_bytes -= active->held_bytes;
    queue->jobs_open--;
    queue->jobs_parked += parks;
}

static hudic_task start_job(hudic_work_queue *queue) {
    bool resumes = queue->jobs_parked > 0;
    if (queue->jobs_open >= queue->max_open_jobs) return NO_TASK;
    if (!resumes && (queue->jobs_started == queue->job_count ||
                     (queue->jobs_started == queue->barrier && queue->jobs_open)))
        return NO_TASK;
    hudic_active_job *active = queue->active_jobs;
    while (active->state != (resumes ? HUDIC_JOB_PARKED : HUDIC_JOB_FREE))
        active++;
    if (resumes) queue->last_held_bytes = active->held_bytes;
    if (queue->jobs_open && queue->held_bytes + queue->last_held_bytes > queue->max_held_bytes)
        return NO_TASK;
    *active = (hudic_active_job){.state = HUDIC_JOB_ADVANCING,
                                 .index = resumes ? active->index : queue->jobs_started++};
    queue->jobs_parked -= resumes;
    queue->jobs_open++;
    return (hudic_task){HUDIC_TASK_ADVANCE, active, NULL, 0};
}

/* Where the rest of a range is best split; its end if it cannot be. */
static size_t middle_of(const hudic_task_range *range) {
    const hudic_stage *stage = &range->active->stage;
    size_t middle = range->next + (range->end - range->next) / 2;
    if (middle >= stage->grouped_items) return middle;
    size_t group = stage->group_size, before = middle / group * group;
    middle = before > range->next && middle - before <= group / 2
                 ? before
                 : (middle + group - 1) / group * group;
    return HUDIC_MIN(HUDIC_MIN(middle, stage->grouped_items), range->end);
}

static hudic_task split_longest_range(hudic_work_queue *queue) {
    hudic_task_range *longest = NULL;
    size_t max_spare = 0;
    for (hudic_task_range *range = queue->ranges; range < queue->ranges + queue->range_count;
         range++) {
        HUDIC_DCHECK(!range->active || range->state != HUDIC_TASK_RANGE_IDLE);
        size_t spare = range->active ? range->end - middle_of(range) : 0;
        if (spare <= max_spare) continue;
        max_spare = spare;
        longest = range;
    }
    if (!longest) return NO_TASK;
    size_t first = longest->end - max_spare, ungrouped = longest->active->stage.grouped_items;
    hudic_task_range *range = open_range(queue, longest->active, first, longest->end);
    /* There may still be memory for the items that share no pages. */
    if (!range && first < ungrouped && ungrouped < longest->end)
        range = open_range(queue, longest->active, ungrouped, longest->end);
    if (!range) return NO_TASK;
    longest->end = range->next;
    return take_step(queue, range);
}

/* Open jobs come before new ones, which take memory. Splitting a range comes last, since both
 * halves may have to decompress the pages at the split. */
hudic_task hudic_work_queue_take(hudic_work_queue *queue, hudic_task last) {
    if (last.range && last.range->active && last.range->state == HUDIC_TASK_RANGE_IDLE)
        return take_step(queue, last.range);
    hudic_task task = last.active ? take_from(queue, last.active) : NO_TASK;
    for (size_t i = 0; !task.kind && i < queue->active_job_count; i++)
        task = take_from(queue, &queue->active_jobs[i]);
    if (!task.kind) task = start_job(queue);
    return task.kind ? task : split_longest_range(queue);
}
