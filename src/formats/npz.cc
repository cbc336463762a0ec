#include "formats/npz.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <memory>

#include "base/check.h"
#include "base/mapped_file.h"
#include "base/name_list.h"

namespace ridgeline {
namespace {

constexpr std::string_view kExtension = ".npy";

class Archive {
 public:
  explicit Archive(const std::filesystem::path& path) {
    const MappedFile readable(path);  // Says why it is not.
    file_.reset(unzOpen64(path.c_str()));
    RIDGELINE_REQUIRE(file_ != nullptr, "{} is not a .npz archive, or is cut short", path.string());
  }

  // Stops with that array current, if it is there. Returns the names up to it.
  std::vector<std::string> NamesUpTo(const std::string* wanted) {
    std::vector<std::string> names;
    std::vector<char> text(1 << 16);
    for (int status = unzGoToFirstFile(file_.get());
         status == UNZ_OK && unzGetCurrentFileInfo64(file_.get(), nullptr, text.data(), text.size(),
                                                     nullptr, 0, nullptr, 0) == UNZ_OK;
         status = unzGoToNextFile(file_.get())) {
      std::string_view name = text.data();
      if (name.ends_with(kExtension)) name.remove_suffix(kExtension.size());
      names.emplace_back(name);
      if (wanted != nullptr && name == *wanted) break;
    }
    return names;
  }

  // Grows with the data, whatever size the archive declares.
  std::string ReadCurrent() {
    constexpr int kPiece = 1 << 20;
    std::string bytes;
    int count = unzOpenCurrentFile(file_.get()) == UNZ_OK ? kPiece : -1;
    while (count > 0) {
      bytes.resize(bytes.size() + kPiece);
      count = unzReadCurrentFile(file_.get(), &bytes.end()[-kPiece], kPiece);
      bytes.resize(bytes.size() - kPiece + std::max(count, 0));
    }
    RIDGELINE_REQUIRE(count == 0 && unzCloseCurrentFile(file_.get()) == UNZ_OK,
                      "the archive is damaged");
    return bytes;
  }

 private:
  std::unique_ptr<void, decltype(&unzClose)> file_{nullptr, unzClose};
};

}  // namespace

std::vector<std::string> ListNpz(const std::filesystem::path& path) {
  return Archive(path).NamesUpTo(nullptr);
}

Tensor ReadNpz(const std::filesystem::path& path, const std::string& name) {
  Archive archive(path);
  const std::vector<std::string> names = archive.NamesUpTo(&name);
  RIDGELINE_REQUIRE(!names.empty() && names.back() == name, "{} has no array '{}'; it has {}",
                    path.string(), name, NameList(names));
  try {
    return DecodeNpy(archive.ReadCurrent());
  } catch (const Error&) {
    RethrowWithContext(fmt::format("'{}' in {}", name, path.string()));
  }
}

}  // namespace ridgeline
