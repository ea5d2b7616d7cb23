#include "export/text.hpp"

#include <algorithm>

namespace weft::detail::c99 {

namespace {

bool is_letter(char x) { return (x >= 'a' && x <= 'z') || (x >= 'A' && x <= 'Z'); }
bool is_letter_or_digit(char x) { return is_letter(x) || (x >= '0' && x <= '9'); }

bool is_among(std::string_view word, std::string_view words) {
  return words.find(fmt::format(" {} ", word)) != words.npos;
}

constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield "
    "compl"
    " complex concept const const_cast consteval constexpr constinit continue decltype default delete do double"
    " dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary inline int "
    "linux"
    " long main math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast std stderr stdin stdout struct switch template this thread_local throw true try typedef typeid"
    " typename typeof union unix unsigned using virtual void volatile while xor xor_eq I INFINITY NAN NULL ";

/// Each also has forms that end in f and in l.
constexpr std::string_view kLibraryFunctions =
    " abs acos acosh asin asinh atan atan2 atanh bcmp bcopy bzero cbrt ceil copysign cos cosh drem erf erfc exit exp"
    " exp10 exp2 expm1 fabs fdim ffs finite floor fma fmax fmin fmod fpclassify free frexp gamma hypot ilogb index"
    " isfinite isinf isnan isnormal j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround malloc"
    " memchr memcmp memcpy memmove memset modf nan nearbyint nextafter nexttoward pow print remainder remquo rindex "
    "rint"
    " round scalb scalbln scalbn signbit significand sin sincos sinh sqrt strcat strchr strcmp strcpy strlen strstr tan"
    " tanh tgamma trunc y0 y1 yn ";

/// Others that compilers know, or that a program would lose if a function took their place.
constexpr std::string_view kOtherFunctions =
    " abort accept access alarm alloca atexit atof atoi atol bind bsearch cabs calloc carg cexp cimag clock clog close "
    "conj"
    " connect cpow creal csqrt div dup execl execv fclose fflush fgets fopen fork fprintf fputc fputs fread fscanf "
    "fwrite"
    " getc getchar getenv gets isalnum isalpha isascii isblank iscntrl isdigit isgraph isgreater isgreaterequal isless"
    " islessequal islessgreater islower isprint ispunct isspace isunordered isupper isxdigit kill labs link listen "
    "llabs"
    " open pause perror pipe poll putc putchar puts qsort raise rand random read realloc recv remove rename scanf "
    "select"
    " send signal sleep snprintf socket sprintf srand sscanf stat strdup strncmp strncpy strtod strtol sync system time"
    " times tolower toupper wait write ";

}  // namespace

std::string laid_out(std::string_view code) {
  std::string result, line;
  int depth = 0, parentheses = 0, initialisers = 0;
  const auto end_line = [&] {
    if (!line.empty()) result.append(2 * static_cast<std::size_t>(depth), ' ').append(line) += '\n';
    line.clear();
  };
  for (const char letter : code) {
    parentheses += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (letter == '{' && (initialisers > 0 || line.ends_with("= "))) ++initialisers;
    const bool closes = letter == '}' && initialisers == 0, opens = letter == '{' && initialisers == 0;
    if (letter == '}' && !closes) --initialisers;
    if (letter == '\n' || closes) end_line();
    depth -= closes ? 1 : 0;
    if (letter != '\n' && (letter != ' ' || !line.empty() || parentheses > 0)) line += letter;
    if (opens || closes || (letter == ';' && parentheses == 0)) end_line();
    depth += opens ? 1 : 0;
  }
  end_line();
  return result;
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (std::size_t index = 0; index < items.size(); ++index)
    text.append(index == 0 ? "" : index % 4 == 0 ? ",\n    " : ", ") += items[index];
  return text;
}

std::string initialiser(std::size_t count, const std::function<std::string(std::size_t)>& number_at) {
  constexpr std::size_t kWidth = 116;
  std::string text("{\n ");
  for (std::size_t line_start = text.size(), index = 0; index < count; ++index) {
    const std::string number = number_at(index);
    if (text.size() + number.size() > line_start + kWidth) line_start = (text += "\n ").size();
    text.append(" ").append(number) += ',';
  }
  return text + "\n}";
}

std::string identifier(std::string_view name) {
  // C99 promises no more for a name inside one file.
  constexpr std::size_t kLongest = 48;
  std::string result;
  for (const char letter : name) {
    if (is_letter_or_digit(letter) || (!result.empty() && result.back() != '_'))
      result += is_letter_or_digit(letter) ? letter : '_';
  }
  result.resize(std::min(result.size(), kLongest));
  if (result.ends_with('_')) result.pop_back();
  return !result.empty() && is_letter(result[0]) ? result : 'x' + result;
}

bool is_reserved(std::string_view name) {
  const bool has_suffix = name.ends_with('f') || name.ends_with('l');
  const bool is_macro = name.find('_') != name.npos && std::ranges::none_of(name, [](char x) { return x >= 'a'; });
  return is_macro || name.ends_with("_t") || is_among(name, kKeywords) || is_among(name, kLibraryFunctions) ||
         (has_suffix && is_among(name.substr(0, name.size() - 1), kLibraryFunctions));
}

bool is_library_function(std::string_view name) { return is_among(name, kOtherFunctions); }

std::string harmless(std::string_view text) {
  std::string result(text.substr(0, 400));
  const auto is_risky = [](char x) {
    return !is_letter_or_digit(x) && std::string_view(" .,:[]()'`=+-<>").find(x) == std::string_view::npos;
  };
  std::ranges::replace_if(result, is_risky, '_');
  return result;
}

}  // namespace weft::detail::c99
