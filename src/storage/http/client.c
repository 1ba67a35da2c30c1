/* Callers share one libcurl multi handle, in the leader/followers pattern. A caller queues its
 * transfer in `waiting`. If there is no leader, it becomes the leader: it moves queued transfers to
 * `running` and polls for all of them. When its own transfer is done, it wakes the caller of
 * another, which takes over. The other callers sleep until they are done or have to lead.
 *
 * libcurl allocates the buffers of all transfers on the leader's thread, and malloc keeps freed
 * memory for each thread. Were the I/O pool's threads to take turns, each would come to hold them
 * all. So in a crowd, such a thread starts a *poller* instead: a leader without a transfer, which
 * ends when none is left.
 *
 * 1. `lock` guards `waiting`, `callers`, `has_leader`, the poller and each transfer's `is_done`.
 * 2. Only the leader uses `running` and `multi`, except for curl_multi_wakeup(). So libcurl's
 *    callbacks run on the leader's thread, and without the lock.
 * 3. A transfer lives on its caller's stack. It is removed from `multi` before `is_done` is set.
 * 4. The poller ends under the lock with which it completes the last transfer, so that transfer's
 *    caller, or an earlier one, joins it. No thread outlives the requests. */
#include "storage/http/client.h"

#include <stdlib.h>

#include "base/dcheck.h"

void hudic_http_request_add_header(hudic_http_request *request, const char *name,
                                   const char *value) {
    size_t count = 0;
    while (request->headers[count].name)
        count++;
    HUDIC_DCHECK(count + 1 < HUDIC_COUNT_OF(request->headers));
    if (value && count + 1 < HUDIC_COUNT_OF(request->headers))
        request->headers[count] = (hudic_pair){name, value};
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const hudic_pair *)a)->name, ((const hudic_pair *)b)->name);
}

size_t hudic_http_sort_headers(hudic_pair *headers) {
    size_t count = 0;
    while (headers[count].name)
        count++;
    qsort(headers, count, sizeof *headers, compare_names);
    return count;
}

hudic_status hudic_waiter_check(hudic_waiter waiter, hudic_error *err) {
    if (waiter.is_abandoned && *waiter.is_abandoned)
        return HUDIC_FAIL(err, HUDIC_CANCELLED, "the file was closed");
    return hudic_check_cancelled(waiter.ctx, err);
}

#ifdef HUDIC_WITH_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/cancel.h"
#include "base/thread_pool.h"
#include "platform/system.h"
#include "platform/thread.h"
#include "storage/http/response.h"

#define CANCEL_CHECK_MS 50
#define CROWD 8 /* callers, from which on a poller leads */
#define INSTANCE_SERVICE_CONNECT_SECONDS 1
#define INSTANCE_SERVICE_TIMEOUT_SECONDS 10
#define CLEANUP_TIMEOUT_MS 5000

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_strerror) X(easy_cleanup) X(slist_append) \
    X(slist_free_all) X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_perform) \
    X(multi_poll) X(multi_wakeup) X(multi_info_read) X(multi_remove_handle) \
    X(multi_cleanup) X(easy_getinfo) X(version_info)
/* clang-format on */
#define AS_POINTER(name) __typeof__(curl_##name) *name;
#define AS_SYMBOL(name) "curl_" #name,

static struct { CURL_FUNCTIONS(AS_POINTER) } curl;
static bool is_loaded;

