#pragma once

#include "eager/shared_parts.h"
#include "runtime/plan.h"

namespace ridgeline::eager {

// A small ONNX file, planned on the parts that it shares with others.
struct CompiledModel {
  CompiledModel(SharedParts& parts, std::span<const std::byte> bytes)
      : file({.bytes = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end())}),
        model(LoadModel(file, runtime::DelegatesOf(parts.devices, /*strict=*/false))),
        environment{model, parts.devices,      Precision::kF32, /*optimize=*/true,
                    false, *SystemAllocator(), parts.results,   parts.workspaces},
        plan(environment) {}

  ModelFile file;
  Model model;
  runtime::PlanEnvironment environment;
  runtime::Plan plan;
};

}  // namespace ridgeline::eager
