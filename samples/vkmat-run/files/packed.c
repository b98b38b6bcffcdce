#include "packed.h"

#ifdef VKMAT_HAVE_LIBARCHIVE

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define MACOS_EXTRAS "__macosx/"

enum { CHUNK = 65536 };

/* libarchive gives and takes names in the locale's encoding, and ours are UTF-8. */
outcome packing_is_available(void)
{
    static bool ready;
    if (!ready && !setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, ".UTF-8");
    ready = true;
    return SUCCESS;
}

/* ---- Reading ---- */

typedef struct unpacker {
    struct archive *archive;
    const byte_source *source;
    int64_t position;
    char chunk[CHUNK];
} unpacker;

static la_ssize_t read_chunk(struct archive *archive, void *context, const void **data)
{
    unpacker *from = context;
    uint64_t at = (uint64_t)from->position, size = from->source->size;
    uint64_t bytes = at >= size ? 0 : size - at < CHUNK ? size - at : CHUNK;
    if (bytes && source_read(from->source, at, from->chunk, bytes) != SUCCESS) {
        archive_set_error(archive, EIO, "%s", failure_message());
        return -1;
    }
    from->position += (int64_t)bytes;
    *data = from->chunk;
    return (la_ssize_t)bytes;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    unpacker *from = context;
    int64_t size = (int64_t)from->source->size;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? from->position : size;
    if (offset < -base || offset > size - base)
        return ARCHIVE_FATAL;
    return from->position = base + offset;
}

static outcome damaged(struct archive *archive)
{
    const char *why = archive_error_string(archive);
    return bad_input("cannot unpack it, so it may be truncated or damaged: %s",
                     why ? why : "no cause is given");
}

/* Free from->archive whether or not this succeeds. */
static outcome unpacker_open(unpacker *from, const byte_source *source, bool is_zip)
{
    struct archive *archive = archive_read_new();
    from->archive = archive;
    from->source = source;
    from->position = 0;
    if (!archive)
        return out_of_memory();
    TRY(packing_is_available());
    /* A libarchive without zlib only warns, and would then run a gzip program. */
    if (is_zip ? archive_read_support_format_zip_seekable(archive)
               : archive_read_support_filter_gzip(archive) ||
                     archive_read_support_format_raw(archive) ||
                     archive_read_support_format_empty(archive))
        return fail(UNSUPPORTED, "this libarchive was built without zlib");
    archive_read_set_seek_callback(archive, seek);
    return archive_read_open(archive, from, NULL, read_chunk, NULL) ? damaged(archive) : SUCCESS;
}

/* The sizes that an archive states are not trusted: the bytes are counted as they come. */
static outcome unpack_member(struct archive *archive, byte_source *unpacked)
{
    for (uint64_t capacity = 0;;) {
        if (unpacked->size > array_limit())
            return bad_input("unpacked, it is past the limit of %" PRIu64
                             " bytes, which --max-bytes sets",
                             array_limit());
        if (unpacked->size == capacity) {
            capacity =
                2 * capacity + CHUNK < array_limit() ? 2 * capacity + CHUNK : array_limit() + 1;
            void *grown = realloc((void *)unpacked->memory, (size_t)capacity);
            if (!grown)
                return out_of_memory();
            unpacked->memory = grown;
        }
        uint64_t room = capacity - unpacked->size;
        la_ssize_t bytes = archive_read_data(archive, (char *)unpacked->memory + unpacked->size,
                                             (size_t)(room < CHUNK ? room : CHUNK));
        if (bytes <= 0)
            return bytes ? damaged(archive) : SUCCESS;
        unpacked->size += (uint64_t)bytes;
        show_progress(NULL, "unpacking", -1);
    }
}

