#include "formats/mesh/gltf_packing.hpp"

#include <draco/compression/decode.h>
#include <meshoptimizer.h>

#include "base/text.hpp"

namespace ordito::formats {

std::string decode_meshopt(std::string_view packed, const MeshoptView& view, Allowance& allowance) {
  const auto& [count, stride, mode, filter] = view;
  // The library only asserts these.
  const bool is_index = (stride == 2 || stride == 4) && filter == "NONE";
  const bool suits_filter = filter == "NONE" || filter == "EXPONENTIAL" || (filter == "QUATERNION" && stride == 8) ||
                            (filter == "OCTAHEDRAL" && stride <= 8);
  const bool is_valid = mode == "ATTRIBUTES"  ? stride > 0 && stride % 4 == 0 && stride <= 256 && suits_filter
                        : mode == "TRIANGLES" ? is_index && count % 3 == 0
                                              : is_index && mode == "INDICES";
  if (!is_valid)
    fail("meshopt has no mode {} with the filter {} for {} of {} bytes", excerpt(mode), excerpt(filter),
         counted(count, "element"), stride);
  constexpr std::size_t kBestRatio = 1024;  // Two bits for 256 bytes that do not change.
  if (count * stride / kBestRatio > packed.size())
    fail("its meshopt data is truncated: {} cannot hold {}", counted(packed.size(), "byte"), counted(count, "element"));
  allowance.take(count * stride);
  std::string bytes(count * stride, '\0');
  const auto decode = mode == "ATTRIBUTES" ? meshopt_decodeVertexBuffer
                      : mode == "TRIANGLES"
                          ? static_cast<decltype(&meshopt_decodeVertexBuffer)>(meshopt_decodeIndexBuffer)
                          : static_cast<decltype(&meshopt_decodeVertexBuffer)>(meshopt_decodeIndexSequence);
  if (decode(bytes.data(), count, stride, reinterpret_cast<const unsigned char*>(packed.data()), packed.size()) != 0)
    fail("its meshopt data is damaged or truncated, or of a newer version than this build's library");
  if (filter == "OCTAHEDRAL") meshopt_decodeFilterOct(bytes.data(), count, stride);
  if (filter == "QUATERNION") meshopt_decodeFilterQuat(bytes.data(), count, stride);
  if (filter == "EXPONENTIAL") meshopt_decodeFilterExp(bytes.data(), count, stride);
  return bytes;
}

DracoMesh decode_draco(std::string_view packed, Allowance& allowance) {
  static const std::map<draco::DataType, Scalar> kTypes{
      {draco::DT_INT8, Scalar::i8},    {draco::DT_UINT8, Scalar::u8},  {draco::DT_INT16, Scalar::i16},
      {draco::DT_UINT16, Scalar::u16}, {draco::DT_INT32, Scalar::i32}, {draco::DT_UINT32, Scalar::u32},
      {draco::DT_FLOAT32, Scalar::f32}};
  draco::DecoderBuffer buffer;
  buffer.Init(packed.data(), packed.size());
  const auto decoded = draco::Decoder().DecodeMeshFromBuffer(&buffer);
  if (!decoded.ok()) fail("its Draco data is damaged or truncated: {}", printable(decoded.status().error_msg_string()));
  const draco::Mesh& mesh = *decoded.value();
  DracoMesh result{{std::size_t{3} * mesh.num_faces(), 1, Precision::integer, {}}, {}};
  allowance.take(4 * result.corners.rows);
  for (draco::FaceIndex face(0); face < mesh.num_faces(); ++face) {
    for (const draco::PointIndex& corner : mesh.face(face)) result.corners.values.push_back(corner.value());
  }
  for (int i = 0; i < mesh.num_attributes(); ++i) {
    const draco::PointAttribute& attribute = *mesh.attribute(i);
    if (!kTypes.contains(attribute.data_type())) fail("its Draco data has a type that glTF does not");
    const Scalar type = kTypes.at(attribute.data_type());
    Accessor& into = result.attributes[attribute.unique_id()];
    into = {mesh.num_points(), static_cast<std::uint8_t>(attribute.num_components()), precision_of(type), {}};
    allowance.take(into.rows * into.width * size_of(type));
    for (draco::PointIndex point(0); point < mesh.num_points(); ++point) {
      if (attribute.mapped_index(point).value() >= attribute.size())
        fail("its Draco data is damaged: a point has no value");
      const auto* row = reinterpret_cast<const char*>(attribute.GetAddressOfMappedIndex(point));
      for (std::size_t k = 0; k < into.width; ++k) into.values.push_back(load(type, row + k * size_of(type)));
    }
  }
  return result;
}

}  // namespace ordito::formats
