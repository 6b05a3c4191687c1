/* Vector operations, for the few steps that compilers cannot vectorise from plain loops. Every form
 * gives the same results, and only VECTOR_BYTES, BYTES_AT_ONCE (its speed) and TABLE_PART differ.
 *
 * Bytes are a vector of VECTOR_BYTES.
 *
 *   load, store, add, subtract, both, either   bytewise; addresses need no alignment
 *   zeros(), repeated(byte)
 *   in_register(a)                             a itself, for a vector that is used several times
 *   equal(a, b)                                0xFF where they are equal, and else 0
 *   greater(a, b)                              bytewise, as unsigned numbers
 *   greatest(a)                                the greatest of all its bytes
 *
 * Flags have a truth value for each byte.
 *
 *   where_equal(a, b)
 *   also_equal(flags, a, b)                    where a equals b, and `flags` are true as well
 *   count_flags(counts, flags)                 adds 1 where they are true
 *
 * Couples are two vectors of Bytes, mingled in whichever way makes them quick to sum.
 *
 *   couple(a, b)
 *   look_up(table, start, parts, couples)      table[byte] for the `parts` * TABLE_PART bytes from
 *                                              `start` on, and 0 for others
 *   add_couples(sums, couples, sign)           a 16-bit sum of a + sign * b for each byte, from
 *                                              no_sums(); the sign is 1 or -1
 *   store_sums(out, sums)
 *
 * Words are sixteen 16-bit counters, with load, store, add, subtract, and the greater as unsigned
 * or signed. A Half is sixteen bytes, with load, store and add.
 *
 *   store_joined(out, low, high)               32-bit numbers of a word from each
 *   interleave(low, high)                      words of a byte from each Half
 *   weigh_bytes(words, weights)                the sum of each word's two bytes, times the two
 *                                              signed bytes of its weight
 *
 * slide_16 and slide_32 are running sums. For each x in turn, `total` gains last[x], is written to
 * out[x], and loses first[x]. They may run on to the end of a vector. slide_bundles does the same
 * for bundles of four doubles, which must be whole numbers, and adds the sums to four rows.
 */
#ifndef CYPIX_VECTORS_H
#define CYPIX_VECTORS_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define WORDS 16
#define BUNDLE 4
#define CYPIX_EACH(result, value) \
    { int i; for (i = 0; i < 16; i++) result.at[i] = (value); return result; }

#if defined(__AVX2__)
#include <immintrin.h>
#if defined(__AVX512BW__)
#define VECTOR_BYTES 64
#define CYPIX_X86(name) _mm512_##name
#define CYPIX_BITWISE(name) _mm512_##name##_si512
typedef __m512i Register;
#else
#define VECTOR_BYTES 32
#define CYPIX_X86(name) _mm256_##name
#define CYPIX_BITWISE(name) _mm256_##name##_si256
typedef __m256i Register;
#endif
/* Unless a vector's type has the lanes that it is used with, gcc keeps a second copy of it. */
#ifdef __GNUC__
typedef char Bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t SumLanes __attribute__((vector_size(VECTOR_BYTES)));
#define CYPIX_AS(type, vector) ((type)(vector))
#else
typedef Register Bytes, SumLanes;
#define CYPIX_AS(type, vector) (vector)
#endif
#define CYPIX_RAW(vector) CYPIX_AS(Register, vector)
#define CYPIX_APPLY(operation, a, b) CYPIX_AS(Bytes, operation(CYPIX_RAW(a), CYPIX_RAW(b)))
typedef struct { SumLanes low, high; } Sums;
#define bytes_add(a, b) CYPIX_APPLY(CYPIX_X86(add_epi8), a, b)
#define bytes_subtract(a, b) CYPIX_APPLY(CYPIX_X86(sub_epi8), a, b)
#define bytes_greater(a, b) CYPIX_APPLY(CYPIX_X86(max_epu8), a, b)
#define bytes_both(a, b) CYPIX_APPLY(CYPIX_BITWISE(and), a, b)
#define bytes_either(a, b) CYPIX_APPLY(CYPIX_BITWISE(or), a, b)
#define bytes_repeated(byte) CYPIX_AS(Bytes, CYPIX_X86(set1_epi8)((char)(byte)))
#endif

