/* The rule `sum`: the versions of a record add up in one 64-bit column, and its other columns are
 * those of the version that wins by event time.
 *
 *   cc -shared -fPIC -o sum_rule.so sum_rule.c
 *   hudic scan TABLE --plugin sum_rule.so --rule sum --set hudic.plugin.sum.column=clicks */
#include <hudic/merger.h>
#include <string.h>

#define OPTION "hudic.plugin.sum.column"

static const hudic_host *host;

static hudic_status configure(hudic_rule *self, const struct ArrowSchema *schema,
                              const hudic_options *options, hudic_error *err) {
    const char *name = host->options_get(options, OPTION), *format = "";
    if (!name) return host->set_error(err, HUDIC_INVALID, "set " OPTION " to the column to add up");
    for (int64_t i = 0; i < schema->n_children; i++)
        if (strcmp(schema->children[i]->name, name) == 0) format = schema->children[i]->format;
    if (strcmp(format, "l") != 0)
        return host->set_error(err, HUDIC_INVALID, "there is no column %s of 64-bit integers",
                               name);
    const char **columns = host->allocate(NULL, 2, sizeof *columns, err);
    if (!columns) return err->status;
    columns[0] = name;
    self->columns = self->data = columns;
    return HUDIC_OK;
}

static void release(hudic_rule *self) {
    host->deallocate(self->data);
}

static int is_valid(const struct ArrowArray *column, size_t row) {
    const uint8_t *bits = column->buffers[0];
    return !bits || (bits[row / 8] >> row % 8 & 1);
}

static hudic_status decide(const hudic_rule *self, const hudic_pairs *pairs, uint8_t *verdicts,
                           struct ArrowArray *made, hudic_error *err) {
    hudic_status status = host->pairs_copy_later(pairs, made, err);
    if (status != HUDIC_OK) return status;
    const struct ArrowArray *earlier = pairs->earlier->children[0], *later = made->children[0];
    const int64_t *addends = earlier->buffers[1];
    uint8_t *valid_bits = (uint8_t *)later->buffers[0];
    int64_t *sums = (int64_t *)later->buffers[1];
    for (size_t row = 0; row < pairs->count; row++) {
        verdicts[row] |= HUDIC_VERDICT_MADE;
        if (!is_valid(earlier, row)) continue;
        if (__builtin_add_overflow(addends[row], is_valid(later, row) ? sums[row] : 0, &sums[row]))
            return host->set_error(err, HUDIC_PLUGIN, "a sum in %s overflows", self->columns[0]);
        valid_bits[row / 8] |= 1 << row % 8;
    }
    return HUDIC_OK;
}

hudic_status hudic_plugin_init(const hudic_host *functions, hudic_error *err) {
    host = functions;
    const hudic_rule rule = {.struct_size = sizeof rule,
                             .name = "sum",
                             .decide = decide,
                             .configure = configure,
                             .release = release};
    return host->rule_register(&rule, err);
}
