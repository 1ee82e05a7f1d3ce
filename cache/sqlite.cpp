#include "cache/sqlite.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <system_error>

#include "cache/files.hpp"
#include "cache/trouble.hpp"

namespace dynreduce::cache {
namespace {

std::string uri_of(const std::string& path, Access access) {
  std::string uri = "file://";
  for (const char letter : absolute_path(path)) {
    const bool special = letter == '%' || letter == '?' || letter == '#';
    uri += special ? fmt::format("%{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return access == Access::peek ? uri + "?immutable=1" : uri;
}

int wait_for_lock(void* patience, int attempts) {
  return static_cast<Patience*>(patience)->wait(attempts) ? 1 : 0;
}

sqlite3_file& main_file_of(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr) throw Trouble(Trouble::Kind::failed, "it is not open");
  return *file;
}

}  // namespace

Connection::Connection(const std::string& path, Access access, Patience& patience)
    : handle_(nullptr, sqlite3_close) {
  const int flags = (access == Access::write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) |
                    SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(uri_of(path, access).c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  check(code);
  check(sqlite3_busy_handler(opened, wait_for_lock, &patience));
}

void Connection::check(int code) const {
  const char* const detail = sqlite3_errmsg(handle_.get());
  switch (code) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
      return;
    case SQLITE_BUSY:
      throw Trouble(Trouble::Kind::locked, "another process keeps it locked");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    // Our statements are fixed, so these two mean that the tables are not as we made them.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
      throw Trouble(Trouble::Kind::damaged, fmt::format("it is damaged ({})", detail));
    case SQLITE_FULL:
      throw Trouble(Trouble::Kind::failed, "the disk is full");
    case SQLITE_READONLY:
      throw Trouble(Trouble::Kind::failed, "it or its folder is read-only");
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      throw Trouble(
          Trouble::Kind::failed,
          fmt::format("{} ({})", detail,
                      std::system_category().message(sqlite3_system_errno(handle_.get()))));
    default:
      throw Trouble(Trouble::Kind::failed, detail);
  }
}

void Connection::execute(const char* sql) {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Connection::integer(const char* sql) {
  Statement statement(*this, sql);
  return statement.step() ? statement.integer(0) : 0;
}

void Connection::sync() {
  sqlite3_file& file = main_file_of(handle_.get());
  if (file.pMethods->xSync(&file, SQLITE_SYNC_NORMAL) != SQLITE_OK) {
    throw Trouble(Trouble::Kind::failed, "it cannot be written to the disk");
  }
}

std::string Connection::first_bytes(int count) {
  sqlite3_file& file = main_file_of(handle_.get());
  std::string bytes(count, '\0');
  const int code = file.pMethods->xRead(&file, bytes.data(), count, 0);
  if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ) {
    throw Trouble(Trouble::Kind::failed, "it cannot be read");
  }
  return bytes;
}

Statement::Statement(Connection& connection, std::string_view sql)
    : connection_(connection), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  connection.check(sqlite3_prepare_v2(connection.handle_.get(), sql.data(),
                                      static_cast<int>(sql.size()), &prepared, nullptr));
  handle_.reset(prepared);
}

bool Statement::step() {
  const int code = sqlite3_step(handle_.get());
  connection_.check(code);
  return code == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::string Statement::text(int column) const {
  const unsigned char* const start = sqlite3_column_text(handle_.get(), column);
  return {start, start + sqlite3_column_bytes(handle_.get(), column)};
}

std::vector<std::byte> Statement::bytes(int column) const {
  const auto* const start =
      static_cast<const std::byte*>(sqlite3_column_blob(handle_.get(), column));
  return {start, start + sqlite3_column_bytes(handle_.get(), column)};
}

void Statement::bind(int parameter, std::int64_t value) {
  connection_.check(sqlite3_bind_int64(handle_.get(), parameter, value));
}

void Statement::bind(int parameter, const std::string& text) {
  connection_.check(sqlite3_bind_text64(handle_.get(), parameter, text.c_str(), text.size(),
                                        SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int parameter, std::span<const std::byte> bytes) {
  // A null pointer would bind NULL, not an empty blob.
  const void* const start = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  connection_.check(
      sqlite3_bind_blob64(handle_.get(), parameter, start, bytes.size(), SQLITE_TRANSIENT));
}

Transaction::Transaction(Connection& connection, const char* begin) : connection_(connection) {
  connection.execute(begin);
}

Transaction::~Transaction() {
  sqlite3* const handle = connection_.handle_.get();
  if (sqlite3_get_autocommit(handle) == 0)
    sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::commit() { connection_.execute("COMMIT"); }

}  // namespace dynreduce::cache