static void load(void) {
    static const char *const files[] = {HUDIC_LIBRARY_FILE("libcurl", "4"),
                                        HUDIC_LIBRARY_FILE("libcurl-gnutls", "4"), NULL};
    static const char *const symbols[] = {CURL_FUNCTIONS(AS_SYMBOL) NULL};
    is_loaded = hudic_library_load(files, symbols, &curl) &&
                curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

/* Which authorities a connection loads. OpenSSL reads a hashed folder lazily, but parses a file
 * whole, which takes far longer than a handshake. libcurl keeps a parsed file only from 7.87, and
 * only if no folder comes with it. So they are tried in this order until a certificate verifies,
 * and later connections start with the set that did. */
typedef enum { TRUST_FOLDER, TRUST_FILE, TRUST_TEXT, TRUST_FILE_AND_FOLDER, TRUST_COUNT } trust;

typedef struct transfer {
    struct transfer *next;
    CURL *handle;
    hudic_waiter waiter;
    const hudic_cancel_token *cancel_token; /* of the waiting thread */
    hudic_response_parser parser;
    int64_t last_activity_ms, timeout_ms;
    curl_off_t bytes_sent;
    CURLcode result;
    bool has_ended; /* only the leader sees this, until it sets `is_done` */
    bool is_done;
    hudic_cond wake; /* signalled when it is done, or its caller has to lead */
    char detail[CURL_ERROR_SIZE];
} transfer;

struct hudic_http {
    hudic_http_settings settings;
    hudic_mutex lock;
    CURLM *multi;      /* created at first use */
    transfer *waiting; /* not yet added to `multi` */
    transfer *running; /* added to `multi` */
    size_t callers;
    bool has_leader, poller_has_ended;
    hudic_thread poller;
    atomic_int last_trust; /* with which a certificate last verified */
};

static int64_t now_ms(void) {
    return hudic_monotonic_microseconds() / 1000;
}

hudic_status hudic_http_open(hudic_context *ctx, const hudic_http_settings *settings,
                             hudic_http **out, hudic_error *err) {
    static hudic_once once = HUDIC_ONCE_INIT;
    hudic_call_once(&once, load);
    if (!is_loaded)
        return HUDIC_FAIL(
            err, HUDIC_UNSUPPORTED,
            "object stores need libcurl 7.68 or later: install the package libcurl4 or libcurl");
    if (settings->ca_text &&
        HUDIC_MIN(curl.version_info(CURLVERSION_NOW)->version_num, LIBCURL_VERSION_NUM) < 0x074d00)
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "proxy_ca_certificate needs libcurl 7.77; set hudic.storage.ca.file");
    HUDIC_DCHECK(!settings->trusts_only_named || settings->ca_file || settings->ca_folder);
    *out = hudic_alloc(ctx, 1, sizeof **out);
    if (!*out) return hudic_no_memory(ctx, err);
    **out = (hudic_http){.settings = *settings, .lock = HUDIC_MUTEX_INIT};
    return HUDIC_OK;
}

void hudic_http_close(hudic_http *http) {
    if (!http) return;
    hudic_sigpipe_guard guard = hudic_sigpipe_block();
    if (http->multi) curl.multi_cleanup(http->multi);
    hudic_sigpipe_restore(guard);
    hudic_mutex_destroy(&http->lock);
    hudic_free(http);
}

/* Closing a TLS connection would write to the parent's socket, so `multi` is left as it is. */
void hudic_http_disown(hudic_http *http) {
    *http = (hudic_http){.settings = http->settings, .lock = HUDIC_MUTEX_INIT};
}

static bool start_client(hudic_http *http) {
    http->multi = curl.multi_init();
    if (http->multi)
        curl.multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, (long)http->settings.connections);

    return http->multi != NULL;
}

static void end_with(transfer *one, CURLcode result) {
    one->result = result;
    one->has_ended = true;
}

static void start_waiting(hudic_http *http) {
    while (http->waiting) {
        transfer *one = http->waiting;
        http->waiting = one->next;
        one->next = http->running;
        http->running = one;
        one->last_activity_ms = now_ms();
        if (curl.multi_add_handle(http->multi, one->handle) != CURLM_OK)
            end_with(one, CURLE_OUT_OF_MEMORY);
    }
}

/* As hudic_waiter_check(), but for a transfer of another thread, which has another token. */
static bool is_unwanted(const transfer *one) {
    if (one->parser.request->is_cleanup) return false;
    return (one->waiter.is_abandoned && *one->waiter.is_abandoned) ||
           hudic_context_check_cancelled(one->waiter.ctx, NULL) != HUDIC_OK ||
           hudic_cancel_token_check(one->cancel_token, NULL) != HUDIC_OK;
}

