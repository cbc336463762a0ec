// Sends a burst of requests through a queue pair, and polls for them.
//
//   burst MODEL    for a model with one float32 input and one float32 output
#include <ridgeline/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kBurst = 8 };

static int Check(int code) {
  if (code >= 0) return code;
  fprintf(stderr, "%s\n", RidgelineLastError());
  exit(1);
}

int main(int argc, char** argv) {
  const RidgelineModelParameters parameters = {.path = argc > 1 ? argv[1] : ""};
  RidgelineDevice* device = NULL;
  Check(RidgelineDeviceOpen("cpu,ocm_tiles=8,ocm_tile_size=1M", &device));
  Check(RidgelineDeviceConfigure(device, 1, 1));
  Check(RidgelineQueuePairSetUp(device, 0, 64));
  const int model = Check(RidgelineModelLoad(device, &parameters));
  Check(RidgelineModelStart(device, model));
  Check(RidgelineDeviceStart(device));

  RidgelineModelInfo info;
  RidgelinePool* pool = NULL;
  RidgelineRequest* burst[kBurst];
  Check(RidgelineModelDescribe(device, model, &info));
  Check(RidgelinePoolCreate(kBurst, 1, 1, &pool));
  for (int i = 0; i < kBurst; ++i) {
    RidgelineRequest* request = burst[i] = RidgelinePoolTake(pool);
    request->model = (uint16_t)model;
    request->user = (uint64_t)i;
    request->inputs[0].data = calloc(1, request->inputs[0].bytes = info.inputs[0].bytes);
    request->outputs[0].data = malloc(request->outputs[0].bytes = 4096);
  }

  const size_t sent = RidgelineEnqueueBurst(device, 0, burst, kBurst);
  for (size_t back = 0; back < sent;)  // A real program would do other work here.
    back += RidgelineDequeueBurst(device, 0, burst + back, sent - back);

  for (size_t i = 0; i < sent; ++i) {
    printf("request %d: status %d, %zu bytes %s\n", (int)burst[i]->user, burst[i]->status,
           burst[i]->outputs[0].needed, burst[i]->error);
    free(burst[i]->inputs[0].data);
    free(burst[i]->outputs[0].data);
  }
  char map[4096];
  Check(RidgelineDeviceDump(device, map, sizeof(map)));
  fputs(map, stdout);
  Check(RidgelineDeviceStop(device));
  Check(RidgelineDeviceClose(device));
  RidgelinePoolDestroy(pool);
  return 0;
}
