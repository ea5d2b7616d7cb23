#include "io/contents.hpp"
#include "io/endings.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"
#include "io/shards.hpp"

namespace weft::detail {
namespace {

enum class Format : std::uint8_t { npy, npz, safetensors, shards };

Format format_for(std::string_view path, Format otherwise) {
  if (has_ending(path, ".npy")) return Format::npy;
  if (has_ending(path, ".npz")) return Format::npz;
  if (has_ending(path, ".safetensors")) return Format::safetensors;
  if (has_ending(path, kIndexEnding)) return Format::shards;
  refuse_other_endings(path, {}, "use .safetensors, .npy or .npz");
  return otherwise;
}

void save_as(const std::string& path, const FileTree& tree, io::SaveOptions options, Format default_format) {
  const Format format = format_for(path, default_format);
  const NamedLeaves& given = tree.named;
  if (given.places.empty() && tree.plain_data != nullptr) {
    fail("it would be empty: a {} is a plain value, and only tensors are saved. Of a model, save the parameters",
         type_name(*tree.plain_data));
  }
  if (const auto old = given.places.empty() ? contents_at_risk(path) : std::nullopt; old && !old->tensors.empty()) {
    fail("the tree is empty, and would replace a file of {} tensors. Delete the file first if that is meant",
         old->tensors.size());
  }
  if (format == Format::safetensors && holds_checkpoint(path)) {
    fail("it is a checkpoint, which could no longer be resumed from. Choose another path, or delete the file first");
  }
  NamedTensors tensors;
  for (const auto& [name, leaf] : given.places) tensors.emplace_back(options.rename(name), given.leaves[leaf]);
  if (format == Format::npy && (tensors.size() != 1 || !tensors[0].first.empty())) {
    fail("an .npy file holds one tensor without a name; save a tree as .safetensors or .npz");
  }
  if (!options.metadata.empty() && (format == Format::npy || format == Format::npz))
    fail("only safetensors has metadata");
  if (options.compress && format != Format::npz) fail("only an .npz archive can be compressed");
  check_savable(tensors);
  for (const auto& [place, note] : tree.notes) {
    if (place < tensors.size()) options.metadata[note_key(tensors[place].first)] = note;
  }
  if (format == Format::shards) return write_shards(path, tensors, options);

  AtomicFile file(path);
  if (format == Format::npy) {
    file.write_text(npy_header(tensors[0].second.spec()));
    write_tensor(file, tensors[0].second);
  } else if (format == Format::npz) {
    write_npz(file, tensors, options.compress, options.metadata);
  } else {
    write_safetensors(file, tensors, options.metadata);
  }
  file.commit();
}

}  // namespace

void save_leaves(const std::string& path, const FileTree& tree, const io::SaveOptions& options) {
  naming_file("save", path, [&] { save_as(path, tree, options, Format::safetensors); });
}

}  // namespace weft::detail

namespace weft::io {

void save_array(const std::string& path, const Tensor& array) {
  detail::naming_file("save", path,
                      [&] { detail::save_as(path, {detail::named_leaves(array)}, {}, detail::Format::npy); });
}

}  // namespace weft::io
