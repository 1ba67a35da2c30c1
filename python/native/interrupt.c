/* Python acts on Ctrl-C only between calls, and one call for a batch can read a whole table. */
#include "native.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static hudic_scan *_Atomic watched;
static atomic_int cancelling; /* handlers, on any thread, that may be using `watched` */
static struct sigaction displaced;

static void on_interrupt(int number, siginfo_t *info, void *context) {
    /* First, so that KeyboardInterrupt is due by the time that the scan fails. */
    if (displaced.sa_flags & SA_SIGINFO)
        displaced.sa_sigaction(number, info, context);
    else
        displaced.sa_handler(number);
    cancelling++;
    hudic_scan *scan = watched;
    if (scan) hudic_scan_cancel(scan);
    cancelling--;
}

bool hudic_py_start_watch(hudic_scan *scan) {
    struct sigaction action;
    if (watched || !hudic_py_on_main_thread() || sigaction(SIGINT, NULL, &action) != 0 ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return false;
    displaced = action;
    watched = scan;
    action.sa_sigaction = on_interrupt;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &action, NULL);
    return true;
}

void hudic_py_end_watch(void) {
    sigaction(SIGINT, &displaced, NULL);
    watched = NULL;
    while (cancelling)
        sched_yield();
}
