#include "exec/memory_budget.h"
#include "exec/work_queue.h"
#include "platform/thread.h"
#include "support/toy_job.h"

#define MIB ((size_t)1 << 20)
#define ALL UINT64_MAX

static const size_t thread_counts[] = {1, 2, 7};

typedef struct {
    size_t jobs, items, max_open_jobs, barrier, memory_limit, failing_row;
} shape;

typedef struct {
    toy_workload workload;
    hudic_job_source source;
    toy_run run;
} fixture;

static hudic_status start_job(void *state, size_t index, hudic_job **out, hudic_error *err) {
    fixture *f = state;
    if (index >= f->source.barrier)
        TOY_EXPECT(&f->workload, f->workload.closed_jobs >= f->source.barrier);
    HUDIC_TRY(toy_job_start(&f->workload, index, out, err));
    TOY_EXPECT(&f->workload, f->workload.open_jobs <= f->source.max_open_jobs);
    return HUDIC_OK;
}

static hudic_status start(fixture *f, shape s, size_t threads, uint64_t row_limit) {
    *f = (fixture){.workload = {.ctx = hudic_context_create(NULL, s.memory_limit),
                                .items = s.items,
                                .failing_row = s.failing_row},
                   .source = {.state = f,
                              .schema = &toy_schema,
                              .job_count = s.jobs,
                              .max_open_jobs = s.max_open_jobs,
                              .barrier = s.barrier,
                              .start_job = start_job}};
    return toy_run_start(f->workload.ctx, &f->source, threads, row_limit,
                         s.jobs * s.items * TOY_ROWS_PER_ITEM, &f->run);
}

static void test_every_row_comes_once(void **state) {
    (void)state;
    static const shape shapes[] = {
        {.jobs = 0, .items = 5, .max_open_jobs = 1},
        {.jobs = 3, .items = 0, .max_open_jobs = 2},
        {.jobs = 1, .items = 500, .max_open_jobs = 1},
        {.jobs = 200, .items = 1, .max_open_jobs = 7},
        {.jobs = 12, .items = 40, .max_open_jobs = 2},
        {.jobs = 12, .items = 40, .max_open_jobs = 7, .barrier = 5},
        {.jobs = 12, .items = 40, .max_open_jobs = 7, .memory_limit = MIB},
    };
    for (size_t i = 0; i < HUDIC_COUNT_OF(shapes); i++) {
        for (size_t t = 0; t < HUDIC_COUNT_OF(thread_counts); t++) {
            fixture f;
            assert_int_equal(start(&f, shapes[i], thread_counts[t], ALL), HUDIC_OK);
            assert_int_equal(toy_run_take(&f.run, ALL, NULL), HUDIC_OK);
            assert_int_equal(f.run.rows, f.run.row_count);
            assert_int_equal(f.run.jobs_done, shapes[i].jobs);
            assert_int_equal(f.run.work_done, shapes[i].jobs * 1000);
            toy_run_end(&f.run, &f.workload);
        }
    }
}

static void test_the_row_limit_is_exact(void **state) {
    (void)state;
    static const uint64_t limits[] = {0, 1, 3, 100, 479, 480, 481};
    for (size_t i = 0; i < HUDIC_COUNT_OF(limits); i++) {
        for (size_t t = 0; t < HUDIC_COUNT_OF(thread_counts); t++) {
            fixture f;
            shape s = {.jobs = 4, .items = 40, .max_open_jobs = 4};
            assert_int_equal(start(&f, s, thread_counts[t], limits[i]), HUDIC_OK);
            assert_int_equal(toy_run_take(&f.run, ALL, NULL), HUDIC_OK);
            assert_int_equal(f.run.rows, HUDIC_MIN(limits[i], 480));
            toy_run_end(&f.run, &f.workload);
        }
    }
}

static void test_the_first_failure_is_returned_from_then_on(void **state) {
    (void)state;
    for (size_t row = 1; row < 480; row += 53) {
        for (size_t t = 0; t < HUDIC_COUNT_OF(thread_counts); t++) {
            fixture f;
            shape s = {.jobs = 4, .items = 40, .max_open_jobs = 3, .failing_row = row};
            assert_int_equal(start(&f, s, thread_counts[t], ALL), HUDIC_OK);
            for (int call = 0; call < 2; call++) {
                hudic_error err = {0};
                assert_int_equal(toy_run_take(&f.run, ALL, &err), HUDIC_CORRUPT);
                assert_string_equal(err.message, "the toy job failed");
            }
            assert_true(f.run.jobs_done < s.jobs);
            toy_run_end(&f.run, &f.workload);
        }
    }
}

