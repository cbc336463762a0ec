// oneDNN's C API, found at run time, and running one of its primitives.
#pragma once

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <initializer_list>

#include "base/shared_library.h"
#include "device/device.h"

namespace ridgeline::onednn {

struct Api {
  SharedLibrary library{"libdnnl.so.2"};
  RIDGELINE_IMPORT(dnnl_dilated_convolution_forward_desc_init);
  RIDGELINE_IMPORT(dnnl_engine_create);
  RIDGELINE_IMPORT(dnnl_layer_normalization_forward_desc_init);
  RIDGELINE_IMPORT(dnnl_matmul_desc_init);
  RIDGELINE_IMPORT(dnnl_memory_create);
  RIDGELINE_IMPORT(dnnl_memory_desc_equal);
  RIDGELINE_IMPORT(dnnl_memory_desc_get_size);
  RIDGELINE_IMPORT(dnnl_memory_desc_init_by_strides);
  RIDGELINE_IMPORT(dnnl_memory_desc_init_by_tag);
  RIDGELINE_IMPORT(dnnl_memory_destroy);
  RIDGELINE_IMPORT(dnnl_memory_set_data_handle);
  RIDGELINE_IMPORT(dnnl_pooling_forward_desc_init);
  RIDGELINE_IMPORT(dnnl_primitive_attr_create);
  RIDGELINE_IMPORT(dnnl_primitive_attr_set_fpmath_mode);
  RIDGELINE_IMPORT(dnnl_primitive_attr_set_scratchpad_mode);
  RIDGELINE_IMPORT(dnnl_primitive_create);
  RIDGELINE_IMPORT(dnnl_primitive_desc_create);
  RIDGELINE_IMPORT(dnnl_primitive_desc_destroy);
  RIDGELINE_IMPORT(dnnl_primitive_desc_query_md);
  RIDGELINE_IMPORT(dnnl_primitive_destroy);
  RIDGELINE_IMPORT(dnnl_primitive_execute);
  RIDGELINE_IMPORT(dnnl_reorder_primitive_desc_create);
  RIDGELINE_IMPORT(dnnl_status2str);
  RIDGELINE_IMPORT(dnnl_stream_create);
  RIDGELINE_IMPORT(dnnl_stream_destroy);
  RIDGELINE_IMPORT(dnnl_stream_wait);
  RIDGELINE_IMPORT(dnnl_version);
  // Of the OpenMP that it links to.
  int (*const max_threads)() = library.Find<int()>("omp_get_max_threads");
  void (*const set_threads)(int) = library.Find<void(int)>("omp_set_num_threads");
  int (*const thread_number)() = library.Find<int()>("omp_get_thread_num");
  using Parallel = void(void (*)(void*), void*, unsigned threads, unsigned flags);
  Parallel* const parallel = library.Find<Parallel>("GOMP_parallel");
};

const Api& Dnnl();
void Check(dnnl_status_t status);

// OpenMP's threads do not survive a fork, and waiting for them would never end.
bool ThreadsAreLost();

// Of float32. With no strides, the primitive chooses the format.
dnnl_memory_desc_t Describe(const Shape& shape, const Strides& strides = {});

class Primitive {
 public:
  struct Argument {
    int role;  // Such as DNNL_ARG_SRC.
    const std::byte* data;
  };

  // From a descriptor such as a dnnl_matmul_desc_t.
  Primitive(const_dnnl_op_desc_t operation, int threads);
  // A copy between two formats.
  Primitive(const dnnl_memory_desc_t& from, const dnnl_memory_desc_t& to, int threads);

  const dnnl_memory_desc_t& Format(int role) const;
  size_t Bytes(int role) const { return Dnnl().dnnl_memory_desc_get_size(&Format(role)); }

  // Many threads may call it at once, each with its own DNNL_ARG_SCRATCHPAD. The roles
  // are the same each time.
  void Run(std::initializer_list<Argument> arguments) const;

 private:
  struct Call;

  void Create(dnnl_primitive_desc_t description);

  int threads_;
  std::shared_ptr<dnnl_primitive_desc> description_;
  std::shared_ptr<dnnl_primitive> primitive_;
  std::shared_ptr<Call> kept_;
};

}  // namespace ridgeline::onednn
