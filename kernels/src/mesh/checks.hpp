// The checks of a mesh, which name its first fault. They wait for the device.
#pragma once

#include "operations/inspect.hpp"

namespace ordito::kernels {

/// Gives ~i for the first bad element, or 0.
template <class Backend, class Fault>
u64 first_fault(Backend& backend, std::size_t count, const Fault& fault) {
  const AnyFault<Fault> any{fault};
  return reduce_to_host(backend, count, any, any) == 0 ? 0 : reduce_to_host(backend, count, fault, Larger{});
}

/// Gives the mesh faces of 32 bits, if it has wider ones.
template <class Backend>
void narrow_faces(Backend& backend, Job::Mesh& mesh) {
  if (mesh.wide_faces == nullptr) return;
  i32* const faces = backend.template scratch<i32>(3 * mesh.face_count);
  backend.for_each(3 * mesh.face_count, NarrowIndex{mesh.wide_faces, faces});
  mesh.faces = faces;
}

template <class Backend>
void check_faces(Backend& backend, const Job::Mesh& mesh) {
  if (mesh.topology != nullptr) return;
  if (const u64 fault = first_fault(backend, 3 * mesh.face_count, IndexFault{mesh.faces, mesh.vertex_count})) {
    const i64 vertex =
        mesh.wide_faces != nullptr ? fetch(backend, mesh.wide_faces + ~fault) : fetch(backend, mesh.faces + ~fault);
    throw BadIndex("face " + std::to_string(~fault / 3) + " uses vertex " + std::to_string(vertex) +
                   ", but there are " + std::to_string(mesh.vertex_count) + " vertices");
  }
}

template <class Backend, class T>
void check_coordinates(Backend& backend, const MeshOf<T>& mesh) {
  if (const u64 fault = first_fault(backend, 3 * mesh.vertex_count, CoordinateFault<T>{mesh.vertices}))
    throw BadInput("vertex " + std::to_string(~fault / 3) + " has a coordinate that is not finite");
}

}  // namespace ordito::kernels
