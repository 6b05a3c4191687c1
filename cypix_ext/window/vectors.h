/* Vector operations, for the few steps that compilers cannot vectorise from plain loops. Every form
 * gives the same results, and only VECTOR_BYTES differs.
 *
 * Bytes are a vector of VECTOR_BYTES.
 *
 *   load, store, add, subtract, both, either   bytewise; addresses need no alignment
 *   equal(a, b)                                0xFF where they are equal, and else 0
 *   look_up(table, index, entries)             table[index]; the table has 128 bytes, and every
 *                                              index is less than `entries`
 *   entries_for(indices, most)                 a value of `entries`, given the OR of all indices
 *   add_difference(sums, a, b), store_sums     a 16-bit sum of a - b for each byte, from no_sums()
 *
 * Words are sixteen 16-bit counters, with load, store, add, and the greater as unsigned or signed.
 * A Half is sixteen bytes, with load, store and add.
 *
 *   interleave(low, high)                      words of a byte from each Half
 *   weigh_bytes(words, weights)                the sum of each word's two bytes, times the two
 *                                              signed bytes of its weight
 *
 * slide_16 and slide_32 are running sums. For each x in turn, `total` gains last[x], is written to
 * out[x], and loses first[x]. They may run on to the end of a vector.
 */
#ifndef CYPIX_VECTORS_H
#define CYPIX_VECTORS_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define WORDS 16
#define CYPIX_EACH(result, value) \
    { int i; for (i = 0; i < 16; i++) result.at[i] = (value); return result; }

#if defined(__AVX512BW__)
#include <immintrin.h>
#define VECTOR_BYTES 64
typedef __m512i Bytes;
typedef struct { __m512i low, high; } Sums;
#define bytes_add _mm512_add_epi8
#define bytes_subtract _mm512_sub_epi8
#define bytes_both _mm512_and_si512
#define bytes_either _mm512_or_si512
#define bytes_equal(a, b) _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(a, b))
static inline int bytes_entries_for(Bytes indices, int most) { return 128; }
static inline Bytes bytes_look_up(const uint8_t *table, Bytes index, int entries) {
    Bytes low = _mm512_loadu_si512(table), high = _mm512_loadu_si512(table + 64);
    return _mm512_permutex2var_epi8(low, index, high);
}
#define CYPIX_WIDEN(b, half) _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(b, half))
static inline Sums bytes_add_difference(Sums s, Bytes a, Bytes b) {
    s.low = _mm512_add_epi16(s.low, _mm512_sub_epi16(CYPIX_WIDEN(a, 0), CYPIX_WIDEN(b, 0)));
    s.high = _mm512_add_epi16(s.high, _mm512_sub_epi16(CYPIX_WIDEN(a, 1), CYPIX_WIDEN(b, 1)));
    return s;
}

