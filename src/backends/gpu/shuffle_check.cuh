// Every thread says whether each shuffle gave it both words of the right neighbour.
SHUFFLING KERNEL($threads) void $name(BUFFER(u8, is_right), WORDS(1)) {
  BIND(u8, is_right);
  bool agrees = true;
  for (u32 mask = 1; mask < SHUFFLES; mask *= 2) {
    u64 other;
    SHUFFLE_XOR(u64, other, (u64)THREAD * 0x300000001u, mask);
    agrees = agrees && other == (u64)(THREAD ^ mask) * 0x300000001u;
  }
  is_right[THREAD] = agrees;
}