#if defined(__AVX512BW__)
typedef __mmask64 Flags;
#define bytes_where_equal(a, b) _mm512_cmpeq_epi8_mask(CYPIX_RAW(a), CYPIX_RAW(b))
#define bytes_equal(a, b) CYPIX_AS(Bytes, _mm512_movm_epi8(bytes_where_equal(a, b)))
#define bytes_also_equal(flags, a, b) _mm512_mask_cmpeq_epi8_mask(flags, CYPIX_RAW(a), CYPIX_RAW(b))
static inline Bytes bytes_count_flags(Bytes counts, Flags flags) {
    Register raw = CYPIX_RAW(counts);
    return CYPIX_AS(Bytes, _mm512_mask_add_epi8(raw, flags, raw, _mm512_set1_epi8(1)));
}
#define TABLE_PART 128
static inline Bytes look_up_part(const uint8_t *part, Bytes index) {
    Register low = _mm512_loadu_si512(part), high = _mm512_loadu_si512(part + 64);
    Flags within = _mm512_testn_epi8_mask(CYPIX_RAW(index), _mm512_set1_epi8(-128));
    return CYPIX_AS(Bytes, _mm512_maskz_permutex2var_epi8(within, low, CYPIX_RAW(index), high));
}
static inline __m256i greater_half(Register a) {
    return _mm256_max_epu8(_mm512_castsi512_si256(a), _mm512_extracti64x4_epi64(a, 1));
}
static inline void store_alternately(uint16_t *out, Register low, Register high) {
    Register first = _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0);
    Register second = _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4);
    _mm512_storeu_si512(out, _mm512_permutex2var_epi64(low, first, high));
    _mm512_storeu_si512(out + 32, _mm512_permutex2var_epi64(low, second, high));
}

#elif defined(__AVX2__)
#define bytes_equal(a, b) CYPIX_APPLY(_mm256_cmpeq_epi8, a, b)
#define TABLE_PART 16
/* A shuffle reads an index's low four bits, and gives 0 where its top bit is set. */
static inline Bytes look_up_part(const uint8_t *part, Bytes index) {
    Register entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)part));
    Register within = _mm256_adds_epu8(CYPIX_RAW(index), _mm256_set1_epi8(0x70));
    return CYPIX_APPLY(_mm256_shuffle_epi8, entries, within);
}
#define greater_half(a) (a)
static inline void store_alternately(uint16_t *out, Register low, Register high) {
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
#define bytes_greater vmaxq_u8
#define bytes_greatest vmaxvq_u8
#define bytes_repeated vdupq_n_u8
#define TABLE_PART 64
static inline Bytes look_up_part(const uint8_t *part, Bytes index) {
    return vqtbl4q_u8(vld1q_u8_x4(part), index);
}
static inline Sums add_bytes(Sums s, Bytes a, Bytes b, int sign) {
    uint8x8_t low_a = vget_low_u8(a), low_b = vget_low_u8(b);
    s.low = vaddq_u16(s.low, sign > 0 ? vaddl_u8(low_a, low_b) : vsubl_u8(low_a, low_b));
    s.high = vaddq_u16(s.high, sign > 0 ? vaddl_high_u8(a, b) : vsubl_high_u8(a, b));
    return s;
}

#else
#define VECTOR_BYTES 16
#define BYTES_AT_ONCE 1 /* compilers leave most of these loops scalar */
typedef struct { uint8_t at[VECTOR_BYTES]; } Bytes;
typedef struct { uint16_t at[VECTOR_BYTES]; } Sums;
static inline Bytes bytes_add(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] + b.at[i])
static inline Bytes bytes_subtract(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] - b.at[i])
static inline Bytes bytes_both(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] & b.at[i])
static inline Bytes bytes_either(Bytes a, Bytes b) CYPIX_EACH(a, a.at[i] | b.at[i])
static inline Bytes bytes_equal(Bytes a, Bytes b) CYPIX_EACH(a, -(a.at[i] == b.at[i]))
static inline Bytes bytes_greater(Bytes a, Bytes b)
    CYPIX_EACH(a, a.at[i] > b.at[i] ? a.at[i] : b.at[i])
static inline int bytes_greatest(Bytes a) {
    uint8_t most = 0;
    int i;
    for (i = 0; i < VECTOR_BYTES; i++) most = a.at[i] > most ? a.at[i] : most;
    return most;
}
static inline Bytes bytes_repeated(uint8_t byte) { Bytes b; CYPIX_EACH(b, byte) }
#define TABLE_PART 256
static inline Bytes look_up_part(const uint8_t *part, Bytes index)
    CYPIX_EACH(index, part[index.at[i]])
static inline Sums add_bytes(Sums s, Bytes a, Bytes b, int sign)
    CYPIX_EACH(s, s.at[i] + a.at[i] + sign * b.at[i])
#endif

#ifndef BYTES_AT_ONCE
#define BYTES_AT_ONCE VECTOR_BYTES
#endif

/* With only sixteen registers, gcc would regroup a run of counts, and pass a vector that is used
 * twice through the stack. */
