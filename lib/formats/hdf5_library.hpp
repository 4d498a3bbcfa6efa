// The HDF5 library's handles and errors, and the bytes of its datasets.
#pragma once

#define H5_USE_110_API
#include <hdf5.h>

#include <mutex>

#include "formats/source.hpp"

namespace ordito::formats {

/// Not every build of the library can be called from two threads.
using Hdf5Lock = std::unique_lock<std::mutex>;

/// Throws with the library's own words for its last error.
[[noreturn]] void fail_hdf5();

template <class Status>
Status checked(Status status) {
  if (status < 0) fail_hdf5();
  return status;
}

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(checked(id)) {}
  ~Hdf5Handle() { H5Idec_ref(id_); }
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// The library trusts some sizes that a file gives, and crashes on wrong ones. Nothing can be thrown from there, so
/// while this lives such a crash ends the process as an error does: with the file's name, and exit code 2.
class Hdf5CrashGuard {
 public:
  explicit Hdf5CrashGuard(const fs::path& path);
  ~Hdf5CrashGuard();
  Hdf5CrashGuard(const Hdf5CrashGuard&) = delete;
  Hdf5CrashGuard& operator=(const Hdf5CrashGuard&) = delete;

 private:
  std::string message_;
  const std::string* outer_;
};

struct DatasetBytes {
  Bytes bytes;
  int unknown_filter = 0;  ///< If it is not 0, the bytes are the chunks as they are stored.
};

/// A dataset's elements in C order, in the file's own type. The lock is let go while chunks are unpacked.
[[nodiscard]] DatasetBytes read_dataset(hid_t dataset, const Shape& shape, const Source& source, Hdf5Lock& lock);

}  // namespace ordito::formats