/* Sends and receives what it can without blocking, and returns whether a transfer has ended. */
static bool advance(hudic_http *http) {
    int count;
    bool is_ok = curl.multi_perform(http->multi, &count) == CURLM_OK;
    for (const CURLMsg *message; (message = curl.multi_info_read(http->multi, &count));)
        for (transfer *one = http->running; one; one = one->next)
            if (one->handle == message->easy_handle) end_with(one, message->data.result);
    bool any_ended = false;
    int64_t now = now_ms();
    for (transfer *one = http->running; one; one = one->next) {
        if (!one->has_ended && !is_ok) end_with(one, CURLE_OUT_OF_MEMORY);
        if (!one->has_ended && now - one->last_activity_ms > one->timeout_ms)
            end_with(one, CURLE_OPERATION_TIMEDOUT);
        if (is_unwanted(one)) end_with(one, CURLE_ABORTED_BY_CALLBACK);
        if (one->has_ended) curl.multi_remove_handle(http->multi, one->handle);
        any_ended |= one->has_ended;
    }
    return any_ended;
}

static void complete_ended(hudic_http *http) {
    for (transfer **link = &http->running; *link;) {
        transfer *one = *link;
        if (one->has_ended) {
            *link = one->next;
            one->is_done = true;
            hudic_cond_signal(&one->wake);
        } else {
            link = &one->next;
        }
    }
}

/* Runs every transfer until `own` is done, or all are if it is NULL, and then wakes the next
 * leader. This may be a thread of the host's, and libcurl's TLS library may write to a closed
 * connection. */
static void lead(hudic_http *http, const transfer *own) {
    http->has_leader = true;
    hudic_sigpipe_guard guard = hudic_sigpipe_block();
    while (own ? !own->is_done : http->waiting || http->running) {
        start_waiting(http);
        hudic_mutex_unlock(&http->lock);
        if (!advance(http)) curl.multi_poll(http->multi, NULL, 0, CANCEL_CHECK_MS, NULL);
        hudic_mutex_lock(&http->lock);
        complete_ended(http);
    }
    hudic_sigpipe_restore(guard);
    http->has_leader = false;
    transfer *successor = http->waiting ? http->waiting : http->running;
    if (successor) hudic_cond_signal(&successor->wake);
}

static void *poll_all(void *argument) {
    hudic_http *http = argument;
    hudic_mutex_lock(&http->lock);
    lead(http, NULL);
    http->poller_has_ended = true;
    hudic_mutex_unlock(&http->lock);
    return NULL;
}

static void join_ended_poller(hudic_http *http) {
    if (http->poller_has_ended) hudic_thread_join(http->poller);
    http->poller_has_ended = false;
}

/* Only the pool's threads start one, since a host may have asked for no threads. */
static void take_over(hudic_http *http, const transfer *own) {
    join_ended_poller(http);
    http->has_leader = http->callers >= CROWD && hudic_is_pool_thread() &&
                       hudic_thread_start(&http->poller, poll_all, http);
    if (!http->has_leader) lead(http, own);
}

static void perform(hudic_http *http, transfer *own) {
    hudic_mutex_lock(&http->lock);
    if (http->multi || start_client(http)) {
        own->next = http->waiting;
        http->waiting = own;
        http->callers++;
        if (http->has_leader) curl.multi_wakeup(http->multi);
        while (!own->is_done) {
            if (http->has_leader)
                hudic_cond_wait(&own->wake, &http->lock);
            else
                take_over(http, own);
        }
        http->callers--;
        join_ended_poller(http);
    } else {
        own->result = CURLE_FAILED_INIT;
    }
    hudic_mutex_unlock(&http->lock);
}

static size_t on_header(const char *line, size_t one, size_t size, void *argument) {
    transfer *own = argument;
    own->last_activity_ms = now_ms();
    hudic_response_parser_take_header(&own->parser,
                                      (hudic_bytes){(const uint8_t *)line, one * size});
    return size;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *argument) {
    transfer *own = argument;
    own->last_activity_ms = now_ms();
    return hudic_response_parser_take_body(&own->parser,
                                           (hudic_bytes){(const uint8_t *)bytes, one * size})
               ? size
               : 0;
}

/* A long upload receives nothing until its end, and must not time out while it advances. */
static int on_progress(void *argument, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent) {
    (void)to_receive, (void)received, (void)to_send;
    transfer *own = argument;
    if (sent != own->bytes_sent) own->last_activity_ms = now_ms();
    own->bytes_sent = sent;
    return 0;
}

