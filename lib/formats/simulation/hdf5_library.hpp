// The HDF5 library's handles and errors, and the bytes of its datasets.
#pragma once

#define H5_USE_110_API
#include <hdf5.h>

#include "formats/simulation/hdf5_messages.hpp"

namespace ordito::formats {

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

/// For a part that is `Stored::sent`.
void send_part(const Hdf5Part& part, std::string_view bytes, const Send& send);

/// Sends a dataset's elements in the file's own type. If that needs a filter which the library lacks, this sends the
/// chunks as they are stored, and gives the filter's number; otherwise 0.
[[nodiscard]] int send_dataset(hid_t dataset, Hdf5Part part, const Source& source, const Send& send);

}  // namespace ordito::formats
