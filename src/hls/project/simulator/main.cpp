#include <cstdio>

#include "simulator.h"

int main(int argc, char** argv) {
  if (argc == 3) return host::RunFiles(argv[1], argv[2], simulator::Run);
  std::fputs("usage: sim INPUT.txt OUTPUT.txt\n", stderr);
  return 2;
}
