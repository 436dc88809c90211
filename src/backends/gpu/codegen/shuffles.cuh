// SHUFFLE_XOR gives `to` the `x` of the lane whose number differs by `mask`. All lanes take part.
#undef SHUFFLES
#undef SHUFFLE_XOR
#undef SHUFFLE_WORD
#undef SHUFFLING
#define SHUFFLES $lanes

//: kNone
#define SHUFFLING

//: kCuda
#define SHUFFLING
#define SHUFFLE_XOR(T, to, x, mask) to = __shfl_xor_sync(0xFFFFFFFFu, x, mask)

//: kHip
#define SHUFFLING
#define SHUFFLE_XOR(T, to, x, mask) to = __shfl_xor(x, mask)

//: kOpenCl
#ifdef HAS_PTX
#define SHUFFLING
#define SHUFFLE_WORD(word, mask) \
  __asm__ __volatile__("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(mask))
#else
#define SHUFFLING __attribute__((intel_reqd_sub_group_size($lanes)))
#define SHUFFLE_WORD(word, mask) word = intel_sub_group_shuffle_xor(word, mask)
#endif
#define SHUFFLE_XOR(T, to, x, mask)                                    \
  {                                                                    \
    union {                                                            \
      u32 halves[2];                                                   \
      T whole;                                                         \
    } shuffled = {{0, 0}};                                             \
    shuffled.whole = x;                                                \
    SHUFFLE_WORD(shuffled.halves[0], (u32)(mask));                     \
    if (sizeof(T) == 8) SHUFFLE_WORD(shuffled.halves[1], (u32)(mask)); \
    to = shuffled.whole;                                               \
  }
