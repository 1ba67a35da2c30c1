/* FIPS 180-4 and RFC 2104. */
#include "storage/cloud/sha256.h"

#define BLOCK_SIZE 64

/* The fractions of the cube roots, and of the square roots, of the first primes. */
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
static const uint32_t initial_state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static uint32_t rotate(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

static void absorb(uint32_t state[8], const uint8_t *block) {
    uint32_t schedule[64], v[8];
    for (size_t i = 0; i < 16; i++)
        schedule[i] = hudic_load_be32(block + 4 * i);
    for (size_t i = 16; i < 64; i++) {
        uint32_t far = schedule[i - 15], near = schedule[i - 2];
        schedule[i] = schedule[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) +
                      schedule[i - 7] + (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
    memcpy(v, state, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
        uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
        uint32_t mixed = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) + choice +
                         round_constants[i] + schedule[i];
        uint32_t spread = rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22);
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += mixed;
        v[0] = mixed + spread + majority;
    }
    for (size_t i = 0; i < 8; i++)
        state[i] += v[i];
}

/* The hash of one whole block, unless that is NULL, followed by a message. */
static hudic_digest hash_after(const uint8_t *first_block, hudic_bytes message) {
    uint32_t state[8];
    memcpy(state, initial_state, sizeof state);
    if (first_block) absorb(state, first_block);
    size_t rest = message.size % BLOCK_SIZE, whole = message.size - rest;
    for (size_t at = 0; at < whole; at += BLOCK_SIZE)
        absorb(state, message.data + at);

    uint8_t tail[2 * BLOCK_SIZE] = {0};
    if (rest) memcpy(tail, message.data + whole, rest);
    tail[rest] = 0x80;
    uint64_t bits = __builtin_bswap64(8 * (message.size + (first_block ? BLOCK_SIZE : 0)));
    size_t tail_size = rest + 1 + sizeof bits <= BLOCK_SIZE ? BLOCK_SIZE : 2 * BLOCK_SIZE;
    memcpy(tail + tail_size - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < tail_size; at += BLOCK_SIZE)
        absorb(state, tail + at);

    hudic_digest digest;
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        digest.bytes[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
    return digest;
}

hudic_digest hudic_sha256(hudic_bytes message) {
    return hash_after(NULL, message);
}

hudic_digest hudic_hmac_sha256(hudic_bytes key, hudic_bytes message) {
    hudic_digest shortened;
    if (key.size > BLOCK_SIZE) {
        shortened = hudic_sha256(key);
        key = hudic_digest_bytes(&shortened);
    }
    uint8_t inner_key[BLOCK_SIZE], outer_key[BLOCK_SIZE];
    for (size_t i = 0; i < BLOCK_SIZE; i++) {
        uint8_t byte = i < key.size ? key.data[i] : 0;
        inner_key[i] = byte ^ 0x36;
        outer_key[i] = byte ^ 0x5c;
    }
    hudic_digest inner = hash_after(inner_key, message);
    return hash_after(outer_key, hudic_digest_bytes(&inner));
}
