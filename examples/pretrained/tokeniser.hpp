#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

/// GPT-2's byte-pair encoding, from vocab.json and merges.txt in a folder.
class Tokeniser {
 public:
  explicit Tokeniser(const std::string& folder);

  std::vector<std::int64_t> encode(const std::string& text) const;
  /// Its bytes, which may be part of a character.
  const std::string& decode(std::int64_t token) const { return pieces_.at(token); }

 private:
  std::vector<std::string> merged(const std::string& word) const;

  std::map<std::string, std::int64_t> tokens_;
  std::map<std::int64_t, std::string> pieces_;
  std::map<std::pair<std::string, std::string>, std::size_t> ranks_;
};

/// Throws, with the path, if it cannot be read.
std::string read_file(const std::string& path);
