/* A block is decoded in two ways, which take turns and share only a position:
 *
 *   steps    the fast loop, by table. It leaves at whatever it does not know or like, having taken
 *            none of it, and keeps away from the ends of the input and the output.
 *   symbol   one symbol by the canonical code, with every check. It alone judges the data. */
#include "format/codec/inflate.h"

#include "base/buffer.h"
#include "format/codec/match.h"
#include "platform/compiler.h"
#include "platform/cpu.h"

#define MAX_CODE_BITS 15
#define MAX_SYMBOLS 288
#define END_OF_BLOCK 256
#define LENGTH_SYMBOLS 29
#define DISTANCE_SYMBOLS 30
#define CODE_LENGTH_SYMBOLS 19

#define STEP_BITS 11
#define DISTANCE_BITS 9
#define SHORT_MATCH 32
#define UNKNOWN_LENGTH 255
#define UNKNOWN_BITS 63 /* more than fit a table, and a shift that leaves nothing */
/* A step without a match copies too, and the next one overwrites that. It copies from this far
 * back, so as not to wait for recent stores. */
#define NO_MATCH_DISTANCE 1024
/* What a turn of the fast loop, which has two steps, may read and write. */
#define TURN_INPUT 48
#define TURN_OUTPUT (2 * (2 + UNKNOWN_LENGTH))
/* So that a stream of tiny blocks does not pay for a table with each. */
#define SYMBOLS_BEFORE_TABLES 32

enum { STORED, FIXED, DYNAMIC };

/* A canonical Huffman code. Codes are compared left-aligned to MAX_CODE_BITS. */
typedef struct {
    uint32_t limit[MAX_CODE_BITS + 2]; /* the codes of each length and less lie below it */
    uint16_t first[MAX_CODE_BITS + 2]; /* where those of each length start in `symbols` */
    uint16_t symbols[MAX_SYMBOLS];
} huffman_code;

/* What the next STEP_BITS bits start with: a literal or a match, or a literal and then either.
 * Only the extra bits of the distance lie beyond those, so one lookup tells where the next step
 * starts. Two entries are joined by adding them as numbers. */
typedef struct {
    uint8_t bits;
    uint8_t code_bits; /* all but those extra bits; UNKNOWN_BITS if a code is too long */
    uint8_t length;    /* of the match; 0: there is none; UNKNOWN_LENGTH: leave the fast loop */
    uint8_t literal_count;
    uint16_t distance; /* without the extra bits; 0: its code is too long, and follows `bits` */
    uint8_t literals[2];
} step_entry;

typedef struct {
    hudic_bytes in;
    size_t position; /* in bits. Past the input it reads zeros, until a check stops it */
    uint8_t *start, *to, *end;
    huffman_code literals, distances;
    step_entry steps[1 << STEP_BITS];
    step_entry distance_table[1 << DISTANCE_BITS];
} inflater;

/* ---- Bits and codes ---- */

/* At least 57 bits. */
static inline uint64_t peek(const inflater *z) {
    size_t at = z->position / 8;
    uint64_t word = 0;
    if (at + sizeof word <= z->in.size)
        word = hudic_load_le64(z->in.data + at);
    else if (at < z->in.size)
        memcpy(&word, z->in.data + at, z->in.size - at);
    return word >> z->position % 8;
}

static inline uint32_t low_bits(uint64_t bits, unsigned count) {
    return (uint32_t)(bits & ((UINT64_C(1) << count) - 1));
}

static uint32_t take_bits(inflater *z, unsigned count) {
    uint32_t value = low_bits(peek(z), count);
    z->position += count;
    return value;
}

static bool is_within_input(const inflater *z) {
    return (z->position + 7) / 8 <= z->in.size;
}

/* The stream holds a code's first bit lowest. */
static inline uint32_t reverse_code(uint32_t bits) {
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
    return (uint32_t)__builtin_bswap16((uint16_t)bits) >> 1;
}