#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
typedef __m256i Bytes;
typedef struct { __m256i words, odd; } Sums; /* widening a byte would take a slower shuffle */
#define bytes_add _mm256_add_epi8
#define bytes_subtract _mm256_sub_epi8
#define bytes_both _mm256_and_si256
#define bytes_either _mm256_or_si256
#define bytes_equal _mm256_cmpeq_epi8
static inline int bytes_entries_for(Bytes indices, int most) {
    if (_mm256_testz_si256(indices, _mm256_set1_epi8(0x70))) return 16;
    return _mm256_testz_si256(indices, _mm256_set1_epi8(0x60)) ? 32 : most;
}
/* A shuffle reads 16 entries, and gives 0 where the index has its top bit set. */
static inline Bytes bytes_look_up(const uint8_t *table, Bytes index, int entries) {
    Bytes found = _mm256_setzero_si256();
    int start;
    for (start = 0; start < entries; start += 16) {
        Bytes part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(table + start)));
        Bytes within = _mm256_sub_epi8(index, _mm256_set1_epi8((char)start));
        if (start + 16 < entries) within = _mm256_adds_epu8(within, _mm256_set1_epi8(0x70));
        found = _mm256_or_si256(found, _mm256_shuffle_epi8(part, within));
    }
    return found;
}
static inline Sums bytes_add_difference(Sums s, Bytes a, Bytes b) {
    Bytes odd = _mm256_sub_epi16(_mm256_srli_epi16(a, 8), _mm256_srli_epi16(b, 8));
    s.words = _mm256_add_epi16(s.words, _mm256_sub_epi16(a, b));
    s.odd = _mm256_add_epi16(s.odd, odd);
    return s;
}
#define CYPIX_STORE_SUMS
static inline void bytes_store_sums(uint16_t *out, Sums s) {
    __m256i even = _mm256_sub_epi16(s.words, _mm256_slli_epi16(s.odd, 8));
    __m256i low = _mm256_unpacklo_epi16(even, s.odd), high = _mm256_unpackhi_epi16(even, s.odd);
    _mm256_storeu_si256((__m256i *)out, _mm256_permute2x128_si256(low, high, 0x20));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_permute2x128_si256(low, high, 0x31));
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define VECTOR_BYTES 16
typedef uint8x16_t Bytes;
typedef struct { uint16x8_t low, high; } Sums;
#define bytes_add vaddq_u8
#define bytes_subtract vsubq_u8
#define bytes_both vandq_u8
#define bytes_either vorrq_u8
#define bytes_equal vceqq_u8
static inline int bytes_entries_for(Bytes indices, int most) {
    return vmaxvq_u8(indices) < 64 ? 64 : most;
}
static inline Bytes bytes_look_up(const uint8_t *table, Bytes index, int entries) {
    Bytes found = vqtbl4q_u8(vld1q_u8_x4(table), index);
    if (entries <= 64) return found;
    return vqtbx4q_u8(found, vld1q_u8_x4(table + 64), vsubq_u8(index, vdupq_n_u8(64)));
}
static inline Sums bytes_add_difference(Sums s, Bytes a, Bytes b) {
    s.low = vaddq_u16(s.low, vsubl_u8(vget_low_u8(a), vget_low_u8(b)));
    s.high = vaddq_u16(s.high, vsubl_high_u8(a, b));
    return s;
}

#else
#define VECTOR_BYTES 16
typedef struct { uint8_t at[VECTOR_BYTES]; } Bytes;
typedef struct { uint16_t at[VECTOR_BYTES]; } Sums;
static inline Bytes bytes_add(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] + b.at[i])
static inline Bytes bytes_subtract(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] - b.at[i])
static inline Bytes bytes_both(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] & b.at[i])
static inline Bytes bytes_either(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] | b.at[i])
static inline Bytes bytes_equal(Bytes a, Bytes b) CYPIX_EACH(a, -(a.at[i] == b.at[i]))
static inline int bytes_entries_for(Bytes indices, int most) { return 128; }
static inline Bytes bytes_look_up(const uint8_t *table, Bytes index, int entries)
    CYPIX_EACH(index, table[index.at[i]])
static inline Sums bytes_add_difference(Sums s, Bytes a, Bytes b)
    CYPIX_EACH(s, s.at[i] + a.at[i] - b.at[i])
#endif

