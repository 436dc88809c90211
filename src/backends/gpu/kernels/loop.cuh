// Element-wise work: each thread does $body for $width of the $size positions.

const idx at = ((idx)block * $threads + THREAD) * $width;
if (at < $size) $body;
