// Runs the kernels as link.cfg wires them.
#pragma once

#include <string>
#include <vector>

#include "../host/design.h"
#include "fifo.h"

namespace simulator {

// One compute unit, as its kernel sees it.
class Unit {
 public:
  virtual ~Unit() = default;

  virtual int count() const = 0;
  virtual Fifo& Port(const std::string& name) = 0;
  virtual void* Memory() = 0;
};

struct Kernel {
  const char* name;
  void (*run)(Unit& unit);
};

// In the generated kernels.cpp.
std::vector<Kernel> Kernels();

// A host::Runner. It throws if the design deadlocks, and says which FIFOs are full.
void Run(int count, host::Memories& memories);

}  // namespace simulator