static int on_socket(void *unused, curl_socket_t socket, curlsocktype purpose) {
    (void)unused, (void)purpose;
    hudic_close_on_exec(socket);
    return CURL_SOCKOPT_OK;
}

#define SET(option, value)                                                                         \
    (ok &= curl.easy_setopt(own->handle, CURLOPT_##option, (value)) == CURLE_OK)

static bool has_system_folder(void) {
#if LIBCURL_VERSION_NUM >= 0x074600
    const curl_version_info_data *info = curl.version_info(CURLVERSION_NOW);
    if (info->age >= CURLVERSION_SEVENTH) return info->capath != NULL;
#endif
    return true;
}

static bool is_on_offer(const hudic_http_settings *settings, trust authorities) {
    bool has_file = settings->ca_file || !settings->trusts_only_named;
    bool has_folder = settings->ca_folder || (!settings->trusts_only_named && has_system_folder());
    switch (authorities) {
    case TRUST_FOLDER: return has_folder;
    case TRUST_FILE: return has_file;
    case TRUST_TEXT: return settings->ca_text != NULL;
    default: return has_file && has_folder;
    }
}

static bool set_authorities_from_text(transfer *own, const char *text) {
#if LIBCURL_VERSION_NUM >= 0x074d00
    bool ok = true;
    struct curl_blob blob = {(char *)text, strlen(text), CURL_BLOB_COPY};
    SET(CAINFO_BLOB, &blob);
    SET(PROXY_CAINFO_BLOB, &blob);
    return ok;
#else
    (void)own, (void)text;
    return false;
#endif
}

/* A TLS library without folders or HTTPS proxies rejects those options, and does not need them. */
static bool set_authorities(transfer *own, const hudic_http_settings *settings, trust authorities) {
    bool ok = true;
    bool has_file = authorities == TRUST_FILE || authorities == TRUST_FILE_AND_FOLDER;
    bool has_folder = authorities != TRUST_FILE && is_on_offer(settings, TRUST_FOLDER);
    SET(SSL_VERIFYPEER, settings->trusts_any_certificate ? 0L : 1L);
    SET(SSL_VERIFYHOST, settings->trusts_any_certificate ? 0L : 2L);
    if (!has_file || settings->ca_file) SET(CAINFO, has_file ? settings->ca_file : NULL);
    if (!has_folder || settings->ca_folder)
        curl.easy_setopt(own->handle, CURLOPT_CAPATH, has_folder ? settings->ca_folder : NULL);
    if (settings->ca_file) curl.easy_setopt(own->handle, CURLOPT_PROXY_CAINFO, settings->ca_file);
    if (settings->ca_folder)
        curl.easy_setopt(own->handle, CURLOPT_PROXY_CAPATH, settings->ca_folder);
    return ok && (authorities != TRUST_TEXT || set_authorities_from_text(own, settings->ca_text));
}

static const char *proxy_for(const hudic_http_settings *settings,
                             const hudic_http_request *request) {
    if (request->is_instance_service) return NULL;
    return hudic_text_starts_with(request->url, "https:") ? settings->https_proxy
                                                          : settings->http_proxy;
}

static bool set_connection(transfer *own, const hudic_http_settings *settings) {
    const hudic_http_request *request = own->parser.request;
    unsigned connect_timeout = settings->connect_timeout, timeout = settings->timeout;
    if (request->is_instance_service) {
        connect_timeout = INSTANCE_SERVICE_CONNECT_SECONDS;
        timeout = HUDIC_MIN(timeout, INSTANCE_SERVICE_TIMEOUT_SECONDS);
    }
    if (request->silence_seconds) timeout = HUDIC_MIN(timeout, request->silence_seconds);
    own->timeout_ms = 1000 * (int64_t)timeout;
    bool ok = true;
    SET(NOSIGNAL, 1L);
    SET(HTTP_VERSION,
        (long)CURL_HTTP_VERSION_1_1); /* many connections are faster than one HTTP/2 connection */
    SET(TCP_KEEPALIVE, 1L);
    SET(SOCKOPTFUNCTION, on_socket);
    SET(CONNECTTIMEOUT,
        (long)(request->connect_seconds ? request->connect_seconds : connect_timeout));
    /* With NULL, libcurl would read the environment, which the host may be changing. */
    const char *proxy = proxy_for(settings, request);
    SET(PROXY, proxy ? proxy : "");
    SET(NOPROXY, settings->no_proxy ? settings->no_proxy : "");
    return ok;
}

static bool set_request(transfer *own, const hudic_http_request *request,
                        struct curl_slist *headers) {
    bool ok = true;
    SET(URL, request->url);
    SET(PATH_AS_IS, 1L); /* ".." may be part of a key */
    SET(USERAGENT, "hudic/" HUDIC_VERSION);
    SET(HTTPHEADER, headers);
    if (request->body.data) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        SET(POSTFIELDS, request->body.data);
        SET(XFERINFOFUNCTION, on_progress);
        SET(XFERINFODATA, own);
        SET(NOPROGRESS, 0L);
    }
    if (request->method) SET(CUSTOMREQUEST, request->method);
    if (request->method && !strcmp(request->method, "HEAD")) SET(NOBODY, 1L);
    if (request->is_never_resent) SET(FRESH_CONNECT, 1L);
    if (request->is_cleanup) SET(TIMEOUT_MS, (long)CLEANUP_TIMEOUT_MS);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, own);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, own);
    SET(ERRORBUFFER, own->detail);
    return ok;
}

