/// @file
/// What each step of a run does, and how long it takes. ridgeline/profile.h sets it against the
/// machine's roofs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline {

/// What to time, and for how long.
struct TimingOptions {
  /// As in RunOptions.
  std::vector<std::string> outputs;
  /// The time to spend on samples, from 0 to 3,600. There are at least five samples.
  double seconds = 2;
};

/// Arithmetic and memory traffic. A multiply-add counts as two operations.
struct Work {
  double flops = 0;           ///< By the operator's definition.
  double executed_flops = 0;  ///< Less the multiplications that the kernel skips.
  /// The part of `executed_flops` that precision "i16" runs in integers.
  double fixed_point_flops = 0;
  double recomputed_flops = 0;  ///< The part of those that the guard computed again in f32.
  double int8_flops = 0;        ///< The part of `executed_flops` in exact products of bytes.
  double int16_flops = 0;       ///< The same for 16 bits.
  double weight_bytes = 0;      ///< The constants that it reads, as the kernel stores them.
  double activation_bytes = 0;  ///< Its other inputs and its outputs, each element once.

  Work& operator+=(const Work& other);
  /// `recomputed_flops` over `fixed_point_flops`, or 0 if there are none.
  double RecomputedShare() const;
};

/// A kernel call, a dynamic or control op, a copy that binding inserted (op "copy"), or the
/// runtime's own work around them all (op "runtime"). The figures are those of one run.
struct TimedStep {
  NodePlacement node;                    ///< For a copy, `nodes` are those that need it.
  DataType type = DataType::kUndefined;  ///< Of its first output in its first call, as is the next.
  Shape shape;
  int64_t calls = 0;    ///< More than one in a loop's body.
  Work work;            ///< Of all its calls.
  double seconds = 0;   ///< Of all its calls: the median. For If and Loop, without their bodies.
  bool on_host = true;  ///< If not, the processor's roofs say nothing about it.

  bool is_copy() const { return node.op == "copy"; }
};

/// A stretch of time in one run.
struct TimelineEvent {
  size_t step = 0;   ///< In StepTimes::steps.
  double start = 0;  ///< In seconds since the run began.
  double seconds = 0;
};

/// The result of Inferencer::TimeSteps.
struct StepTimes {
  /// A timeline ends after this many events.
  static constexpr size_t kMaxEvents = 100'000;

  std::vector<TimedStep> steps;         ///< In the order of their first calls.
  std::vector<TimelineEvent> timeline;  ///< Of the last run.
  std::string precision = "f32";
  int threads = 0;
  int64_t runs = 0;               ///< Profiled ones. There are as many unprofiled ones.
  double run_seconds = 0;         ///< The median of the unprofiled runs.
  double clock_seconds = 0;       ///< One reading of the clock. It is taken out of each call.
  double load_seconds = 0;        ///< Reading, optimising and compiling the model.
  double bind_seconds = 0;        ///< What a run pays extra if its shapes are new.
  int64_t workspace_bytes = 0;    ///< The largest block of intermediate tensors and scratch.
  int64_t peak_memory_bytes = 0;  ///< Of the process, after the first run.

  /// The sum over the steps.
  double StepSeconds() const;
  /// The sum over the copies.
  double TransferSeconds() const;
};

}  // namespace ridgeline