/* As in zlib, a code must be complete, unless it has one symbol of one bit, or none. */
static bool build_code(const uint8_t *lengths, size_t count, huffman_code *code) {
    uint16_t counts[MAX_CODE_BITS + 1] = {0}, next[MAX_CODE_BITS + 1];
    for (size_t i = 0; i < count; i++)
        if (lengths[i]) counts[lengths[i]]++;
    code->limit[0] = code->first[1] = 0;
    for (unsigned bits = 1; bits <= MAX_CODE_BITS; bits++) {
        next[bits] = code->first[bits];
        code->first[bits + 1] = code->first[bits] + counts[bits];
        code->limit[bits] = code->limit[bits - 1] + (counts[bits] << (MAX_CODE_BITS - bits));
    }
    code->limit[MAX_CODE_BITS + 1] = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        if (lengths[i]) code->symbols[next[lengths[i]]++] = (uint16_t)i;
    size_t used = code->first[MAX_CODE_BITS + 1];
    return code->limit[MAX_CODE_BITS] == 1 << MAX_CODE_BITS || (used <= 1 && used == counts[1]);
}

/* MAX_SYMBOLS if the bits are no code. */
static inline unsigned take_symbol(inflater *z, const huffman_code *code) {
    uint32_t aligned = reverse_code((uint32_t)peek(z));
    unsigned bits = 0;
    for (unsigned i = 0; i <= MAX_CODE_BITS; i++)
        bits += aligned >= code->limit[i];
    if (bits > MAX_CODE_BITS) return MAX_SYMBOLS;
    z->position += bits;
    uint32_t rank = (aligned - code->limit[bits - 1]) >> (MAX_CODE_BITS - bits);
    return code->symbols[code->first[bits] + rank];
}

/* The bits of the symbol at `index` of a code's symbols, as they come in the stream. */
static uint32_t bits_of_symbol(const huffman_code *code, unsigned bits, unsigned index) {
    unsigned rank = index - code->first[bits];
    return reverse_code(code->limit[bits - 1] + (rank << (MAX_CODE_BITS - bits)));
}

/* The tables of section 3.2.5, where `symbol` counts from the first length or distance. */
static unsigned length_extra_bits(unsigned symbol) {
    return symbol < 4 || symbol == LENGTH_SYMBOLS - 1 ? 0 : symbol / 4 - 1;
}

static unsigned length_base(unsigned symbol) {
    if (symbol == LENGTH_SYMBOLS - 1) return 258;
    return 3 + (symbol < 4 ? symbol : (4 + symbol % 4) << length_extra_bits(symbol));
}

static unsigned distance_extra_bits(unsigned symbol) {
    return symbol < 2 ? 0 : symbol / 2 - 1;
}

static unsigned distance_base(unsigned symbol) {
    return 1 + (symbol < 2 ? symbol : (2 + symbol % 2) << distance_extra_bits(symbol));
}

/* ---- The tables of the fast loop ---- */

static inline uint64_t number_of(step_entry entry) {
    return hudic_load_le64(&entry);
}

static inline void set_entry(step_entry *entry, uint64_t number) {
    memcpy(entry, &number, sizeof number);
}

static void fill(step_entry *table, size_t size, size_t code, unsigned bits, step_entry entry) {
    uint64_t number = number_of(entry);
    for (; code < size; code += (size_t)1 << bits)
        set_entry(&table[code], number);
}

static void build_distance_table(inflater *z) {
    const huffman_code *code = &z->distances;
    fill(z->distance_table, 1 << DISTANCE_BITS, 0, 0, (step_entry){.code_bits = UNKNOWN_BITS});
    for (uint8_t bits = 1; bits <= DISTANCE_BITS; bits++) {
        for (unsigned i = code->first[bits]; i < code->first[bits + 1]; i++) {
            unsigned symbol = code->symbols[i];
            step_entry entry = {.bits = (uint8_t)(bits + distance_extra_bits(symbol)),
                                .code_bits = bits,
                                .distance = (uint16_t)distance_base(symbol)};
            if (symbol < DISTANCE_SYMBOLS)
                fill(z->distance_table, 1 << DISTANCE_BITS, bits_of_symbol(code, bits, i), bits,
                     entry);
        }
    }
}

