#include "public_call.hpp"

namespace ordito::bench {

void call_library(const kernels::Operation& operation, const kernels::Job& job, bool on_gpu, bool validate) {
  const Options options{job.mode == kernels::Mode::exact, validate};
  const kernels::MeshView view = job.mesh_of<float>();
  const Mesh mesh{{view.vertices, 3 * view.vertex_count}, {view.faces, 3 * view.face_count}};
  const std::span values(static_cast<const float*>(job.arrays.values.data), job.arrays.count());
  const std::span out(job.out_as<float>(), operation.shape(job).size());
  const std::string_view name = operation.name;
  if (name == "volume") {
    on_gpu ? cuda::volume(mesh, out.data(), nullptr, options) : static_cast<void>(out[0] = volume(mesh, options));
  } else if (name == "area") {
    on_gpu ? cuda::area(mesh, out.data(), nullptr, options) : static_cast<void>(out[0] = area(mesh, options));
  } else if (name == "sum") {
    on_gpu ? cuda::sum(values, out.data(), nullptr, options) : static_cast<void>(out[0] = sum(values, options));
  } else if (name == "normals") {
    on_gpu ? cuda::normals(mesh, out, nullptr, options) : normals(mesh, out, options);
  } else if (name == "sample") {
    const std::span faces(job.out_faces, job.samples);
    on_gpu ? cuda::sample(mesh, job.seed, out, faces, nullptr, options) : sample(mesh, job.seed, out, faces, options);
  } else if (name == "gradient") {
    const std::span upstream(static_cast<const float*>(job.upstream), 3 * job.samples);
    on_gpu ? cuda::gradient(mesh, job.seed, upstream, out, nullptr, options)
           : gradient(mesh, job.seed, upstream, out, options);
  } else if (job.on_arrays) {
    const std::span index(static_cast<const std::int32_t*>(job.arrays.index.value().data), job.arrays.values.rows);
    on_gpu ? cuda::scatter(values, index, out, nullptr, options) : scatter(values, index, out, options);
  } else {
    on_gpu ? cuda::vertex_areas(mesh, out, nullptr, options) : vertex_areas(mesh, out, options);
  }
}

}  // namespace ordito::bench
