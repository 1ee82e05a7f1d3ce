#include "backend/hip/comgr.hpp"

#include <charconv>

#include "backend/gpu/elf.hpp"
#include "backend/hip/rocm.hpp"

namespace dynreduce::hip {
namespace {

/// A handle that may be absent.
class ComgrObject {
 public:
  /// `create` fills the handle that it is given.
  template <class Create>
  ComgrObject(VendorStatus (*release)(ComgrHandle), const Create& create)
      : release_(release), present_(create(&handle_) == 0) {}
  ComgrObject(const ComgrObject&) = delete;
  ComgrObject& operator=(const ComgrObject&) = delete;
  ~ComgrObject() {
    if (present_) release_(handle_);
  }

  [[nodiscard]] bool present() const { return present_; }
  [[nodiscard]] ComgrHandle handle() const { return handle_; }

 private:
  VendorStatus (*release_)(ComgrHandle);
  ComgrHandle handle_;
  bool present_;
};

/// The metadata node that `find` yields from a parent. It is absent if the parent is.
template <class Find, class... Key>
ComgrObject node_of(const ComgrObject& parent, Find find, Key... key) {
  return {comgr().destroy_node, [&](ComgrHandle* node) {
            return parent.present() ? find(parent.handle(), key..., node) : 1;
          }};
}

ComgrObject first_of(const ComgrObject& map, const char* list) {
  return node_of(node_of(map, comgr().look_up, list), comgr().index_list, std::size_t{0});
}

/// Code objects leave out counts that are 0.
int number_of(const ComgrObject& map, const char* key) {
  const ComgrObject node = node_of(map, comgr().look_up, key);
  std::size_t size = 0;
  if (!node.present() || comgr().get_text(node.handle(), &size, nullptr) != 0) return 0;
  std::string text(size, '\0');
  comgr().get_text(node.handle(), &size, text.data());
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Comgr load_comgr() {
  const VendorLibrary& library = comgr_library();
  Comgr table;
  DYNREDUCE_COMGR_CALLS(DYNREDUCE_BIND)
  library.bind(table.get_version, "amd_comgr_get_version");

  std::size_t major = 0;
  std::size_t minor = 0;
  table.get_version(&major, &minor);
  table.release = 100 * major + minor;

  std::size_t count = 0;
  table.count_targets(&count);
  for (std::size_t i = 0; i < count; ++i) {
    const char* name = nullptr;  // Such as amdgcn-amd-amdhsa--gfx90a.
    if (table.get_target(i, &name) != 0) continue;
    const std::string_view triple = name;
    table.targets.emplace_back(triple.substr(triple.find("--") + 2));
  }
  return table;
}

}  // namespace

std::optional<KernelResources> Comgr::resources(const Binary& binary) const {
  if (elf_section(binary, ".note").empty()) return std::nullopt;
  const ComgrObject data(release_data,
                         [&](ComgrHandle* made) { return create_data(comgr_executable, made); });
  if (!data.present() ||
      set_data(data.handle(), binary.size(), reinterpret_cast<const char*>(binary.data())) != 0) {
    return std::nullopt;
  }
  const ComgrObject root = node_of(data, get_metadata);
  const ComgrObject kernel = first_of(root, "amdhsa.kernels");
  if (!kernel.present()) return std::nullopt;
  return KernelResources{
      .vector_registers = number_of(kernel, ".vgpr_count"),
      .scalar_registers = number_of(kernel, ".sgpr_count"),
      .shared_bytes = number_of(kernel, ".group_segment_fixed_size"),
      .spills = number_of(kernel, ".vgpr_spill_count") + number_of(kernel, ".sgpr_spill_count"),
      .scratch_bytes = number_of(kernel, ".private_segment_fixed_size"),
      // The segment also holds hidden arguments, which the runtime adds after ours.
      .argument_bytes = number_of(first_of(kernel, ".args"), ".size"),
      .wave_width = number_of(kernel, ".wavefront_size")};
}

const Comgr& comgr() {
  static const Comgr table = load_comgr();
  return table;
}

}  // namespace dynreduce::hip