static void test_stopping_or_cancelling_closes_everything(void **state) {
    (void)state;
    for (uint64_t batches = 0; batches < 20; batches++) {
        fixture f;
        shape s = {.jobs = 6, .items = 100, .max_open_jobs = 3, .memory_limit = MIB};
        assert_int_equal(start(&f, s, thread_counts[batches % 3], ALL), HUDIC_OK);
        assert_int_equal(toy_run_take(&f.run, batches, NULL), HUDIC_OK);
        if (batches % 2) {
            hudic_context_cancel(f.workload.ctx);
            assert_int_equal(toy_run_take(&f.run, 1, NULL), HUDIC_CANCELLED);
        }
        toy_run_end(&f.run, &f.workload);
    }
}

static void test_a_slow_caller_holds_the_threads_back(void **state) {
    (void)state;
    fixture f;
    size_t threads = 4;
    shape s = {.jobs = 2, .items = 150, .max_open_jobs = 2, .memory_limit = MIB};
    assert_int_equal(start(&f, s, threads, ALL), HUDIC_OK);
    /* A queued batch counts as at least 4 KiB. */
    size_t capacity = hudic_memory_budget(f.workload.ctx, HUDIC_SHARE_OUTPUT_QUEUE) / 4096;
    while (f.workload.batches < capacity / 2) /* the threads run without the caller */
        hudic_thread_yield();
    for (size_t taken = 0; taken < s.jobs * s.items; taken++) {
        hudic_thread_yield();
        assert_true(f.workload.batches <= taken + capacity + threads);
        assert_int_equal(toy_run_take(&f.run, 1, NULL), HUDIC_OK);
    }
    assert_int_equal(f.run.rows, f.run.row_count);
    toy_run_end(&f.run, &f.workload);
}

static void test_any_memory_limit_gives_all_rows_or_says_so(void **state) {
    (void)state;
    size_t successes = 0, failures = 0;
    for (size_t limit = 64; limit < MIB; limit += limit / 4) {
        fixture f;
        shape s = {.jobs = 3, .items = 10, .max_open_jobs = 3, .memory_limit = limit};
        hudic_status status = start(&f, s, 3, ALL);
        if (status == HUDIC_OK) status = toy_run_take(&f.run, ALL, NULL);
        if (status == HUDIC_OK) assert_int_equal(f.run.rows, f.run.row_count);
        successes += status == HUDIC_OK;
        failures += status != HUDIC_OK;
        assert_true(status == HUDIC_OK || status == HUDIC_MEMORY_LIMIT);
        toy_run_end(&f.run, &f.workload);
    }
    assert_true(successes && failures);
}

/* Four threads each ask for a task in one stage, and none ends its task. */
static void test_where_the_work_queue_splits_a_stage(void **state) {
    (void)state;
    static const struct {
        const char *name;
        hudic_stage stage;
        size_t tasks, items[4];
    } rows[] = {
        {"the longest range, in half", {.items = 100}, 4, {0, 50, 25, 75}},
        {"down to single items", {.items = 2}, 2, {0, 1}},
        {"between groups", {.items = 90, .grouped_items = 90, .group_size = 30}, 3, {0, 30, 60}},
        {"not within a group", {.items = 9, .grouped_items = 9, .group_size = 9}, 1, {0}},
        {"while the local states fit", {.items = 100, .local_state_bytes = MIB / 8}, 2, {0, 50}},
        {"after the groups, if only one of those fits",
         {.items = 100,
          .grouped_items = 80,
          .group_size = 10,
          .grouped_state_bytes = MIB / 6,
          .local_state_bytes = MIB / 16},
         2,
         {0, 80}},
        {"one range always fits", {.items = 100, .local_state_bytes = 2 * MIB}, 1, {0}},
    };
    hudic_context *ctx = hudic_context_create(NULL, MIB);
    for (size_t i = 0; i < HUDIC_COUNT_OF(rows); i++) {
        hudic_work_queue queue;
        hudic_task none = {0};
        assert_int_equal(
            hudic_work_queue_init(ctx, &(hudic_job_source){.job_count = 1}, 4, &queue, NULL),
            HUDIC_OK);
        hudic_task task = hudic_work_queue_take(&queue, none);
        assert_int_equal(task.kind, HUDIC_TASK_ADVANCE);
        task.active->stage = rows[i].stage;
        task.active->state = HUDIC_JOB_IN_STAGE;
        for (size_t t = 0; t < 4; t++) {
            task = hudic_work_queue_take(&queue, none);
            if (task.kind != (t < rows[i].tasks ? HUDIC_TASK_STEP : HUDIC_TASK_NONE) ||
                task.item != rows[i].items[t])
                fail_msg("%s: task %zu has item %zu", rows[i].name, t, task.item);
        }
        hudic_work_queue_release(&queue);
    }
    hudic_context_release(ctx);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_row_comes_once),
        cmocka_unit_test(test_the_row_limit_is_exact),
        cmocka_unit_test(test_the_first_failure_is_returned_from_then_on),
        cmocka_unit_test(test_stopping_or_cancelling_closes_everything),
        cmocka_unit_test(test_a_slow_caller_holds_the_threads_back),
        cmocka_unit_test(test_any_memory_limit_gives_all_rows_or_says_so),
        cmocka_unit_test(test_where_the_work_queue_splits_a_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
