// What /metrics reports.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "ridgeline/queue_device.h"

namespace ridgeline::serve {

class Metrics {
 public:
  // In the order of their ids on the device.
  explicit Metrics(const std::vector<std::string>& models);

  void CountAnswer(size_t model, int status, double seconds);
  void CountRefusal(int status);

  // In Prometheus's text format.
  std::string Write(const QueueDevice& device, int connections) const;

 private:
  static constexpr std::array kBounds = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                         0.1,  0.3,  1.0,  3.0,  10.0};

  struct OfModel {
    std::string label;
    std::map<int, uint64_t> statuses;
    std::array<uint64_t, kBounds.size() + 1> buckets{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::vector<OfModel> models_;
  std::map<int, uint64_t> refusals_;
};

}  // namespace ridgeline::serve
