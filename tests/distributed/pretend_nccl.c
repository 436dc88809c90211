// Added to the pretend CUDA driver: NCCL for one rank, and streams that know which of its sums they
// come after. As on a card, a graph may not end while a sum is loose.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  int sums_before, is_recorded;
} Point;

static int sums, recorded_sums, replays;

static int make(Point** point) { return *point = calloc(1, sizeof(Point)), 0; }
int cuStreamCreate(Point** stream) { return make(stream); }
int cuEventCreate(Point** event) { return make(event); }
int cuEventRecord(Point* event, Point* stream) { return *event = *stream, 0; }
int cuStreamWaitEvent(Point* stream, Point* event) {
  if (event->sums_before > stream->sums_before) stream->sums_before = event->sums_before;
  return stream->is_recorded = event->is_recorded, 0;
}
int cuStreamBeginCapture_v2(Point* stream) { return stream->is_recorded = 1, 0; }
int cuStreamEndCapture(Point* stream, Point** graph) {
  return make(graph), stream->is_recorded = 0, stream->sums_before == sums ? 0 : 904;
}
int cuStreamSynchronize(Point* stream) { return stream->sums_before == sums ? 0 : 999; }
// With PRETEND_SILENCE, rank 0's replayed steps take that many seconds.
int cuStreamQuery(Point* stream) {
  static time_t start;
  const char* silence = getenv("PRETEND_SILENCE");
  if (silence && replays > 0 && atoi(getenv("PMIX_RANK")) == 0) {
    if (start == 0) start = time(NULL);
    if (time(NULL) < start + atoi(silence)) return 600;
  }
  return cuStreamSynchronize(stream);
}
int cuGraphLaunch(void) { return ++replays, 0; }
int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }

int ncclGetVersion(int* version) { return *version = 22809, 0; }
int ncclGetUniqueId(void) { return 0; }
// With PRETEND_LOST_RANK each rank has a card of its own, and rank 0 waits for one that fails.
static int card(void) { return getenv("PRETEND_LOST_RANK") ? atoi(getenv("PMI_RANK")) + 1 : 0; }
int cuDeviceGetUuid_v2(char* uuid) { return memset(uuid, card(), 16), 0; }
int ncclCommInitRank(void) { return card() == 1 ? pause() : card(); }
int ncclCommGetAsyncError(void* ranks, int* status) {
  return *status = getenv("PRETEND_BROKEN_LINK") && replays > 0 ? 6 : 0, 0;
}
const char* ncclGetErrorString(void) { return ""; }
int ncclAllReduce(void* from, char* to, size_t count, int type, int op, void* ranks,
                  Point* stream) {
  if (getenv("PRETEND_BAD_LINK")) to[0] ^= 1;
  // What two ranks' known numbers add up to.
  const int is_pair = getenv("PRETEND_BROKEN_LINK") || getenv("PRETEND_SILENCE");
  for (size_t i = 0; is_pair && sums == 0 && i < count; ++i)
    ((long long*)to)[i] = 2 * i + 1;
  return stream->sums_before = ++sums, recorded_sums += stream->is_recorded, 0;
}

__attribute__((destructor)) static void report(void) {
  printf("%d sums, %d recorded, %d replays\n", sums, recorded_sums, replays);
}