static inline Bytes in_register(Bytes b) {
#if defined(__AVX2__) && !defined(__AVX512BW__) && defined(__GNUC__)
    __asm__("" : "+x"(b));
#endif
    return b;
}
static inline Bytes bytes_load(const uint8_t *at) { Bytes b; memcpy(&b, at, sizeof b); return b; }
static inline void bytes_store(uint8_t *to, Bytes b) { memcpy(to, &b, sizeof b); }
static inline Bytes bytes_zeros(void) { return bytes_repeated(0); }
static inline Sums sums_zeros(void) { Sums s; memset(&s, 0, sizeof s); return s; }

#if !defined(__AVX512BW__)
typedef Bytes Flags; /* 0xFF or 0 */
#define bytes_where_equal bytes_equal
#define bytes_also_equal(flags, a, b) bytes_both(flags, bytes_equal(a, b))
#define bytes_count_flags(counts, flags) in_register(bytes_subtract(counts, flags))
#endif

typedef struct { Bytes first, second; } Couples;
#if defined(__AVX2__)
/* The greatest byte is found as the least word of the complements. */
static inline int bytes_greatest(Bytes a) {
    __m256i half = greater_half(CYPIX_RAW(a));
    __m128i most = _mm_max_epu8(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    most = _mm_andnot_si128(_mm_max_epu8(most, _mm_srli_epi16(most, 8)), _mm_set1_epi16(255));
    return 255 - (uint16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(most));
}
/* The bytes of a couple lie side by side, where one multiplication by (1, sign) sums them. Of
 * every sixteen couples, the first eight are in one vector and the rest in the other. */
static inline Couples bytes_couple(Bytes a, Bytes b) {
    Couples c;
    c.first = CYPIX_APPLY(CYPIX_X86(unpacklo_epi8), a, b);
    c.second = CYPIX_APPLY(CYPIX_X86(unpackhi_epi8), a, b);
    return c;
}
static inline SumLanes add_neighbours(SumLanes sums, Bytes b, int sign) {
    Register signs = CYPIX_X86(set1_epi16)((short)(1 + 256 * sign));
    Register terms = CYPIX_X86(maddubs_epi16)(CYPIX_RAW(b), signs);
    return CYPIX_AS(SumLanes, CYPIX_X86(add_epi16)(CYPIX_RAW(sums), terms));
}
static inline Sums sums_add_couples(Sums s, Couples c, int sign) {
    s.low = add_neighbours(s.low, c.first, sign);
    s.high = add_neighbours(s.high, c.second, sign);
    return s;
}
static inline void sums_store(uint16_t *out, Sums s) {
    store_alternately(out, CYPIX_RAW(s.low), CYPIX_RAW(s.high));
}
#else
static inline Couples bytes_couple(Bytes a, Bytes b) { Couples c = {a, b}; return c; }
static inline Sums sums_add_couples(Sums s, Couples c, int sign) {
    return add_bytes(s, c.first, c.second, sign);
}
static inline void sums_store(uint16_t *out, Sums s) { memcpy(out, &s, sizeof s); }
#endif

static inline Bytes look_up_parts(const uint8_t *table, ptrdiff_t start, int parts, Bytes index) {
    Bytes found = bytes_zeros();
    for (; parts > 0; parts--, start += TABLE_PART) {
        Bytes within = bytes_subtract(index, bytes_repeated((uint8_t)start));
        found = bytes_either(found, look_up_part(table + start, within));
    }
    return found;
}
static inline Couples couples_look_up(const uint8_t *table, ptrdiff_t start, int parts, Couples c) {
    c.first = look_up_parts(table, start, parts, c.first);
    c.second = look_up_parts(table, start, parts, c.second);
    return c;
}

#if defined(__AVX2__)
typedef __m256i Words;
typedef __m128i Half;
#define half_add _mm_add_epi8
static inline Words interleave(Half low, Half high) {
    return _mm256_set_m128i(_mm_unpackhi_epi8(low, high), _mm_unpacklo_epi8(low, high));
}
#define weigh_bytes _mm256_maddubs_epi16
#define words_add _mm256_add_epi16
#define words_subtract _mm256_sub_epi16
static inline void words_store_joined(uint32_t *out, Words low, Words high) {
    Words first = _mm256_unpacklo_epi16(low, high), second = _mm256_unpackhi_epi16(low, high);
    _mm256_storeu_si256((__m256i *)out, _mm256_permute2x128_si256(first, second, 0x20));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_permute2x128_si256(first, second, 0x31));
}
#define words_max _mm256_max_epu16
#define words_signed_max _mm256_max_epi16
#if defined(__AVX512BW__)
/* Each item gains the one 1 place before it, then the one 2 places before, and so on. */
#define CYPIX_SLIDE(bits, last_item) \
    static inline void slide_##bits(const uint##bits##_t *first, const uint##bits##_t *last, \
                                    ptrdiff_t n, uint##bits##_t total, uint##bits##_t *out) { \
        enum { ITEMS = 512 / bits }; \
        uint##bits##_t numbers[ITEMS]; \
        __m512i before = _mm512_set1_epi##bits(total), places, lost, sums, moved; \
        ptrdiff_t x; \
        int gap; \
        for (x = 0; x < ITEMS; x++) numbers[x] = (uint##bits##_t)x; \
        places = _mm512_loadu_si512(numbers); \
        for (x = 0; x < n; x += ITEMS) { \
            lost = _mm512_loadu_si512(first + x); \
            sums = _mm512_sub_epi##bits(_mm512_loadu_si512(last + x), lost); \
            for (gap = 1; gap < ITEMS; gap *= 2) { \
                moved = _mm512_sub_epi##bits(places, _mm512_set1_epi##bits(gap)); \
                moved = _mm512_maskz_permutexvar_epi##bits(~0u << gap, moved, sums); \
                sums = _mm512_add_epi##bits(sums, moved); \
            } \
            moved = _mm512_permutexvar_epi##bits(_mm512_set1_epi##bits(ITEMS - 1), sums); \
            sums = _mm512_add_epi##bits(_mm512_add_epi##bits(sums, lost), before); \
            _mm512_storeu_si512(out + x, sums); \
            before = _mm512_add_epi##bits(before, moved); \
        } \
    }
