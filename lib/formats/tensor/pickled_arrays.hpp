// The tensors and arrays that PyTorch and NumPy would make of pickled calls.
#pragma once

#include <optional>

#include "formats/numbers.hpp"
#include "formats/tensor/pickle.hpp"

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

/// Of an element of NumPy's dtype; 0 if that is not known.
[[nodiscard]] std::size_t item_size(const Pickled& type);
[[nodiscard]] Shape sizes_in(const Pickled& tuple);

class PickledArrays {
 public:
  PickledArrays(Unpickler& unpickler, Bytes pickle, Storages storages)
      : unpickler_(unpickler), pickle_(std::move(pickle)), storages_(std::move(storages)) {}

  /// Of a tensor, a storage, an array or NumPy's scalar. None for anything else, and for types that we do not know.
  [[nodiscard]] std::optional<Tensor> tensor_of(const Pickled& object);
  /// A tensor for each field of NumPy's array of records.
  [[nodiscard]] std::optional<Parts> records_of(const Pickled& object);
  /// Of bytes in any protocol, and of a storage.
  [[nodiscard]] std::optional<Bytes> bytes_of(const Pickled& object);

 private:
  struct Storage {
    std::string type;
    Bytes bytes;
  };

  struct Array {
    const Pickled& type;
    Bytes bytes;
    Shape shape;
    Shape strides;
  };

  [[nodiscard]] std::optional<Bytes> plain_bytes_of(const Pickled& object);
  [[nodiscard]] std::optional<Storage> storage_of(const Pickled& object);
  [[nodiscard]] std::optional<Tensor> torch_tensor(std::span<Pickled* const> arguments, bool has_type);
  [[nodiscard]] std::optional<Array> numpy_array(const Pickled& object);

  Unpickler& unpickler_;
  Bytes pickle_;
  Storages storages_;
  std::map<const Pickled*, Bytes> decoded_;
  std::map<const Pickled*, std::optional<Storage>> inner_;
};

}  // namespace ordito::formats