static void add_match(inflater *z, size_t code, uint8_t bits, uint8_t length) {
    uint64_t alone =
        number_of((step_entry){.bits = bits, .code_bits = UNKNOWN_BITS, .length = length});
    uint64_t first = number_of((step_entry){.bits = bits, .code_bits = bits, .length = length});
    for (size_t rest = 0; rest < 1U << (STEP_BITS - bits); rest++) {
        const step_entry *distance = &z->distance_table[low_bits(rest, DISTANCE_BITS)];
        uint64_t joined = first + hudic_load_le64(distance);
        set_entry(&z->steps[code | rest << bits],
                  bits + distance->code_bits <= STEP_BITS ? joined : alone);
    }
}

static void add_length_symbol(inflater *z, unsigned symbol, uint32_t code, unsigned bits) {
    unsigned extra_bits = length_extra_bits(symbol), base = length_base(symbol);
    if (symbol >= LENGTH_SYMBOLS || bits + extra_bits > STEP_BITS) return;
    for (unsigned extra = 0; extra < 1U << extra_bits && base + extra < UNKNOWN_LENGTH; extra++)
        add_match(z, code | extra << bits, (uint8_t)(bits + extra_bits), (uint8_t)(base + extra));
}

/* Lets each literal take along the symbol after it. Going down, that one is still alone. */
static void join_steps(step_entry *steps) {
    uint64_t no_match = number_of((step_entry){.distance = NO_MATCH_DISTANCE});
    uint64_t first_literal = number_of((step_entry){.literals = {0xff}});
    for (size_t i = 1 << STEP_BITS; i-- > 0;) {
        const step_entry *next = &steps[i >> steps[i].bits];
        bool fits = steps[i].literal_count & (steps[i].bits + next->code_bits <= STEP_BITS);
        uint64_t second = hudic_load_le64(next);
        second = (second & ~first_literal) + ((second & first_literal) << 8) - no_match;
        set_entry(&steps[i], hudic_load_le64(&steps[i]) + (second & -(uint64_t)fits));
    }
}

static void build_tables(inflater *z) {
    build_distance_table(z);
    fill(z->steps, 1 << STEP_BITS, 0, 0,
         (step_entry){.code_bits = UNKNOWN_BITS, .length = UNKNOWN_LENGTH});
    const huffman_code *code = &z->literals;
    for (uint8_t bits = 1; bits <= STEP_BITS; bits++) {
        for (unsigned i = code->first[bits]; i < code->first[bits + 1]; i++) {
            unsigned symbol = code->symbols[i];
            step_entry literal = {bits, bits, 0, 1, NO_MATCH_DISTANCE, {(uint8_t)symbol}};
            if (symbol < END_OF_BLOCK)
                fill(z->steps, 1 << STEP_BITS, bits_of_symbol(code, bits, i), bits, literal);
            else if (symbol > END_OF_BLOCK)
                add_length_symbol(z, symbol - END_OF_BLOCK - 1, bits_of_symbol(code, bits, i),
                                  bits);
        }
    }
    join_steps(z->steps);
}

/* ---- Compressed blocks ---- */

/* After a refill all 64 bits are the stream's, and a usual step takes at most 24. So two steps
 * leave enough to look up a third while the next refill loads. */
typedef struct {
    const uint8_t *from;
    uint64_t bits;
    size_t count; /* of `bits` that lie before `from` */
    uint8_t *start, *to;
} fast_state;

static HUDIC_ALWAYS_INLINE void refill(fast_state *s) {
    s->bits |= hudic_load_le64(s->from) << s->count;
    s->from += (63 - s->count) / 8;
    s->count |= 56;
}

static HUDIC_ALWAYS_INLINE void end_step(fast_state *s, size_t bits, uint8_t *to) {
    s->bits >>= bits;
    s->count -= bits;
    s->to = to;
}

static HUDIC_ALWAYS_INLINE size_t distance_of(const step_entry *entry, uint64_t bits) {
    return entry->distance + ((bits & ((UINT64_C(1) << entry->bits) - 1)) >> entry->code_bits);
}