static hudic_status add_header_line(struct curl_slist **lines, hudic_pair header,
                                    hudic_context *ctx, hudic_error *err) {
    for (const char *at = header.value; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            return HUDIC_FAIL(
                err, HUDIC_INVALID,
                "a setting for the %s header holds a line break or a control character",
                header.name);
    char *line = hudic_alloc(ctx, strlen(header.name) + strlen(header.value) + sizeof ": ", 1);
    if (!line) return hudic_no_memory(ctx, err);
    stpcpy(stpcpy(stpcpy(line, header.name), ": "), header.value);
    struct curl_slist *longer = curl.slist_append(*lines, line);
    hudic_free(line);
    if (!longer) return hudic_no_memory(NULL, err);
    *lines = longer;
    return HUDIC_OK;
}

static bool was_sent(const transfer *own) {
    long size = 0;
    return curl.easy_getinfo(own->handle, CURLINFO_REQUEST_SIZE, &size) == CURLE_OK && size > 0;
}

static bool failed_to_verify(const transfer *own) {
    return own->result == CURLE_PEER_FAILED_VERIFICATION || own->result == CURLE_SSL_CACERT_BADFILE;
}

static hudic_http_failure failure_of(const transfer *own) {
    if (failed_to_verify(own)) return HUDIC_HTTP_FORBIDDEN;
    switch (own->result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR: return HUDIC_HTTP_UNREACHABLE;
    case CURLE_OPERATION_TIMEDOUT:
        return was_sent(own) ? HUDIC_HTTP_TRANSIENT : HUDIC_HTTP_UNREACHABLE;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR: return HUDIC_HTTP_TRANSIENT;
    default: return HUDIC_HTTP_PERMANENT;
    }
}

/* The status with which a proxy refused a tunnel, or 0. */
static long proxy_refusal(const transfer *own) {
    long code = 0;
    curl.easy_getinfo(own->handle, CURLINFO_HTTP_CONNECTCODE, &code);
    return code / 100 == 2 ? 0 : code;
}

/* A proxy's URL may have a password, so only what follows it is shown. */
static const char *host_of_proxy(const char *proxy) {
    const char *at = strrchr(proxy, '@');
    return at ? at + 1 : proxy;
}

static hudic_status proxy_error(transfer *own, const char *proxy, long code, hudic_error *err) {
    bool may_pass = code == 408 || code == 429 || code >= 500;
    *own->parser.response =
        (hudic_http_response){.failure = may_pass ? HUDIC_HTTP_UNREACHABLE : HUDIC_HTTP_FORBIDDEN};
    return HUDIC_FAIL(err, HUDIC_IO, "the proxy %s answered %ld; %s", host_of_proxy(proxy), code,
                      code == 407 ? "give a user and a password in its URL"
                                  : "to go round it, add the host to no_proxy");
}

static hudic_status status_of(transfer *own, const char *proxy, hudic_error *err) {
    if (!own->parser.request->is_cleanup) HUDIC_TRY(hudic_waiter_check(own->waiter, err));
    long refusal = own->parser.response->code == 407 ? 407 : proxy_refusal(own);
    if (proxy && refusal) return proxy_error(own, proxy, refusal, err);
    if (own->result == CURLE_OK || own->parser.state != HUDIC_RESPONSE_ARRIVING)
        return hudic_response_parser_finish(&own->parser, err);
    own->parser.response->failure = failure_of(own);
    if (failed_to_verify(own))
        return HUDIC_FAIL(err, HUDIC_IO,
                          "%s; to trust a private authority, set hudic.storage.ca.file",
                          own->detail);
    /* Other details may quote a URL, or a proxy's password. */
    const char *reason = curl.easy_strerror(own->result);
    if (proxy && own->parser.response->failure == HUDIC_HTTP_UNREACHABLE)
        return HUDIC_FAIL(err, HUDIC_IO, "%s (the proxy is set to %s)", reason,
                          host_of_proxy(proxy));
    return HUDIC_FAIL(err, HUDIC_IO, "%s", reason);
}

static hudic_status run_transfer(hudic_http *http, transfer *own, trust authorities,
                                 struct curl_slist *headers, hudic_error *err) {
    const hudic_http_request *request = own->parser.request;
    own->parser = hudic_response_parser_begin(request, own->parser.response);
    own->has_ended = own->is_done = false;
    own->result = CURLE_FAILED_INIT;
    own->handle = curl.easy_init();
    if (!own->handle) return hudic_no_memory(NULL, err);
    if (set_connection(own, &http->settings) &&
        set_authorities(own, &http->settings, authorities) && set_request(own, request, headers))
        perform(http, own);
    hudic_status status = status_of(own, proxy_for(&http->settings, request), err);
    curl.easy_cleanup(own->handle);
    return status;
}

/* Nothing is sent to a server whose certificate does not verify, so this repeats no request. */
static hudic_status send_with(hudic_http *http, transfer *own, struct curl_slist *headers,
                              hudic_error *err) {
    hudic_status status = HUDIC_OK;
    for (int last = http->last_trust, next = -1; next < TRUST_COUNT; next++) {
        trust authorities = (trust)(next < 0 ? last : next);
        if (next == last || !is_on_offer(&http->settings, authorities)) continue;
        status = run_transfer(http, own, authorities, headers, err);
        if (status == HUDIC_OK && next >= 0) http->last_trust = next;
        if (!failed_to_verify(own)) break;
    }
    return status;
}

hudic_status hudic_http_send(hudic_http *http, hudic_waiter waiter,
                             const hudic_http_request *request, hudic_http_response *response,
                             hudic_error *err) {
    transfer own = {.waiter = waiter,
                    .cancel_token = hudic_bound_cancel_token(),
                    .parser = hudic_response_parser_begin(request, response),
                    .wake = HUDIC_COND_INIT};
    struct curl_slist *headers = NULL;
    hudic_status status = HUDIC_OK;
    for (const hudic_pair *header = request->headers; header->name && status == HUDIC_OK; header++)
        status = add_header_line(&headers, *header, waiter.ctx, err);
    /* An empty value removes the header, with which libcurl would wait before a large body. */
    if (status == HUDIC_OK && request->body.size)
        status = add_header_line(&headers, (hudic_pair){"expect", ""}, waiter.ctx, err);
    if (status == HUDIC_OK) status = send_with(http, &own, headers, err);
    curl.slist_free_all(headers);
    hudic_cond_destroy(&own.wake);
    return status;
}

#else

static hudic_status unsupported(hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                      "this hudic was built without object stores: install the package "
                      "libcurl4-openssl-dev or libcurl-devel, and build it again");
}

hudic_status hudic_http_open(hudic_context *ctx, const hudic_http_settings *settings,
                             hudic_http **out, hudic_error *err) {
    (void)ctx, (void)settings, (void)out;
    return unsupported(err);
}

void hudic_http_close(hudic_http *http) {
    (void)http;
}

void hudic_http_disown(hudic_http *http) {
    (void)http;
}

hudic_status hudic_http_send(hudic_http *http, hudic_waiter waiter,
                             const hudic_http_request *request, hudic_http_response *response,
                             hudic_error *err) {
    (void)http, (void)waiter, (void)request, (void)response;
    return unsupported(err);
}

#endif
