#pragma once

#include "device/device.h"

namespace ridgeline::onednn {

// For a Conv or a MatMul.
std::unique_ptr<Kernel> CompileProduct(const Node& node, ThreadPool& threads);
std::unique_ptr<Kernel> CompilePool(const Node& node, ThreadPool& threads);
std::unique_ptr<Kernel> CompileNorm(const Node& node, ThreadPool& threads);

}  // namespace ridgeline::onednn
