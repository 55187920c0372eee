// Preloaded under valgrind, so that nothing has to be suppressed.
//
// ring's AVX GHASH clears three registers by XORing each with a copy of its own earlier value. If the
// caller left them undefined, valgrind cannot see that the result is zero, and takes every AES-GCM
// tag for uninitialised. This wrapper defines them first.
#include <valgrind/valgrind.h>

#ifdef __x86_64__
// In any object, ring_core_*gcm_ghash_avx.
void I_WRAP_SONAME_FNNAME_ZZ(Za, ringZucoreZuZagcmZughashZuavx)(void *hash, const void *table,
                                                                const void *data, long length) {
    OrigFn original;
    VALGRIND_GET_ORIG_FN(original);
    __asm__ volatile("pxor %%xmm0, %%xmm0; pxor %%xmm1, %%xmm1; pxor %%xmm2, %%xmm2" ::
                         : "xmm0", "xmm1", "xmm2");
    CALL_FN_v_WWWW(original, hash, table, data, length);
}
#endif
