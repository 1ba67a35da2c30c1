/* An HTTP answer of an object store: header lines, an empty line and a body, which is also read as
 * a listing and as a refusal. Nothing is sent: there is no client. */
#include "storage/cloud/answer.h"
#include "storage/cloud/cloud.h"
#include "support/harness.h"

#define PIECE 7 /* bytes of the body that arrive at once, at first */
#define URL "https://store.invalid/bucket/t"

static void receive(fuzz_run *run, const hudic_request *request, hudic_response *response) {
    hudic_bytes body = run->input, headers = fuzz_cut(&body, "\r\n\r\n");
    hudic_answer answer = hudic_answer_begin(request, response);
    while (headers.size)
        hudic_answer_take_header(&answer, fuzz_cut(&headers, "\n"));
    for (size_t at = 0, size; at < body.size; at += size) {
        size = HUDIC_MIN(at + PIECE, body.size - at);
        if (!hudic_answer_take_body(&answer, (hudic_bytes){body.data + at, size})) break;
    }
    fuzz_ok(run, hudic_answer_finish(&answer, run->err));
    FUZZ_REQUIRE(response->received <= (request->into ? request->range.size : request->limit));
}

static void read_listing(fuzz_run *run, hudic_call *call) {
    hudic_bytes body = run->input;
    fuzz_cut(&body, "\r\n\r\n");
    hudic_listing listing = {.arena = &run->arena};
    hudic_page page = {.prefix = "t/", .listing = &listing};
    fuzz_ok(run, call->cloud->vendor->parse_listing(call, body, &page));
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i].name;
        FUZZ_REQUIRE(*name && !strchr(name, '/') && strcmp(name, ".") && strcmp(name, ".."));
    }
    hudic_free(listing.entries);
}

hudic_status fuzz_target(fuzz_run *run) {
    static const hudic_vendor *const vendors[] = {&hudic_s3, &hudic_gcs, &hudic_azure};
    uint8_t range[20];
    hudic_buffer whole = {.ctx = run->ctx};
    hudic_request request = {.url = URL, .secrets = {"secret"}, .out = &whole, .limit = 1000};
    hudic_response response;
    receive(run, &(hudic_request){.range = {10, sizeof range}, .into = range}, &response);
    receive(run, &request, &response);
    hudic_buffer_release(&whole);

    hudic_scratch scratch = {.arena.ctx = run->ctx};
    hudic_cloud cloud = {0};
    hudic_call call = {
        .cloud = &cloud, .waiter.ctx = run->ctx, .scratch = &scratch, .err = run->err};
    for (size_t i = 0; i < HUDIC_COUNT_OF(vendors); i++) {
        cloud.vendor = vendors[i];
        read_listing(run, &call);
        if (cloud.vendor->right_region) cloud.vendor->right_region(&call, &response);
    }
    hudic_refusal_is_for_credentials(&response);
    if (response.code / 100 != 2) fuzz_ok(run, hudic_call_refused(&call, &request, &response));
    hudic_arena_release(&scratch.arena);
    return HUDIC_OK;
}
