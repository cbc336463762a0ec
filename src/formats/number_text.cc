#include "formats/number_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/function_ref.h"
#include "base/letter_case.h"
#include "base/type_dispatch.h"

namespace ridgeline {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kDigits = "0123456789";
constexpr size_t kMaxQuoted = 40;

bool IsLineEnd(char letter) { return letter == '\n' || letter == '\r'; }

bool EndsNumber(char letter) {
  return (letter >= '\t' && letter <= '\r') || std::strchr(" ,;[]{}\"'", letter) != nullptr;
}

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

// Finds out whether a text could also be read with its commas inside the numbers. A "word" is a run
// of numbers with only a comma between each and the next.
class CommaDoubt {
 public:
  explicit CommaDoubt(bool fractions) : fractions_(fractions) {}

  void See(std::string_view word, bool quoted, int64_t line) {
    if (word.empty() || in_cell_ || (settled_ && !quoted)) return;
    if (word.find(',') == std::string_view::npos) {
      has_plain_ = true;
      return;
    }
    const std::string_view magnitude = word.substr(word.find_first_of("+-") == 0 ? 1 : 0);
    const bool decimal = fractions_ && HasDecimalComma(magnitude);
    const bool may_be_one = decimal || HasGroups(magnitude);
    settled_ |= !may_be_one;
    in_cell_ = may_be_one && quoted;
    has_fraction_ |= decimal || word.find('.') != std::string_view::npos;
    if (!first_.empty() && !in_cell_) return;
    first_ = word;
    line_ = line;
  }

  std::string Message() const {
    // Rows such as "255,128,100" are a list, unless a number without commas stands among them.
    if (!in_cell_ && (settled_ || first_.empty() || !(has_plain_ || has_fraction_))) return "";
    return fmt::format(
        "line {}: '{}' may be one number, with a decimal comma or a thousands separator; write "
        "numbers like 1234.5, or if the comma separates them, put a space after it",
        line_, first_.substr(0, kMaxQuoted));
  }

 private:
  // Such as "0,5", "1,5e-3" or "1.234,5".
  static bool HasDecimalComma(std::string_view word) {
    const size_t comma = word.find(',');
    const std::string_view whole = word.substr(0, comma);
    const std::string_view rest = word.substr(comma + 1);
    return (IsDigits(whole) || IsGrouped(whole, '.')) &&
           IsDigits(rest.substr(0, rest.find_first_of("eE"))) &&
           rest.find(',') == std::string_view::npos;
  }

  // Such as "1,234" or "1,234,567.5".
  static bool HasGroups(std::string_view word) {
    const size_t point = std::min(word.find('.'), word.size());
    return IsGrouped(word.substr(0, point), ',') && word.find(',', point) == std::string_view::npos;
  }

  static bool IsGrouped(std::string_view digits, char mark) {
    while (digits.size() > 4 && digits[digits.size() - 4] == mark &&
           IsDigits(digits.substr(digits.size() - 3))) {
      digits.remove_suffix(4);
    }
    return digits.size() <= 3 && IsDigits(digits) && digits.front() != '0';
  }

