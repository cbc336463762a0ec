#include "ridgeline/profile.h"

#include <gtest/gtest.h>

namespace ridgeline {
namespace {

using enum StepRoof::Bound;

// Rates in round numbers: a cache of 1,000 bytes at 10 bytes a nanosecond, and memory at 1.
Roofline MadeUpRoofline() {
  return {
      .f32 = {.gops = 100},
      .f64 = {.gops = 50},
      .i16 = {.gops = 200},
      .int8 = {.gops = 400},
      .memory = {{.level = "L1", .total_bytes = 1000, .gbps = 10}, {.level = "memory", .gbps = 1}}};
}

TimedStep StepOf(Work work, DataType type = DataType::kF32, int64_t calls = 1) {
  return {.type = type, .calls = calls, .work = work, .seconds = 1e-5};
}

TEST(Profile, TheRoofIsTheSlowerOfArithmeticAndTraffic) {
  const struct {
    const char* name;
    TimedStep step;
    double other_weight_bytes;
    double nanoseconds;
    StepRoof::Bound bound;
    const char* level;
  } cases[] = {
      {"executed work", StepOf({90'000, 20'000, 0, 0, 0, 0, 0, 100}), 0, 200, kCompute, "L1"},
      {"float64", StepOf({20'000, 20'000, 0, 0, 0, 0, 0, 100}, DataType::kF64), 0, 400, kCompute,
       "L1"},
      {"fixed point", StepOf({20'000, 20'000, 16'000, 4000, 0, 0, 0, 100}), 0, 120, kCompute, "L1"},
      {"exact", StepOf({20'000, 20'000, 0, 0, 12'000, 8000, 0, 100}), 0, 70, kCompute, "L1"},
      {"in the cache", StepOf({100, 100, 0, 0, 0, 0, 500, 300}), 0, 80, kMemory, "L1"},
      {"among many weights", StepOf({100, 100, 0, 0, 0, 0, 500, 300}), 9500, 450, kMemory,
       "memory"},
      {"in a loop", StepOf({100, 100, 0, 0, 0, 0, 5000, 3000}, DataType::kF32, 10), 9500, 800,
       kMemory, "L1"},
      {"large activations", StepOf({.activation_bytes = 4000}), 0, 3000, kMemory, "memory"},
      {"no work", StepOf({}), 0, 0, kNone, ""},
  };
  for (const auto& row : cases) {
    SCOPED_TRACE(row.name);
    const TimedStep other{.calls = 1, .work = {.weight_bytes = row.other_weight_bytes}};
    const StepRoof roof = CompareWithRoofs({{row.step, other}}, MadeUpRoofline()).ranking.front();
    EXPECT_EQ(roof.step, 0);
    EXPECT_NEAR(roof.roof_seconds * 1e9, row.nanoseconds, 1e-6);
    EXPECT_NEAR(roof.share, row.nanoseconds / 1e4, 1e-9);
    EXPECT_NEAR(roof.saving_seconds * 1e9, 1e4 - row.nanoseconds, 1e-6);
    EXPECT_EQ(roof.bound, row.bound);
    EXPECT_EQ(roof.level, row.level);
  }
}

TEST(Profile, RanksBySavingAndJudgesTheModelByItsUnprofiledTime) {
  const StepTimes times{.steps = {StepOf({8e5, 8e5}), StepOf({2e5, 2e5})}, .run_seconds = 4e-5};
  const Profile profile = CompareWithRoofs(times, MadeUpRoofline());
  EXPECT_EQ(profile.ranking[0].step, 1);
  EXPECT_EQ(profile.ranking[1].step, 0);
  EXPECT_DOUBLE_EQ(profile.share, 0.25);
  EXPECT_TRUE(ToText(profile, 1).ends_with("2.0 us   10.0 us  in 1 more steps\n"));
}

TEST(Profile, ShowsFixedPointWork) {
  const Profile profile = CompareWithRoofs({{StepOf({8e5, 8e5, 4e5, 1e5})}}, MadeUpRoofline());
  const std::string text = ToText(profile);
  for (const char* part :
       {"i16 200 GOP/s", "50% of the executed", "compute i16", "25% recomputed"}) {
    EXPECT_NE(text.find(part), std::string::npos) << part << " is not in\n" << text;
  }
}

TEST(Profile, NoisyRoofsAreThoseOfOneCoreTimesTheThreads) {
  Roofline roofline = MadeUpRoofline();
  roofline.threads = 2;
  roofline.f32.gops_per_core = 80;
  roofline.memory[0].gbps_per_core = 8;
  roofline.memory[1].gbps_per_core = 0.8;
  EXPECT_EQ(CompareWithRoofs({}, roofline).roofline.f32.gops, 100);
  roofline.noise = "busy";
  const Roofline used = CompareWithRoofs({}, roofline).roofline;
  EXPECT_EQ(used.f32.gops, 160);
  EXPECT_EQ(used.memory[0].gbps, 16);
  EXPECT_EQ(used.memory[1].gbps, 1);  // The cores share it.
}

TEST(Profile, RefusesARooflineWithoutRates) {
  EXPECT_THROW(CompareWithRoofs({}, {}), InvalidError);
}

}  // namespace
}  // namespace ridgeline