#if defined(__AVX2__)
typedef __m256i Words;
typedef __m128i Half;
#define half_add _mm_add_epi8
static inline Words interleave(Half low, Half high) {
    return _mm256_set_m128i(_mm_unpackhi_epi8(low, high), _mm_unpacklo_epi8(low, high));
}
#define weigh_bytes _mm256_maddubs_epi16
#define words_add _mm256_add_epi16
#define words_max _mm256_max_epu16
#define words_signed_max _mm256_max_epi16
/* Each 128-bit half is summed by shifts. `last_item` then spreads a half's last item over it. */
#define CYPIX_SLIDE(bits, last_item) \
    static inline void slide_##bits(const uint##bits##_t *first, const uint##bits##_t *last, \
                                    ptrdiff_t n, uint##bits##_t total, uint##bits##_t *out) { \
        __m256i before = _mm256_set1_epi##bits(total), lost, sums, ends, other; \
        ptrdiff_t x; \
        for (x = 0; x < n; x += 256 / bits) { \
            lost = _mm256_loadu_si256((const __m256i *)(first + x)); \
            sums = _mm256_sub_epi##bits(_mm256_loadu_si256((const __m256i *)(last + x)), lost); \
            if (bits == 16) sums = _mm256_add_epi16(sums, _mm256_slli_si256(sums, 2)); \
            sums = _mm256_add_epi##bits(sums, _mm256_slli_si256(sums, 4)); \
            sums = _mm256_add_epi##bits(sums, _mm256_slli_si256(sums, 8)); \
            ends = _mm256_shuffle_epi8(sums, _mm256_set1_epi##bits(last_item)); \
            sums = _mm256_add_epi##bits(_mm256_add_epi##bits(sums, lost), before); \
            other = _mm256_permute2x128_si256(ends, ends, 0x01); \
            before = _mm256_add_epi##bits(before, _mm256_add_epi##bits(ends, other)); \
            other = _mm256_blend_epi32(other, _mm256_setzero_si256(), 0x0F); \
            _mm256_storeu_si256((__m256i *)(out + x), _mm256_add_epi##bits(sums, other)); \
        } \
    }
#else
typedef struct { uint16_t at[16]; } Words;
typedef struct { uint8_t at[16]; } Half;
static inline Half half_add(Half a, Half b) CYPIX_EACH(a, a.at[i] + b.at[i])
static inline Words interleave(Half low, Half high) {
    Words w;
    CYPIX_EACH(w, low.at[i] | high.at[i] << 8)
}
static inline Words weigh_bytes(Words w, Words by)
    CYPIX_EACH(w, (w.at[i] & 255) * (int8_t)by.at[i] + (w.at[i] >> 8) * (int8_t)(by.at[i] >> 8))
static inline Words words_add(Words a, Words b) CYPIX_EACH(a, a.at[i] + b.at[i])
static inline Words words_max(Words a, Words b) CYPIX_EACH(a, a.at[i] > b.at[i] ? a.at[i] : b.at[i])
static inline Words words_signed_max(Words a, Words b)
    CYPIX_EACH(a, (int16_t)a.at[i] > (int16_t)b.at[i] ? a.at[i] : b.at[i])
#define CYPIX_SLIDE(bits, last_item) \
    static inline void slide_##bits(const uint##bits##_t *first, const uint##bits##_t *last, \
                                    ptrdiff_t n, uint##bits##_t total, uint##bits##_t *out) { \
        ptrdiff_t x; \
        for (x = 0; x < n; x++) { \
            out[x] = total + last[x]; \
            total += last[x] - first[x]; \
        } \
    }
#endif
CYPIX_SLIDE(16, 0x0F0E)
CYPIX_SLIDE(32, 0x0F0E0D0C)

static inline Half half_load(const uint8_t *at) { Half h; memcpy(&h, at, sizeof h); return h; }
static inline void half_store(uint8_t *to, Half h) { memcpy(to, &h, sizeof h); }
static inline Words words_load(const uint16_t *at) { Words w; memcpy(&w, at, sizeof w); return w; }
static inline void words_store(uint16_t *to, Words w) { memcpy(to, &w, sizeof w); }
static inline Bytes bytes_load(const uint8_t *at) { Bytes b; memcpy(&b, at, sizeof b); return b; }
static inline void bytes_store(uint8_t *to, Bytes b) { memcpy(to, &b, sizeof b); }
static inline Bytes bytes_zeros(void) { Bytes b; memset(&b, 0, sizeof b); return b; }
static inline Sums bytes_no_sums(void) { Sums s; memset(&s, 0, sizeof s); return s; }
#ifndef CYPIX_STORE_SUMS
static inline void bytes_store_sums(uint16_t *out, Sums s) { memcpy(out, &s, sizeof s); }
#endif
#endif