/* A match that is long, overlaps itself or has a long distance code, or a step near the start. */
static HUDIC_ALWAYS_INLINE bool take_unusual_step(const inflater *z, const step_entry *step,
                                                  fast_state *s) {
    size_t distance = distance_of(step, s->bits), length = step->length, bits = step->bits;
    uint8_t *match = s->to + step->literal_count;
    if (length == UNKNOWN_LENGTH) return false;
    if (!distance) {
        refill(s);
        const step_entry *entry = &z->distance_table[low_bits(s->bits >> bits, DISTANCE_BITS)];
        distance = distance_of(entry, s->bits >> bits);
        bits += entry->bits;
    }
    if (length && distance - 1 >= (size_t)(match - s->start)) return false;
    if (length) hudic_copy_match(match, distance, length);
    end_step(s, bits, match + length);
    refill(s);
    return true;
}

static HUDIC_ALWAYS_INLINE bool take_step(const inflater *z, size_t index, fast_state *s) {
    const step_entry *step = &z->steps[index];
    size_t distance = distance_of(step, s->bits), length = step->length, bits = step->bits;
    uint8_t *match = s->to + step->literal_count;
    memcpy(s->to, step->literals, sizeof step->literals);
    if (__builtin_expect(
            length > HUDIC_MIN(distance, SHORT_MATCH) || distance > (size_t)(match - s->start), 0))
        return take_unusual_step(z, step, s);
    hudic_move_16(match, match - distance);
    if (__builtin_expect(length > 16, 0)) hudic_move_16(match + 16, match + 16 - distance);
    end_step(s, bits, match + length);
    return true;
}

static HUDIC_ALWAYS_INLINE void run_steps(inflater *z) {
    size_t at = z->position / 8 + 7;
    if (at + TURN_INPUT > z->in.size || z->end - z->to < TURN_OUTPUT) return;
    const uint8_t *last_from = z->in.data + z->in.size - TURN_INPUT,
                  *last_to = z->end - TURN_OUTPUT;
    fast_state s = {z->in.data + at, peek(z), 56 - z->position % 8, z->start, z->to};
    while (s.from <= last_from && s.to <= last_to) {
        size_t index = low_bits(s.bits, STEP_BITS);
        refill(&s);
        if (!take_step(z, index, &s) || !take_step(z, low_bits(s.bits, STEP_BITS), &s)) break;
    }
    z->position = (size_t)(s.from - z->in.data) * 8 - s.count;
    z->to = s.to;
}

static void run_portable_steps(inflater *z) {
    run_steps(z);
}

HUDIC_WIDE_VECTORS static void run_wide_steps(inflater *z) {
    run_steps(z);
}

/* ENDED: the match was copied. */
static hudic_inflate_result take_match(inflater *z, unsigned symbol) {
    if (symbol >= LENGTH_SYMBOLS) return HUDIC_INFLATE_DAMAGED;
    size_t length = length_base(symbol) + take_bits(z, length_extra_bits(symbol));
    symbol = take_symbol(z, &z->distances);
    if (symbol >= DISTANCE_SYMBOLS) return HUDIC_INFLATE_DAMAGED;
    size_t distance = distance_base(symbol) + take_bits(z, distance_extra_bits(symbol));
    if (distance > (size_t)(z->to - z->start) || !is_within_input(z)) return HUDIC_INFLATE_DAMAGED;
    size_t taken = HUDIC_MIN(length, (size_t)(z->end - z->to));
    hudic_copy_match(z->to, distance, taken);
    z->to += taken;
    return taken < length ? HUDIC_INFLATE_FULL : HUDIC_INFLATE_ENDED;
}

static hudic_inflate_result inflate_symbols(inflater *z) {
    void (*run)(inflater *) = hudic_cpu_has_wide_vectors() ? run_wide_steps : run_portable_steps;
    for (size_t turn = 0;; turn++) {
        if (turn == SYMBOLS_BEFORE_TABLES) build_tables(z);
        if (turn >= SYMBOLS_BEFORE_TABLES) run(z);
        unsigned symbol = take_symbol(z, &z->literals);
        if (!is_within_input(z)) return HUDIC_INFLATE_DAMAGED;
        if (symbol == END_OF_BLOCK) return HUDIC_INFLATE_ENDED;
        if (symbol > END_OF_BLOCK) {
            hudic_inflate_result result = take_match(z, symbol - END_OF_BLOCK - 1);
            if (result != HUDIC_INFLATE_ENDED) return result;
        } else if (z->to < z->end) {
            *z->to++ = (uint8_t)symbol;
        } else {
            return HUDIC_INFLATE_FULL;
        }
    }
}

