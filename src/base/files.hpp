#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace shape {

/// The whole file. Throws InputError, with the file's name and the cause, if it cannot be read or
/// has more than `most_bytes`.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

/// Makes `path` appear whole or not at all: `write` fills a sibling file, which is synced and
/// renamed. Readers therefore need no locks, and a crash leaves the earlier version in place.
void publish(const std::filesystem::path& path,
             const std::function<void(const std::filesystem::path& sibling)>& write);

void publish_bytes(const std::filesystem::path& path, std::string_view bytes);

/// The same, but false if `path` exists. Of several rivals, exactly one succeeds.
bool publish_if_absent(const std::filesystem::path& path, std::string_view bytes);

/// Creates `destination` as a hard link to `source`, or as a copy where the file system rejects the
/// link, as AFS and older BeeGFS do across directories. Use it only for files that never change.
void link_or_copy(const std::filesystem::path& source, const std::filesystem::path& destination);

/// Whether both files exist and have the same bytes.
bool has_same_content(const std::filesystem::path& first, const std::filesystem::path& second);

/// Atomically makes `name` a link to or a copy of `file`, or removes it if there is no such file.
void publish_link(const std::filesystem::path& name, const std::filesystem::path& file);

/// Flushes an open file to storage. Returns false, with errno set, on an error. A network file
/// system may report a failed write only here or at close, and only to the writer's descriptor.
bool sync_descriptor(int descriptor);

/// Deletes the siblings that killed writers left under `folder`, if it exists. Only its one writer
/// may call this.
void remove_unpublished(const std::filesystem::path& folder);

}  // namespace shape
