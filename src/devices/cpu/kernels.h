// The kernels of the cpu device: one function, in one file, for each core op.
#pragma once

#include <memory>

#include "devices/cpu/machine.h"
#include "devices/cpu/tail.h"

namespace ridgeline::cpu {

std::unique_ptr<Kernel> CompileAlgebra(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileArgExtreme(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileAttention(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileCacheWrite(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileConcat(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileElementwise(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileFourier(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileGather(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileGatherElements(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileIntegerNorm(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileIntegerSoftmax(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileLookup(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileQuantize(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileRescale(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileLogSoftmax(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompilePad(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompilePool(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileRandom(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileRecurrence(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileReduce(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileResize(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileSlicedPlain(const Machine& machine, const Node& node);
std::unique_ptr<Kernel> CompileSoftmax(const Machine& machine, const Node& node);

// Whether there is a kernel for this Reduce or ArgExtreme.
bool CanReduce(const Simd& simd, const Node& node);

// Those that take a tail. `node` may be the op itself or a WithTail.
std::unique_ptr<HeadKernel> CompileConv(const Machine& machine, const Node& node);
std::unique_ptr<HeadKernel> CompileBlockMatMul(const Machine& machine, const Node& node);
std::unique_ptr<HeadKernel> CompileIntegerProduct(const Machine& machine, const Node& node);
std::unique_ptr<HeadKernel> CompileMatMul(const Machine& machine, const Node& node);
std::unique_ptr<HeadKernel> CompileNorm(const Machine& machine, const Node& node);
std::unique_ptr<HeadKernel> CompileTransposedConv(const Machine& machine, const Node& node);

}  // namespace ridgeline::cpu
