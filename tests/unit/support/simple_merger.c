/* The example plug-in, for tests that call hudic_plugin_init() themselves. */
#include "../../../examples/plugins/simple_merger.c" // NOLINT(bugprone-suspicious-include)
