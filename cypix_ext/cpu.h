/* The widest instruction set that both the CPU and the operating system support.
 *
 * AVX-512 here includes VBMI, for its byte look-up. That means Ice Lake, Zen 4 and later, and
 * leaves out the earlier CPUs that lower their clock for wide vectors. */
#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#define cypix_cpuid(leaf, r) __cpuidex((int *)(r), leaf, 0)
#define cypix_saved_state() _xgetbv(0)
#elif defined(__x86_64__)
#include <cpuid.h>
#define cypix_cpuid(leaf, r) __cpuid_count(leaf, 0, (r)[0], (r)[1], (r)[2], (r)[3])
static unsigned cypix_saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

/* 0 for the baseline, 1 for AVX2 and 2 for AVX-512. */
static int cypix_widest_instruction_set(void) {
#ifdef cypix_cpuid
    const unsigned osxsave_and_avx = 3u << 27, avx2 = 1u << 5, vbmi = 1u << 1;
    const unsigned f_dq_cd_bw_vl = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    const unsigned xmm_and_ymm = 0x06u, masks_and_zmm = 0xE0u;
    unsigned r[4], saved;
    cypix_cpuid(0, r);
    if (r[0] < 7) return 0;
    cypix_cpuid(1, r);
    if ((r[2] & osxsave_and_avx) != osxsave_and_avx) return 0;
    saved = (unsigned)cypix_saved_state();
    cypix_cpuid(7, r);
    if ((saved & xmm_and_ymm) != xmm_and_ymm || !(r[1] & avx2)) return 0;
    if ((saved & masks_and_zmm) != masks_and_zmm) return 1;
    return (r[1] & f_dq_cd_bw_vl) == f_dq_cd_bw_vl && (r[2] & vbmi) ? 2 : 1;
#else
    return 0;
#endif
}
