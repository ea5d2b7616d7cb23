#include "tokeniser.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>

namespace {

/// The files write each of the 68 bytes that do not print as a character from U+0100 on.
std::string bytes_of(const std::string& written) {
  std::string bytes;
  for (std::size_t at = 0; at < written.size(); ++at) {
    int code = static_cast<unsigned char>(written[at]);
    if (code >= 0x80) code = (code & 0x1f) << 6 | (written[++at] & 0x3f);
    if (const int number = code - 0x100; number >= 0) code = number <= ' ' ? number : number < 67 ? number + 94 : 0xad;
    bytes += static_cast<char>(code);
  }
  return bytes;
}

std::vector<std::string> words_of(const std::string& text) {
  constexpr std::string_view kWord = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  const auto as_units = [](const char* letters) { return reinterpret_cast<PCRE2_SPTR>(letters); };
  int error = 0;
  PCRE2_SIZE where = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> pattern(
      pcre2_compile(as_units(kWord.data()), kWord.size(), PCRE2_UTF | PCRE2_UCP, &error, &where, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  std::vector<std::string> words;
  for (std::size_t at = 0; at < text.size(); at += words.back().size()) {
    // The first match checks all of the text.
    if (pcre2_match(pattern.get(), as_units(text.data()), text.size(), at, at > 0 ? PCRE2_NO_UTF_CHECK : 0, match.get(),
                    nullptr) < 0) {
      throw std::runtime_error("the text is not valid UTF-8");
    }
    words.push_back(text.substr(at, pcre2_get_ovector_pointer(match.get())[1] - at));
  }
  return words;
}

}  // namespace

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream content;
  if (!(content << file.rdbuf())) throw std::runtime_error("cannot read '" + path + "', or it is empty");
  const std::string text = std::move(content).str();
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

Tokeniser::Tokeniser(const std::string& folder) {
  const auto vocabulary = nlohmann::json::parse(read_file(folder + "/vocab.json"));
  for (const auto& [piece, token] : vocabulary.items()) {
    pieces_[token] = bytes_of(piece);
    tokens_[pieces_[token]] = token;
  }
  std::istringstream merges(read_file(folder + "/merges.txt"));
  std::string left;
  std::getline(merges, left);  // its version
  for (std::string right; merges >> left >> right;)
    ranks_.emplace(std::pair{bytes_of(left), bytes_of(right)}, ranks_.size());
}

std::vector<std::string> Tokeniser::merged(const std::string& word) const {
  std::vector<std::string> parts;
  for (const char byte : word) parts.emplace_back(1, byte);
  while (true) {
    std::pair best{ranks_.size(), parts.end()};
    for (auto part = parts.begin(); part + 1 != parts.end(); ++part) {
      if (const auto found = ranks_.find({part[0], part[1]}); found != ranks_.end())
        best = std::min(best, {found->second, part});
    }
    if (best.second == parts.end()) return parts;
    best.second[0] += best.second[1];
    parts.erase(best.second + 1);
  }
}

std::vector<std::int64_t> Tokeniser::encode(const std::string& text) const {
  std::vector<std::int64_t> tokens;
  for (const std::string& word : words_of(text)) {
    for (const std::string& piece : merged(word)) tokens.push_back(tokens_.at(piece));
  }
  return tokens;
}
