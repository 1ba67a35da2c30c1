/* The whole command, for main() and for the Python package. */
#ifndef HUDIC_CLI_ENTRY_H
#define HUDIC_CLI_ENTRY_H

/* Returns the exit status: 0, 1 for a failed read, 2 for a wrong call. It ignores SIGPIPE from then
 * on. An interrupted scan is cleaned up, and the signal is then raised again. */
int hudic_cli_main(int argc, char **argv);

#endif
