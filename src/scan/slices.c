/* The scan of a plan's slices: a job for each. */
#include "reader/lookahead.h"
#include "scan/changes.h"
#include "scan/producer.h"
#include "table/planner.h"

static hudic_status start_job(void *state, size_t index, hudic_job **out, hudic_error *err) {
    const hudic_reading *reading = state;
    return hudic_reading_start(reading, &reading->plan->slices[index], out, err);
}

static hudic_status describe(void *state, hudic_buffer *json, hudic_error *err) {
    return hudic_reading_describe(state, json, err);
}

static void close_reading(void *state) {
    hudic_reading_close(state);
}

static hudic_status open_slices(const hudic_producer_setup *setup, void *argument,
                                hudic_producer *out, hudic_error *err) {
    (void)argument;
    hudic_reading *reading;
    HUDIC_TRY(hudic_reading_open(setup->ctx, setup->plan, setup->query, setup->options,
                                 setup->threads, &reading, err));
    hudic_lookahead_expect_all(reading->lookahead);
    *out = (hudic_producer){.state = reading,
                            .schema = &reading->output,
                            .job_count = setup->plan->slice_count,
                            .most_open_jobs = reading->most_open_slices,
                            .start_job = start_job,
                            .describe = describe,
                            .close = close_reading};
    return HUDIC_OK;
}

hudic_status hudic_plan_scan(const hudic_plan *plan, const hudic_query *query, hudic_scan **out,
                             hudic_error *err) {
    return hudic_scan_create(plan, query, open_slices, NULL, out, err);
}

hudic_status hudic_table_scan(const hudic_table *table, const hudic_query *query, hudic_scan **out,
                              hudic_error *err) {
    hudic_plan *plan;
    *out = NULL;
    HUDIC_TRY(hudic_plan_query(table, query, &plan, err));
    hudic_status status = plan->type == HUDIC_QUERY_CDC ? hudic_scan_cdc(plan, query, out, err)
                                                        : hudic_plan_scan(plan, query, out, err);
    hudic_plan_release(plan);
    return status;
}
