// The tensors and arrays that PyTorch and NumPy would make of pickled calls.
#pragma once

#include <optional>

#include "formats/numbers.hpp"
#include "formats/pickle.hpp"

namespace ordito::formats {

/// PyTorch's storages by their keys, in the byte order of the machine that saved them.
struct Storages {
  std::map<std::string, Bytes, std::less<>> bytes;
  std::endian order = std::endian::little;
};

/// Whether a pickle is the number that starts PyTorch's format from before version 1.6.
[[nodiscard]] bool is_legacy_magic(const Pickled& object);

/// Takes the rest of that format from `rest`, which lies in `owner`. Gives the object that was saved.
[[nodiscard]] const Pickled& load_legacy(Unpickler& unpickler, const Bytes& owner, std::string_view& rest,
                                         Storages& storages);

class PickledArrays {
 public:
  PickledArrays(Unpickler& unpickler, Bytes pickle, Storages storages)
      : unpickler_(unpickler), pickle_(std::move(pickle)), storages_(std::move(storages)) {}

  /// Of a tensor, a storage, an array or NumPy's scalar. None for anything else, and for types that we do not know.
  [[nodiscard]] std::optional<Tensor> tensor_of(const Pickled& object);
  /// Of bytes in any protocol, and of a storage.
  [[nodiscard]] std::optional<Bytes> bytes_of(const Pickled& object);

 private:
  struct Storage {
    std::string type;
    Bytes bytes;
  };

  [[nodiscard]] std::optional<Bytes> plain_bytes_of(const Pickled& object);
  [[nodiscard]] std::optional<Storage> storage_of(const Pickled& object);
  [[nodiscard]] std::optional<Tensor> torch_tensor(std::span<Pickled* const> arguments, bool has_type);
  [[nodiscard]] std::optional<Tensor> numpy_array(const Pickled& type, const Pickled& data, const Shape& shape,
                                                  bool column_major);

  Unpickler& unpickler_;
  Bytes pickle_;
  Storages storages_;
  std::map<const Pickled*, Bytes> decoded_;
  std::map<const Pickled*, std::optional<Storage>> inner_;
};

}  // namespace ordito::formats