static uint32_t crc_of(const byte_source *source)
{
    uint32_t table[256];
    for (uint32_t i = 0; i < COUNT(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = UINT32_MAX;
    for (uint64_t i = 0; i < source->size; i++)
        crc = crc >> 8 ^ table[(crc ^ ((const uint8_t *)source->memory)[i]) & 255];
    return ~crc;
}

/* libarchive checks the checksums of zip, but skips that of gzip. */
static outcome check_gzip_trailer(const byte_source *source, const byte_source *unpacked)
{
    unsigned char trailer[8];
    TRY(source_read(source, source->size - sizeof trailer, trailer, sizeof trailer));
    if (little_endian(trailer + 4, 4) != (uint32_t)unpacked->size)
        return bad_input("it does not end with its unpacked length, so it is truncated or damaged, "
                         "or several gzip files joined; try gunzip");
    if (little_endian(trailer, 4) != crc_of(unpacked))
        return bad_input("it is damaged: what it unpacks to does not match its checksum");
    return SUCCESS;
}

static outcome unpack_stream(unpacker *from, const byte_source *source, byte_source *unpacked)
{
    struct archive_entry *entry = NULL;
    TRY(unpacker_open(from, source, false));
    int status = archive_read_next_header(from->archive, &entry);
    if (status < ARCHIVE_WARN)
        return damaged(from->archive);
    if (archive_filter_code(from->archive, 0) != ARCHIVE_FILTER_GZIP)
        return bad_input("its gzip header is truncated or damaged");
    if (status != ARCHIVE_EOF)
        TRY(unpack_member(from->archive, unpacked));
    return check_gzip_trailer(source, unpacked);
}

outcome gzip_unpack(const byte_source *source, byte_source *unpacked)
{
    unpacker from;
    outcome result = unpack_stream(&from, source, unpacked);
    archive_read_free(from.archive);
    return result;
}

/* Sets `name` to NULL at the end. It passes over folders, and what macOS adds to an archive. */
static outcome next_member(struct archive *archive, const char **name)
{
    for (struct archive_entry *entry = NULL;;) {
        int status = archive_read_next_header(archive, &entry);
        *name = NULL;
        if (status == ARCHIVE_EOF || status < ARCHIVE_WARN)
            return status == ARCHIVE_EOF ? SUCCESS : damaged(archive);
        *name = archive_entry_pathname_utf8(entry) ? archive_entry_pathname_utf8(entry) : "?";
        if (archive_entry_filetype(entry) == AE_IFREG && !starts_with_folded(*name, MACOS_EXTRAS))
            return SUCCESS;
    }
}

typedef struct member_list {
    char **names; /* as np.load gives them, without .npy */
    size_t count;
    bool has_npy;
} member_list;

static outcome add_member(member_list *list, const char *name)
{
    list->has_npy |= has_extension(name, ".npy");
    size_t length = strlen(name) - (has_extension(name, ".npy") ? strlen(".npy") : 0);
    char **grown = (char **)realloc((void *)list->names, (list->count + 1) * sizeof *grown);
    if (!grown)
        return out_of_memory();
    list->names = grown;
    TRY(source_text(&(byte_source){.memory = name, .size = length}, 0, length,
                    &grown[list->count]));
    list->count++;
    return SUCCESS;
}

static outcome list_members(const byte_source *source, member_list *list)
{
    unpacker from;
    const char *name = "";
    outcome result = unpacker_open(&from, source, true);
    while (result == SUCCESS && (result = next_member(from.archive, &name)) == SUCCESS && name)
        result = add_member(list, name);
    archive_read_free(from.archive);
    return result;
}

static void release_members(member_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free((void *)list->names);
}

/* How many members have the name, and the place of the last. */
static size_t find_member(const member_list *list, const char *name, size_t *place)
{
    size_t found = 0;
    for (size_t i = 0; i < list->count; i++) {
        size_t length = strlen(list->names[i]);
        if (strncmp(name, list->names[i], length) != 0 ||
            (name[length] && strcmp(name + length, ".npy") != 0))
            continue;
        *place = i;
        found++;
    }
    return found;
}

static outcome choose_member(const member_list *list, const char *name, size_t *place)
{
    if (list->count == 0)
        return bad_input("the archive is empty");
    if (!name &&
        (find_member(list, "[Content_Types].xml", place) || find_member(list, "mimetype", place)))
        return bad_input(
            "this is a zip archive of a workbook or a document; save the sheet as CSV");
    if (!name && find_member(list, "format", place) && find_member(list, "shape", place))
        return bad_input("this is a sparse matrix from SciPy; save it with scipy.io.mmwrite");
    *place = 0;
    size_t found = name ? find_member(list, name, place) : list->count == 1;
    if (found > 1)
        return bad_input("it has %zu members called '%s'", found, name);
    return found ? SUCCESS
                 : list_tensors((const char *const *)list->names, list->count, name,
                                list->has_npy ? ".npz" : ".zip");
}

static outcome unpack_at(unpacker *from, const byte_source *source, size_t place,
                         byte_source *unpacked)
{
    const char *name = NULL;
    TRY(unpacker_open(from, source, true));
    for (size_t i = 0; i <= place; i++)
        TRY(next_member(from->archive, &name));
    return unpack_member(from->archive, unpacked);
}

outcome zip_unpack(const byte_source *source, const char *name, byte_source *unpacked)
{
    member_list list = {0};
    size_t place = 0;
    outcome result = list_members(source, &list);
    if (result == SUCCESS)
        result = choose_member(&list, name, &place);
    release_members(&list);
    TRY(result);
    unpacker from;
    result = unpack_at(&from, source, place, unpacked);
    archive_read_free(from.archive);
    return result;
}

outcome zip_count_members(const byte_source *source, size_t *count)
{
    member_list list = {0};
    outcome result = list_members(source, &list);
    *count = list.count;
    release_members(&list);
    return result;
}

/* ---- Writing ---- */

static la_ssize_t write_chunk(struct archive *archive, void *file, const void *data, size_t bytes)
{
    (void)archive;
    sink_write(file, data, bytes);
    return ((const byte_sink *)file)->failed ? -1 : (la_ssize_t)bytes;
}

static bool put_packed(void *archive, const void *data, size_t bytes)
{
    return archive_write_data(archive, data, bytes) == (la_ssize_t)bytes;
}

/* A zip member is stored as it is, as np.savez does. Neither form has a date, so that the same
 * array gives the same bytes. */
static bool start_packing(struct archive *archive, struct archive_entry *entry, byte_sink *file,
                          const char *member)
{
    archive_entry_set_pathname_utf8(entry, member ? member : "data");
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_perm(entry, 0644);
    if (member ? archive_write_set_format_zip(archive) ||
                     archive_write_set_options(archive, "compression=store,hdrcharset=UTF-8")
               : archive_write_set_format_raw(archive) || archive_write_add_filter_gzip(archive) ||
                     archive_write_set_options(archive, "gzip:!timestamp"))
        return false;
    return !archive_write_set_bytes_in_last_block(archive, 1) &&
           !archive_write_open(archive, file, NULL, write_chunk, NULL) &&
           !archive_write_header(archive, entry);
}

outcome packed_write(byte_sink *file, const char *member, array_writer *write, const write_job *job)
{
    /* Neither would be found again: libarchive reads a backslash as a slash. */
    if (member && (strchr(member, '\\') || starts_with_folded(member, MACOS_EXTRAS)))
        return bad_input("'%s' cannot name a tensor", job->tensor);
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    byte_sink packer = {.put = put_packed, .target = archive};
    outcome result = archive && entry ? packing_is_available() : out_of_memory();
    if (result == SUCCESS) {
        packer.failed = !start_packing(archive, entry, file, member);
        result = write(&packer, job);
    }
    if (result == SUCCESS && (packer.failed || archive_write_close(archive)) && !file->failed) {
        const char *why = archive_error_string(archive);
        result = fail(SYSTEM_FAILED, "cannot pack it: %s", why ? why : "no cause is given");
    }
    archive_entry_free(entry);
    archive_write_free(archive);
    return result;
}

#else

outcome packing_is_available(void)
{
    return fail(UNSUPPORTED, "this vkmat-run was built without libarchive, so it has no zip or "
                             "gzip; use the unpacked file");
}

outcome gzip_unpack(const byte_source *source, byte_source *unpacked)
{
    (void)source, (void)unpacked;
    return packing_is_available();
}

outcome zip_unpack(const byte_source *source, const char *name, byte_source *unpacked)
{
    (void)source, (void)name, (void)unpacked;
    return packing_is_available();
}

outcome zip_count_members(const byte_source *source, size_t *count)
{
    (void)source;
    *count = 0;
    return packing_is_available();
}

outcome packed_write(byte_sink *file, const char *member, array_writer *write, const write_job *job)
{
    (void)file, (void)member, (void)write, (void)job;
    return packing_is_available();
}

#endif