  bool fractions_;
  bool settled_ = false;  // A word was seen that can only be a list.
  bool in_cell_ = false;  // A word in quotes was seen that may be one number.
  bool has_plain_ = false;
  bool has_fraction_ = false;
  std::string_view first_;
  int64_t line_ = 0;
};

void ReadLine(std::string_view text, int64_t line, CommaDoubt& doubt,
              FunctionRef<void(std::string_view)> add) {
  std::string_view word;
  const auto finish_word = [&] {
    doubt.See(word, !word.empty() && word.end() != text.end() && *word.end() == '"', line);
  };
  int separators = 1;  // Since the last number. A row's start counts as one.
  for (const char* next = text.begin(); next != text.end();) {
    if (EndsNumber(*next)) {
      separators += *next == ',' || *next == ';' ? 1 : 0;
      ++next;
      continue;
    }
    // A spreadsheet's #N/A is no comment.
    if (*next == '#' && (next + 1 == text.end() || next[1] == ' ' || next[1] == '\t')) break;
    RIDGELINE_REQUIRE(separators < 2, "a value is missing before a comma or semicolon");
    separators = 0;
    const std::string_view number(next, std::find_if(next, text.end(), EndsNumber));
    add(number);
    const bool joined = !word.empty() && word.end() + 1 == next && *word.end() == ',';
    if (!joined) finish_word();
    word = {joined ? word.begin() : next, number.end()};
    next = number.end();
  }
  finish_word();
}

// Calls add(number) for each, and returns the doubt.
std::string ForEachNumber(std::string_view text, bool fractions,
                          FunctionRef<void(std::string_view)> add) {
  CommaDoubt doubt(fractions);
  for (int64_t line = 1; !text.empty(); ++line) {
    const std::string_view row(text.begin(), std::ranges::find_if(text, IsLineEnd));
    try {
      ReadLine(row, line, doubt, add);
    } catch (const Error&) {
      RethrowWithContext(fmt::format("line {}", line));
    }
    text.remove_prefix(row.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return doubt.Message();
}

template <class T>
std::errc ParseWhole(std::string_view text, T& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return end == text.end() ? error : std::errc::invalid_argument;
}

// Whether `wide` is a value of T, or for floats rounds to one without overflowing.
template <class T>
bool Fits(double wide) {
  if constexpr (std::is_integral_v<T>) {
    constexpr double kFirstInexact = 0x1p53;
    return wide == std::trunc(wide) && std::abs(wide) < kFirstInexact &&
           wide >= static_cast<double>(std::numeric_limits<T>::min()) &&
           wide <= static_cast<double>(std::numeric_limits<T>::max());
  } else {
    return std::is_same_v<T, double> || !std::isfinite(wide) ||
           std::isfinite(static_cast<float>(T{static_cast<float>(wide)}));
  }
}

template <class T>
T ParseNumber(std::string_view text) {
  if constexpr (NumberTypes::Contains(kDataTypeOf<T>)) {
    if (T value; ParseWhole(text, value) == std::errc()) return value;
  } else if constexpr (std::is_same_v<T, bool>) {
    if (const std::string word = LowerCase(text); word == "true" || word == "false") {
      return word == "true";
    }
  }
  // What is left: the halves, floats that underflow, and integers written like 3.0e+00.
  double wide = 0;
  const std::errc error = ParseWhole(text, wide);
  RIDGELINE_REQUIRE(error != std::errc::invalid_argument, "'{}' is not a number",
                    text.substr(0, kMaxQuoted));
  RIDGELINE_REQUIRE(error == std::errc() && Fits<T>(wide), "{} does not fit {}",
                    text.substr(0, kMaxQuoted), NameOf(kDataTypeOf<T>));
  return static_cast<T>(static_cast<std::conditional_t<std::is_class_v<T>, float, double>>(wide));
}

}  // namespace

NumberList ParseNumbers(std::string_view text, DataType type) {
  RIDGELINE_REQUIRE(text.find('\0') == std::string_view::npos,
                    "this is UTF-16 or binary, not UTF-8 text; save text as UTF-8, and name a "
                    "binary file .npy, .pb or .bin");
  if (IsComplex(type)) {
    auto [parts, doubt] = ParseNumbers(text, PartTypeOf(type));
    RIDGELINE_REQUIRE(parts.size() % 2 == 0, "it has {} numbers, but each complex one takes two",
                      parts.size());
    return {{Layout::RowMajor(type, {parts.size() / 2}), parts.raw_data(), parts.owner()},
            std::move(doubt)};
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return Dispatch(AllTypes(), type, [&]<class T>() -> NumberList {
    std::vector<T> values;
    std::string doubt = ForEachNumber(text, IsFloat(type), [&](std::string_view number) {
      values.push_back(ParseNumber<T>(number));
    });
    return {Tensor::From({std::ssize(values)}, values), std::move(doubt)};
  });
}

std::string FormatNumbers(const Tensor& tensor, int64_t count, int64_t per_line) {
  if (IsComplex(tensor.type())) return FormatNumbers(tensor.Parts(), 2 * count, per_line);
  const Tensor dense = tensor.Contiguous();
  std::string text;
  Dispatch(AllTypes(), tensor.type(), [&]<class T>() {
    using Shown = std::conditional_t<std::is_class_v<T>, float, T>;
    const T* values = dense.data<T>();
    for (int64_t i = 0; i < count; ++i) {
      // The plus makes numbers of bools and of one-byte integers.
      fmt::format_to(std::back_inserter(text), "{}{}", +static_cast<Shown>(values[i]),
                     (i + 1) % per_line == 0 ? '\n' : ' ');
    }
  });
  return text;
}

}  // namespace ridgeline