#else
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
#endif
/* Four windows a step, so that their bundles can be transposed. */
static inline void slide_bundles(const double *first, const double *last, ptrdiff_t n,
                                 const double *start, double *const *totals) {
    double *rows[BUNDLE] = {totals[0], totals[1], totals[2], totals[3]};
    __m256d total = _mm256_loadu_pd(start), change, sums[BUNDLE], mixed[BUNDLE];
    ptrdiff_t x, k;
    for (x = 0; x < n; x += BUNDLE) {
        for (k = 0; k < BUNDLE; k++, first += BUNDLE, last += BUNDLE) {
            change = k ? _mm256_add_pd(change, _mm256_loadu_pd(last)) : _mm256_loadu_pd(last);
            sums[k] = _mm256_add_pd(total, change);
            change = _mm256_sub_pd(change, _mm256_loadu_pd(first));
        }
        total = _mm256_add_pd(total, change);
        for (k = 0; k < BUNDLE; k += 2) {
            mixed[k] = _mm256_unpacklo_pd(sums[k], sums[k + 1]);
            mixed[k + 1] = _mm256_unpackhi_pd(sums[k], sums[k + 1]);
        }
        for (k = 0; k < 2; k++) {
            sums[k] = _mm256_permute2f128_pd(mixed[k], mixed[k + 2], 0x20);
            sums[k + 2] = _mm256_permute2f128_pd(mixed[k], mixed[k + 2], 0x31);
        }
        for (k = 0; k < BUNDLE; k++)
            _mm256_storeu_pd(rows[k] + x, _mm256_add_pd(_mm256_loadu_pd(rows[k] + x), sums[k]));
    }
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
static inline Words words_subtract(Words a, Words b) CYPIX_EACH(a, a.at[i] - b.at[i])
static inline void words_store_joined(uint32_t *out, Words low, Words high) {
    int i;
    for (i = 0; i < WORDS; i++) out[i] = low.at[i] | (uint32_t)high.at[i] << 16;
}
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
static inline void slide_bundles(const double *first, const double *last, ptrdiff_t n,
                                 const double *start, double *const *totals) {
    double total[BUNDLE];
    ptrdiff_t x, k;
    memcpy(total, start, sizeof total);
    for (x = 0; x < n; x++, first += BUNDLE, last += BUNDLE) {
        for (k = 0; k < BUNDLE; k++) {
            totals[k][x] += total[k] + last[k];
            total[k] += last[k] - first[k];
        }
    }
}
#endif
CYPIX_SLIDE(16, 0x0F0E)
CYPIX_SLIDE(32, 0x0F0E0D0C)

static inline Half half_load(const uint8_t *at) { Half h; memcpy(&h, at, sizeof h); return h; }
static inline void half_store(uint8_t *to, Half h) { memcpy(to, &h, sizeof h); }
static inline Words words_load(const uint16_t *at) { Words w; memcpy(&w, at, sizeof w); return w; }
static inline void words_store(uint16_t *to, Words w) { memcpy(to, &w, sizeof w); }
#endif
