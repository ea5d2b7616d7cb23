#include "core/fail.hpp"
#include "io/npy.hpp"
#include "io/safetensors.hpp"
#include "tensor/node.hpp"
#include "weft/io/files.hpp"

namespace weft::detail {
namespace {

enum class Format : std::uint8_t { npy, safetensors };

Format format_for(std::string_view path, Format otherwise) {
  if (path.ends_with(".npy")) return Format::npy;
  if (path.ends_with(".safetensors")) return Format::safetensors;
  // Under one of these names, the file would fail only later, in the program that reads it.
  for (const std::string_view ending : {".npz", ".pt", ".pth", ".pkl"}) {
    if (path.ends_with(ending)) fail("Weft does not write {} files; use .safetensors or .npy", ending);
  }
  return otherwise;
}

void check_values(const NamedLeaves& tensors) {
  for (std::size_t i = 0; i < tensors.leaves.size(); ++i) {
    const std::string name = describe_name(tensors.paths[i]);
    if (!tensors.leaves[i].defined()) fail("{} is undefined", name);
    values_of(name, tensors.leaves[i]);
  }
}

void save_as(const std::string& path, const NamedLeaves& tensors, Format default_format) {
  try {
    const Format format = format_for(path, default_format);
    if (format == Format::npy && tensors.paths != std::vector<std::string>{""}) {
      fail("an .npy file holds one tensor without a name; save a tree as .safetensors");
    }
    check_values(tensors);

    AtomicFile file(path);
    if (format == Format::npy) {
      write_npy(file, tensors.leaves.front());
    } else {
      write_safetensors(file, tensors);
    }
    file.commit();
  } catch (const Error& error) {
    fail("cannot save '{}': {}", path, error.what());
  }
}

}  // namespace

void save_leaves(const std::string& path, const NamedLeaves& tensors) { save_as(path, tensors, Format::safetensors); }

}  // namespace weft::detail

namespace weft::io {

void save_array(const std::string& path, const Tensor& array) {
  detail::save_as(path, detail::named_leaves(array), detail::Format::npy);
}

}  // namespace weft::io
