// An event file is a series of TensorFlow's records, each of which holds an Event as a protobuf message. The numbers
// of the fields are those of event.proto and summary.proto.

#include "weft/train/event_log.hpp"

#include <bit>
#include <chrono>
#include <filesystem>
#include <fstream>

#include "core/fail.hpp"

namespace weft {

namespace {

std::string raw_bytes(const auto& number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

std::string proto_field(int number, std::string_view content) {
  return varint(number << 3 | 2) + varint(content.size()).append(content);
}

/// The bytes, and then their masked CRC-32C.
std::string with_checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 * 0x82F63B78U);
  }
  return bytes + raw_bytes(std::rotr(~crc, 15) + 0xA282EAD8U);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

EventLog::EventLog(const std::string& folder, std::int64_t resumed_after)
    : path_(std::filesystem::path(folder) / fmt::format("events.out.tfevents.{:.6f}.weft", seconds_since_1970())) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) detail::fail("cannot make the folder '{}' for TensorBoard: {}", folder, error.message());
  write(0, proto_field(3, "brain.Event:2"));
  // A session's start hides the later steps. One of TensorBoard's readers ignores the first start that it sees.
  for (int copy = 0; resumed_after >= 0 && copy < 2; ++copy)
    write(resumed_after + 1, proto_field(7, varint(1 << 3) + varint(1)));
}

void EventLog::add(std::string_view name, double value, std::int64_t step) {
  write(step, proto_field(
                  5, proto_field(1, proto_field(1, name) + varint(2 << 3 | 5) + raw_bytes(static_cast<float>(value)))));
}

void EventLog::write(std::int64_t step, const std::string& content) const {
  const std::string event =
      varint(1 << 3 | 1) + raw_bytes(seconds_since_1970()) + varint(2 << 3) + varint(step) + content;
  std::ofstream file(path_, std::ios::binary | std::ios::app);
  file << with_checksum(raw_bytes(std::uint64_t{event.size()})) + with_checksum(event) << std::flush;
  if (!file) detail::fail("cannot write '{}': {}", path_, std::generic_category().message(errno));
}

}  // namespace weft
