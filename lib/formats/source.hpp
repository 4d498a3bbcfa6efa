// What every reader is given, and the checks that all of them share.
#pragma once

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/content.hpp"
#include "formats/coverage.hpp"
#include "formats/spool.hpp"
#include "sizes.hpp"

namespace ordito::formats {

enum class Reading {
  geometry,  ///< Float32 positions, which must be finite, and faces.
  wide,      ///< The same in float64.
  details,   ///< Everything, at the file's precision. A coordinate may be NaN or infinite.
};

enum class ObjReader { ordito, tinyobjloader };

constexpr auto names_of(ObjReader /*unused*/) { return std::array{"ordito", "tinyobjloader"}; }

class Source {
 public:
  Source(Bytes bytes, fs::path path, Reading reading, ObjReader obj_reader = ObjReader::ordito)
      : bytes_(std::move(bytes)),
        path_(std::move(path)),
        reading_(reading),
        obj_reader_(obj_reader),
        released_(bytes_.view().data()),
        allowance_(std::make_shared<Allowance>(bytes_.view().size())) {}

  /// The same file with other contents, such as its unpacked ones.
  [[nodiscard]] Source with(Bytes bytes) const {
    Source source = *this;
    source.bytes_ = std::move(bytes);
    source.released_ = source.view().data();
    source.coverage_ = std::make_shared<Coverage>();
    return source;
  }

  /// A file inside this one, or one of its side files. `folder` must outlive it.
  [[nodiscard]] Source member(const Folder& folder, const std::string& name) const;

  /// A file that this one names: in the same archive, or else within the project. Errors name it.
  [[nodiscard]] Source beside(const std::string& written) const;
  [[nodiscard]] bool has_beside(const std::string& name) const;
  /// For a file that it can do without. An absolute path is one file for both sides, so its name tells all.
  [[nodiscard]] bool follows(const std::string& name) const { return !name.starts_with('/') && has_beside(name); }
  /// With slashes, if no file has the backslashes that a program on Windows wrote.
  [[nodiscard]] std::string name_beside(std::string name) const;
  [[nodiscard]] bool is_side_file() const { return is_side_file_; }

  /// The archive that it lies in; null for a file on the disk.
  [[nodiscard]] const Folder* folder() const { return folder_; }
  /// That archive's name.
  [[nodiscard]] const fs::path& holder() const { return holder_; }
  [[nodiscard]] Allowance& allowance() const { return *allowance_; }

  [[nodiscard]] std::string_view view() const { return bytes_.view(); }
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }
  [[nodiscard]] ObjReader obj_reader() const { return obj_reader_; }
  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool details() const { return reading_ == Reading::details; }
  [[nodiscard]] bool wide() const { return reading_ == Reading::wide; }

  /// For formats in which bytes can lie between or after what they define. `part` lies within `view()`.
  void used(std::string_view part) const { coverage_->add(part); }
  [[nodiscard]] Bytes unread() const { return coverage_->rest_of(bytes_); }

  /// Says how far a reader has come, so that a large file need not stay in memory beside its mesh.
  void passed(const char* position) {
    constexpr std::ptrdiff_t kStep = std::ptrdiff_t{1} << 25;
    if (position - released_ > kStep) bytes_.release({std::exchange(released_, position), position});
  }

 private:
  [[nodiscard]] Source side_file(Bytes bytes, fs::path path) const;
  [[nodiscard]] fs::path path_beside(const std::string& name) const;

  Bytes bytes_;
  fs::path path_;
  fs::path holder_;
  Reading reading_;
  ObjReader obj_reader_;
  const char* released_;
  std::shared_ptr<Allowance> allowance_;
  std::shared_ptr<Coverage> coverage_ = std::make_shared<Coverage>();
  const Folder* folder_ = nullptr;
  int depth_ = 0;
  bool is_side_file_ = false;
};

/// A file's mention of another that is part of it, as a glTF's buffers are.
struct Reference {
  std::string name;
  bool is_needed = false;  ///< Otherwise one that `Source::follows` denies is known by its name.
  bool is_member = false;  ///< It is compared as a file of its own format. Otherwise the reader takes all of it in.
};

/// An error at a place in a text. Its line is counted once, when it is reported.
class TextError : public Error {
 public:
  TextError(const char* position, const std::string& message) : Error(message), position_(position) {}

  [[nodiscard]] const char* position() const { return position_; }

 private:
  const char* position_;
};

inline void check_limit(std::uint64_t count, const char* things) {
  if (count > kernels::kMaxMeshElements) fail("{} {} are past the limit of 700 million", count, things);
}

/// Why a coordinate cannot be used.
inline std::string coordinate_fault(double x) {
  if (std::isnan(x)) return "is nan, not a number";
  return std::isinf(x) ? "is not finite" : fmt::format("is {}, which is not finite in float32", x);
}

}  // namespace ordito::formats
