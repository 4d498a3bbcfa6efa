// Sums onto the vertices by gathering: each face stores its terms, and each vertex adds up those of its corners.
#pragma once

#include "mesh/checks.hpp"
#include "mesh/face_terms.hpp"
#include "primitives/row_sums.hpp"
#include "primitives/sorted_sums.hpp"
#include "task.hpp"

namespace ordito::kernels {

/// Rows for `sum_groups`, one for each corner. `kShared` of them have the same terms.
template <class T, int kColumns, u32 kShared, bool kNormalises>
struct CornerRows {
  using Element = T;
  using Term = T;
  static constexpr bool kMayDrop = false;
  static constexpr u32 kAbreast = 1;
  static constexpr bool kIsOneRun = true;

  const T* stored;
  T* out;

  [[nodiscard]] ORDITO_HD const T* address_of(u32 corner) const {
    return stored + std::size_t{corner / kShared} * kColumns;
  }

#ifndef __CUDACC__
  /// A processor takes a row at once, and asks for the terms of the vertices to come. It says whether the sums are
  /// exact.
  ORDITO_HD bool add_on_host(const i32* order, Places places, u32 rows, PairSum (&sums)[kColumns]) const {
    constexpr u32 kAhead = 96;
    RowSums<T> row_sums;
    for (u32 place = places.begin; place < places.end; ++place) {
      __builtin_prefetch(address_of(order[lesser(place + kAhead, rows - 1)]));
      row_sums.add(address_of(order[place]));
    }
    return row_sums.give(places.end - places.begin, sums);
  }
#endif

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth> terms(u32 corner, u32 column) const {
    Run<T, kWidth> run;
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) run.element[i] = read_only(address_of(corner) + column + i);
    return run;
  }

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth> old(u32 /*vertex*/, u32 /*column*/) const {
    return {};
  }

  template <int kWidth>
  ORDITO_HD void store(u32 vertex, u32 column, const Run<T, kWidth>& sums) const {
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) out[std::size_t{vertex} * kColumns + column + i] = sums.element[i];
    if constexpr (kNormalises) Normalise<T, Mode::exact>{out}(vertex);
  }
};

inline Index corners_of(const Job::Mesh& mesh) {
  return {matrix_of(mesh.faces, 3 * mesh.face_count, 1), mesh.vertex_count};
}

template <class Backend>
Grouping corners_by_vertex(Backend& backend, const Job::Mesh& mesh) {
  const auto corners = static_cast<u32>(3 * mesh.face_count);
  if (mesh.topology == nullptr) return group_rows(backend, corners_of(mesh), corners, nullptr);
  const i32* const ends = mesh.faces + corners;
  return {corners_of(mesh), ends, ends + mesh.vertex_count, corners, static_cast<u32>(mesh.topology->most_faces)};
}

/// `F` gives one run of terms for a face's three corners alike, or one for each.
template <int kColumns, bool kNormalises = false, class Backend, class F, class T>
void gather(Backend& backend, const Grouping& corners, const F& f, T* out) {
  using Stored = decltype(f(0));
  constexpr u32 kShared = 3 * kColumns * sizeof(T) / sizeof(Stored);
  auto* const terms = backend.template scratch<Stored>(corners.rows / 3 + 3);  // The host reads four terms at a time.
  backend.for_each(corners.rows / 3, StoreEach<F>{f, terms});
  // A processor is quicker with two short loops, of which it can overlap more turns.
  const CornerRows<T, kColumns, kShared, kNormalises && Backend::kIsGpu> rows{reinterpret_cast<const T*>(terms), out};
  sum_groups<kColumns>(backend, rows, corners, kColumns);
  if constexpr (kNormalises && !Backend::kIsGpu) backend.for_each(corners.index.groups, Normalise<T, Mode::exact>{out});
}

template <class T, class Backend>
void gather_as(Backend& backend, GatherJob::Kind kind, const Job& job) {
  using Kind = GatherJob::Kind;
  const MeshOf<T> mesh = job.mesh_of<T>();
  if (job.checking != Checking::none) {
    check_faces(backend, job.mesh);
    check_coordinates(backend, mesh);
  }
  if (mesh.vertex_count == 0) return;
  const Grouping corners = corners_by_vertex(backend, job.mesh);
  const auto* upstream = static_cast<const T*>(job.upstream);
  T* const out = job.out_as<T>();
  if (kind == Kind::vertex_areas) return gather<1>(backend, corners, ThirdOfArea<T>{mesh}, out);
  if (kind == Kind::normals) return gather<3, true>(backend, corners, FaceNormal<T>{mesh}, out);
  if (kind == Kind::volume_backward) {
    // Far from the origin the terms are much larger than their sum, so they are not rounded to T.
    auto* const sums = backend.template scratch<double>(3 * mesh.vertex_count);
    gather<3>(backend, corners, VolumeGradients<T>{mesh, upstream}, sums);
    return backend.for_each(3 * mesh.vertex_count, Narrow<T>{sums, out});
  }
  if (kind == Kind::normals_backward) {
    T* const sums = backend.template scratch<T>(3 * mesh.vertex_count);
    gather<3>(backend, corners, FaceNormal<T>{mesh}, sums);
    backend.for_each(mesh.vertex_count, BeforeNormalising<T>{sums, upstream});
    upstream = sums;
  }
  gather<3>(backend, corners, CornerGradients<T>{mesh, kind, upstream}, out);
}

template <class Backend>
void run_gather(Backend& backend, GatherJob given) {
  narrow_faces(backend, given.job.mesh);
  with_dtype(given.job.dtype, [&]<class T>(T /*type*/) { gather_as<T>(backend, given.kind, given.job); });
}

struct CornersOfVertex {
  const i32* ends;

  ORDITO_HD u64 operator()(std::size_t vertex) const { return ends[vertex] - (vertex == 0 ? 0 : ends[vertex - 1]); }
};

/// Its words are the faces, the end of each vertex's list, and the lists of corners.
template <class Backend>
void make_topology(Backend& backend, const TopologyJob& job) {
  Job::Mesh mesh = job.mesh;
  narrow_faces(backend, mesh);
  check_faces(backend, mesh);
  const std::size_t corners = 3 * mesh.face_count;
  u64 most = 0;
  if (mesh.vertex_count > 0) {
    using Copy = StoreEach<Stored<i32>>;
    const Grouping grouping = corners_by_vertex(backend, mesh);
    backend.for_each(corners, Copy{{mesh.faces}, job.words});
    backend.for_each(mesh.vertex_count, Copy{{grouping.ends}, job.words + corners});
    backend.for_each(corners, Copy{{grouping.order}, job.words + corners + mesh.vertex_count});
    most = reduce_to_host(backend, mesh.vertex_count, CornersOfVertex{grouping.ends}, Larger{});
  }
  *job.made = {job.words, static_cast<i64>(mesh.vertex_count), static_cast<i64>(mesh.face_count),
               static_cast<i64>(most)};
}

}  // namespace ordito::kernels
