#include "host/driver_online/npy_header.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>
#include <string_view>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::string_view zip_magic = "PK";
constexpr std::size_t npy_header_limit = 1 << 20;
constexpr std::size_t npy_data_alignment = 64;
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// Keeps a damaged file's bytes from flooding or steering the terminal.
std::string printable_excerpt(std::string_view text) {
  std::string excerpt(text.substr(0, 24));
  std::ranges::replace_if(excerpt, [](char c) { return c < ' ' || c > '~'; }, '?');
  return excerpt;
}

/// Such as "f4", or empty for a type that has no code of its own. "f1" is ml_dtypes' float8_e5m2.
std::string numpy_code(Type type) {
  if (type == Type::bf16 || (is_fp8(type) && type != Type::f8e5m2)) return {};
  const char kind = type == Type::boolean ? 'b' : name_of(type).front();
  return fmt::format("{}{}", kind, size_of(type));
}

[[noreturn]] void refuse_array_kind(std::string_view kind) {
  refuse("{} arrays are not supported; save bool, integers or floats of up to 64 bits", kind);
}

std::string_view kind_of_code(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'O':
      return "object";
    case 'c':
      return "complex";
    case 'V':
      return "structured or void";
    case 'S':
    case 'U':
      return "string";
    case 'M':
      return "datetime";
    case 'm':
      return "timedelta";
    default:
      return code == "f12" || code == "f16" ? "long double" : "unknown";
  }
}

/// NumPy saves the other types of ml_dtypes as bare bytes, "V1" or "V2", so the user must name one.
Type type_of_code(std::string_view code, std::string_view descr, NamedType named) {
  if (code == "V2" && !named.flag.empty()) {
    if (named.type == Type::bf16) return Type::bf16;
    refuse(
        "the elements are 2 bytes of no stated type ('{}'), as NumPy saves bfloat16; if they are "
        "that, give {} bf16",
        descr, named.flag);
  }
  if (code == "V1" && !named.flag.empty()) {
    if (named.type && is_fp8(*named.type)) return *named.type;
    std::string choices;
    for (const Type type : all_types) {
      if (!is_fp8(type)) continue;
      choices += fmt::format("{}{} {} if they are {}", choices.empty() ? "" : ", or ", named.flag,
                             name_of(type), row_of(type).long_name);
    }
    refuse("the elements are 1 byte of no stated type ('{}'), as NumPy saves 8-bit floats; give {}",
           descr, choices);
  }
  const auto* type = std::ranges::find(all_types, code, numpy_code);
  if (code.empty() || type == all_types.end()) {
    refuse_array_kind(fmt::format("{} ('{}')", kind_of_code(code), printable_excerpt(descr)));
  }
  return *type;
}

void apply_descr(std::string_view descr, NamedType named, NpyHeader& header) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  header.type = type_of_code(descr.substr(has_order ? 1 : 0), descr, named);
  header.swapped = descr.front() == (native_order == '<' ? '>' : '<') && size_of(header.type) > 1;
}

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyDictionary {
 public:
  NpyDictionary(std::string_view text, NamedType named) : rest_(text), named_(named) {}

  NpyHeader parse() {
    std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    items_until("}", [&] {
      const std::string_view key = quoted();
      if (missing.erase(key) == 0) {
        refuse("the header has an unknown or repeated key '{}'", printable_excerpt(key));
      }
      expect(":");
      value_of(key);
    });
    skip_space();
    if (!rest_.empty()) malformed("nothing more");
    if (!missing.empty()) refuse("the header lacks '{}'", *missing.begin());
    return header_;
  }

 private:
  void value_of(std::string_view key) {
    if (key == "descr") {
      if (accept("[") || accept("(")) refuse_array_kind("structured");
      apply_descr(quoted(), named_, header_);
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False")) malformed("True or False");
    } else {
      expect("(");
      items_until(")", [&] { add_length(); });
    }
  }

  void add_length() {
    skip_space();
    i64 length = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
    if (error == std::errc::invalid_argument || length < 0) malformed("a length of 0 or more");
    if (error != std::errc() || std::max<i64>(length, 1) > room_) {
      refuse("the shape overflows: the product of its lengths may be at most 2^48");
    }
    if (header_.lengths.size() == max_rank) refuse("the shape has more than {} axes", max_rank);
    room_ /= std::max<i64>(length, 1);
    header_.lengths.push_back(length);
    header_.elements *= length;
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // as Python 2 wrote them
  }

  void items_until(std::string_view closer, const std::function<void()>& read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) {
        expect(closer);
        return;
      }
    }
  }

  std::string_view quoted() {
    skip_space();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a quoted string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }

  [[noreturn]] void malformed(std::string_view expected) const {
    refuse("the header is malformed: expected {} at \"{}\"", expected, printable_excerpt(rest_));
  }

  std::string_view rest_;
  NamedType named_;
  NpyHeader header_;
  i64 room_ = max_elements;
};

std::string read_up_to(const ByteReader& read, std::size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(read(std::as_writable_bytes(std::span(text))));
  return text;
}

std::string read_header_part(const ByteReader& read, std::size_t bytes) {
  std::string text = read_up_to(read, bytes);
  if (text.size() < bytes) refuse("the file is truncated within its header");
  return text;
}

}  // namespace

NpyHeader read_npy_header(const ByteReader& read, NamedType named) {
  const std::string magic = read_up_to(read, npy_magic.size());
  if (magic.empty()) refuse("the file is empty; expected a .npy file");
  if (magic.starts_with(zip_magic)) {
    refuse(".npz archives are not supported; save one array as a .npy file with numpy.save");
  }
  if (!npy_magic.starts_with(magic)) refuse("this is not a .npy file: it lacks the NUMPY magic");

  const std::string version = read_header_part(read, 2);
  const auto major = static_cast<unsigned char>(version[0]);
  const auto minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    refuse("format version {}.{} is not supported; 1.0, 2.0 and 3.0 are", major, minor);
  }

  const std::string size_field = read_header_part(read, major == 1 ? 2 : 4);
  std::size_t size = 0;
  for (std::size_t i = 0; i < size_field.size(); ++i) {
    size |= std::size_t{static_cast<unsigned char>(size_field[i])} << (8 * i);
  }
  if (size > npy_header_limit) {
    refuse("the header claims {} bytes; at most {} are allowed", size, npy_header_limit);
  }

  NpyHeader header = NpyDictionary(read_header_part(read, size), named).parse();
  header.bytes = magic.size() + version.size() + size_field.size() + size;
  return header;
}

std::string npy_header_for(Type type, std::span<const i64> lengths) {
  std::string shape;
  for (const i64 length : lengths) shape += fmt::format("{}, ", length);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 size_of(type) == 1 ? '|' : native_order, numpy_code(type), shape);
  std::string start = std::string(npy_magic) + '\1' + '\0';
  const std::size_t unpadded = start.size() + 2 + text.size() + 1;
  text.append(npy_data_alignment - unpadded % npy_data_alignment, ' ').append("\n");
  start += {static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  return start + text;
}

}  // namespace dynreduce::driver
