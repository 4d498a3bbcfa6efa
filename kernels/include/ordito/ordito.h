/* Exact sums of arrays of any floating-point type and layout, and the mesh operations. This is the library's whole
 * binary interface: the C++ headers and the Python package call it.
 *
 * Each result is the exact sum, rounded once to the output's type, with the same bits on the host and on a GPU. Every
 * function may be called from several threads at once. Outputs must not overlap inputs or themselves. */
#ifndef ORDITO_H
#define ORDITO_H

#include <stddef.h>
#include <stdint.h>

#define ORDITO_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ordito_status {
  ORDITO_OK = 0,
  ORDITO_BAD_ARGUMENT = 1, /* Shapes, types or coordinates that do not fit. */
  ORDITO_BAD_INDEX = 2,
  ORDITO_OUT_OF_MEMORY = 3,
  ORDITO_DEVICE_ERROR = 4, /* CUDA failed, or the build has none. */
  ORDITO_PAST_LIMIT = 5    /* The input is too large. Nothing has been written. */
} ordito_status;

typedef enum ordito_type {
  ORDITO_FLOAT16 = 0,
  ORDITO_BFLOAT16 = 1,
  ORDITO_FLOAT32 = 2,
  ORDITO_FLOAT64 = 3,
  ORDITO_INT32 = 4,
  ORDITO_INT64 = 5
} ordito_type;

/* Element (r, c) lies `r * row_stride + c * column_stride` elements from `data`. Inputs are only read. */
typedef struct ordito_array {
  void* data;
  int32_t type; /* An ordito_type. */
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
} ordito_array;

enum { ORDITO_ANY_ORDER = -1 };

/* Sets the sizes and strides of `array` from those of any number of axes. The first `row_axes` become its rows and the
 * rest its columns; ORDITO_ANY_ORDER lets the elements come in any order, as for a sum. It gives 0, and sets nothing,
 * if two strides cannot reach them so. Then they must be copied first. */
ORDITO_API int ordito_merge_axes(int32_t axes, const int64_t* sizes, const int64_t* strides, int32_t row_axes,
                                 ordito_array* array);

enum {
  ORDITO_ON_CUDA = 1,      /* The arrays are on the thread's current device, and the work is queued on `stream`. */
  ORDITO_ACCUMULATE = 2,   /* The output's old values count as one more term each. */
  ORDITO_UNCHECKED = 4,    /* The input is known to be valid, so the call need not wait for the stream. */
  ORDITO_ASSERT = 8,       /* A scatter on a GPU does not wait either, and a bad index fails a device-side assertion. */
  ORDITO_ORDINARY = 16,    /* Ordinary floating-point code in place of the exact one: the mode is off. */
  ORDITO_INT64_FACES = 32, /* The mesh's `faces` point to int64_t. */
  ORDITO_TOPOLOGY = 64,    /* The mesh's `faces` point to an ordito_topology. */
  /* Scratch that must start as zeros does not come from `allocate`. The library keeps it, and so need not clear it. */
  ORDITO_KEEP_ZEROS = 128
};

/* All zeros, or a null pointer to it, is a checked call on the host. */
typedef struct ordito_call {
  uint32_t flags;
  void* stream; /* A cudaStream_t. */
  /* If given, all scratch on a GPU comes from here, aligned to 32 bytes; null means that there is none left. It is the
   * caller's again once the stream has passed the call's work. */
  void* (*allocate)(size_t bytes, void* user);
  void* user;
} ordito_call;

/* Sums all of `values` into the one element of their type at `sum`. */
ORDITO_API ordito_status ordito_sum(const ordito_array* values, void* sum, const ordito_call* call);

/* Row g of `sums` gets the sum of the rows of `values` whose `index` is g. The index has one column of int32 or int64.
 * After a bad index the sums are as they were with ORDITO_ACCUMULATE, and unspecified without. */
ORDITO_API ordito_status ordito_scatter(const ordito_array* values, const ordito_array* index, const ordito_array* sums,
                                        const ordito_call* call);

/* Element i of `sums` gets the sum of the values up to and including i. Both are contiguous, and of one type. */
ORDITO_API ordito_status ordito_cumsum(const ordito_array* values, void* sums, const ordito_call* call);

/* Three contiguous coordinates for each vertex, and three vertex numbers for each face. */
typedef struct ordito_mesh {
  const void* vertices;
  const int32_t* faces;
  int64_t vertex_count;
  int64_t face_count;
  int32_t type; /* ORDITO_FLOAT32 or ORDITO_FLOAT64, of the vertices and of all results. */
} ordito_mesh;

/* As the functions of <ordito/ordito.hpp>, with contiguous outputs. They do not take ORDITO_ACCUMULATE. */
ORDITO_API ordito_status ordito_volume(const ordito_mesh* mesh, void* volume, const ordito_call* call);
ORDITO_API ordito_status ordito_area(const ordito_mesh* mesh, void* area, const ordito_call* call);
ORDITO_API ordito_status ordito_vertex_areas(const ordito_mesh* mesh, void* areas, const ordito_call* call);
ORDITO_API ordito_status ordito_normals(const ordito_mesh* mesh, void* normals, const ordito_call* call);
/* `faces` may be null. */
ORDITO_API ordito_status ordito_sample(const ordito_mesh* mesh, uint64_t seed, int64_t samples, void* points,
                                       int32_t* faces, const ordito_call* call);
ORDITO_API ordito_status ordito_gradient(const ordito_mesh* mesh, uint64_t seed, int64_t samples, const void* upstream,
                                         void* gradient, const ordito_call* call);

/* The backward passes. `upstream` has the shape of the operation's result, and `gradient` that of the vertices. They
 * are exact in either mode. */
ORDITO_API ordito_status ordito_volume_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                                const ordito_call* call);
ORDITO_API ordito_status ordito_area_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                              const ordito_call* call);
ORDITO_API ordito_status ordito_vertex_areas_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                                      const ordito_call* call);
ORDITO_API ordito_status ordito_normals_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                                 const ordito_call* call);

/* Faces that have been checked, and a list of those around each vertex. Only ordito_make_topology fills one in. */
typedef struct ordito_topology {
  const int32_t* words; /* They begin with the faces. */
  int64_t vertex_count;
  int64_t face_count;
  int64_t most_faces; /* Around one vertex. */
} ordito_topology;

/* `words` has room for 6 * face_count + vertex_count, where the faces are, and must last as long as the topology is
 * used. The mesh's vertices and type are not read. It always checks, and so waits for the stream. */
ORDITO_API ordito_status ordito_make_topology(const ordito_mesh* mesh, int32_t* words, ordito_topology* topology,
                                              const ordito_call* call);

/* What the C++ headers keep for a thread and for the process. The functions above do not read it. */
typedef struct ordito_scopes {
  int32_t mode;    /* 1 for on, 0 for off, or -1 for the process's. */
  void* allocator; /* The innermost ScratchScope. */
} ordito_scopes;

ORDITO_API ordito_scopes* ordito_scopes_of_thread(void);
ORDITO_API int ordito_mode_of_process(void);
ORDITO_API void ordito_set_mode_of_process(int on);

/* Frees the scratch memory that finished calls on a GPU keep for the next one. */
ORDITO_API ordito_status ordito_release_scratch(void);

/* What went wrong in this thread's last call that failed. */
ORDITO_API const char* ordito_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