/* ---- Block headers ---- */

static bool set_fixed_codes(inflater *z) {
    uint8_t lengths[MAX_SYMBOLS];
    for (size_t i = 0; i < MAX_SYMBOLS; i++)
        lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : 8;
    bool is_valid = build_code(lengths, MAX_SYMBOLS, &z->literals);
    memset(lengths, 5, 32);
    return is_valid && build_code(lengths, 32, &z->distances);
}

static bool take_code_lengths(inflater *z, const huffman_code *code, uint8_t *lengths,
                              size_t count) {
    enum { REPEAT = 16, FEW_ZEROS, MANY_ZEROS };
    for (size_t i = 0, run; i < count; i += run) {
        unsigned length = take_symbol(z, code);
        if (length > MANY_ZEROS || (length == REPEAT && !i)) return false;
        run = length == MANY_ZEROS  ? 11 + take_bits(z, 7)
              : length == FEW_ZEROS ? 3 + take_bits(z, 3)
              : length == REPEAT    ? 3 + take_bits(z, 2)
                                    : 1;
        if (run > count - i) return false;
        length = length == REPEAT ? lengths[i - 1] : length > REPEAT ? 0 : length;
        memset(lengths + i, (int)length, run);
    }
    return true;
}

static bool take_dynamic_codes(inflater *z) {
    static const uint8_t order[CODE_LENGTH_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                       11, 4,  12, 3, 13, 2, 14, 1, 15};
    size_t literals = 257 + take_bits(z, 5), distances = 1 + take_bits(z, 5);
    uint8_t lengths[MAX_SYMBOLS + 32] = {0};
    for (size_t i = 0, count = 4 + take_bits(z, 4); i < count; i++)
        lengths[order[i]] = (uint8_t)take_bits(z, 3);
    huffman_code code;
    return literals <= END_OF_BLOCK + 1 + LENGTH_SYMBOLS && distances <= DISTANCE_SYMBOLS &&
           build_code(lengths, CODE_LENGTH_SYMBOLS, &code) &&
           take_code_lengths(z, &code, lengths, literals + distances) && lengths[END_OF_BLOCK] &&
           build_code(lengths, literals, &z->literals) &&
           build_code(lengths + literals, distances, &z->distances);
}

static hudic_inflate_result copy_stored_block(inflater *z) {
    z->position = (z->position + 7) / 8 * 8;
    size_t size = take_bits(z, 16), complement = take_bits(z, 16), at = z->position / 8;
    z->position += 8 * size;
    if (size + complement != UINT16_MAX || !is_within_input(z)) return HUDIC_INFLATE_DAMAGED;
    size_t taken = HUDIC_MIN(size, (size_t)(z->end - z->to));
    memcpy(z->to, z->in.data + at, taken);
    z->to += taken;
    return taken < size ? HUDIC_INFLATE_FULL : HUDIC_INFLATE_ENDED;
}

static hudic_inflate_result inflate_block(inflater *z) {
    switch (take_bits(z, 2)) {
    case STORED: return copy_stored_block(z);
    case FIXED: return set_fixed_codes(z) ? inflate_symbols(z) : HUDIC_INFLATE_DAMAGED;
    case DYNAMIC: return take_dynamic_codes(z) ? inflate_symbols(z) : HUDIC_INFLATE_DAMAGED;
    default: return HUDIC_INFLATE_DAMAGED;
    }
}

hudic_inflate_result hudic_inflate(hudic_bytes in, uint8_t *out, size_t room, size_t *size) {
    inflater z;
    z.in = in;
    z.position = 0;
    z.start = z.to = out;
    z.end = out + room;
    hudic_inflate_result result = HUDIC_INFLATE_ENDED;
    for (bool is_last = false; !is_last && result == HUDIC_INFLATE_ENDED;) {
        is_last = take_bits(&z, 1);
        result = inflate_block(&z);
    }
    *size = (size_t)(z.to - out);
    return result;
}
