// SQLite's handles as objects, and its error codes as Trouble.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/patience.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace dynreduce::cache {

enum class Access {
  /// Takes no lock, so it waits for nobody and holds up nobody, but may see half of a write.
  peek,
  read,
  /// Falls back to reading if the file is write-protected. Undoes a write that was cut short.
  write,
};

/// One thread's connection to a file that exists. It must not be carried across a fork.
class Connection {
 public:
  Connection(const std::string& path, Access access, Patience& patience);

  void execute(const char* sql);

  /// The first column of the first row.
  [[nodiscard]] std::int64_t integer(const char* sql);

  /// The file's first bytes as they lie on disk, padded with zeros. A descriptor of our own would
  /// not do: closing it would drop the locks of every connection in this process.
  [[nodiscard]] std::string first_bytes(int count);

  /// Waits until what was written is on the disk, and holds no lock meanwhile.
  void sync();

 private:
  friend class Statement;
  friend class Transaction;

  void check(int code) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  /// The values are copied into the statement's parameters, in order.
  template <class... Values>
  Statement(Connection& connection, std::string_view sql, const Values&... values)
      : Statement(connection, sql) {
    int parameter = 0;
    (bind(++parameter, values), ...);
  }
  Statement(Connection& connection, std::string_view sql);

  /// Runs up to the next row, and says whether there is one.
  bool step();

  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string text(int column) const;
  [[nodiscard]] std::vector<std::byte> bytes(int column) const;

 private:
  void bind(int parameter, std::int64_t value);
  void bind(int parameter, const std::string& text);
  void bind(int parameter, std::span<const std::byte> bytes);

  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// All of its writes are undone unless it is committed.
class Transaction {
 public:
  explicit Transaction(Connection& connection, const char* begin = "BEGIN IMMEDIATE");
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Connection& connection_;
};

}  // namespace dynreduce::cache
