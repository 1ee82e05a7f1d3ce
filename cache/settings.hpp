// What the environment says about the databases.
#pragma once

#include <cstdint>
#include <string>

namespace dynreduce::cache {

inline constexpr std::int64_t default_limit_bytes = 256'000'000;

/// Absolute, or empty if it is off. Throws std::invalid_argument if no variable gives it a place.
std::string user_database_path();

/// Absolute, or empty if there is none.
std::string system_database_path();

/// For a package that carries a database. It must be called before any other thread uses us.
void set_packaged_database(const std::string& path);

/// Absolute, or empty if there is none, or if the system database is off.
std::string packaged_database_path();

/// Where GPUs' calibrations are: by default beside the user's database. Absolute, or empty if they
/// are off or have no place.
std::string calibration_folder();

/// The most bytes that the user's database may take. Throws as parse_size does.
std::int64_t user_database_limit();

/// Reads a size such as 4096, 500K, 64M or 2GB, in powers of 1,000. Anything else throws a
/// std::invalid_argument that speaks of the setting by `name`.
std::int64_t parse_size(const std::string& text, const char* name);

}  // namespace dynreduce::cache
