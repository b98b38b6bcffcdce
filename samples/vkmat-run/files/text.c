/* From a file's bytes to lines of text. Text is UTF-8; anything beyond ASCII can only be a heading,
 * or one of the few characters that spreadsheets put in numbers. */
#include "formats.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct {
    const char *spelling;
    char plain;
} spellings[] = {
    {"\r\n", '\n'},        {"\r", '\n'}, {BYTE_ORDER_MARK, ' '}, /* where files were joined */
    {"\xc2\xa0", ' '},                                           /* no-break space */
    {"\xe2\x80\xaf", ' '},                                       /* narrow no-break space */
    {"\xe2\x88\x92", '-'},                                       /* minus sign */
};

/* One character as the readers want it; moves `*in` past it. */
static char plain_character(const char **in)
{
    bool ordinary = **in != '\r' && (unsigned char)**in < 128;
    for (size_t i = 0; !ordinary && i < COUNT(spellings); i++) {
        size_t length = strlen(spellings[i].spelling);
        if (strncmp(*in, spellings[i].spelling, length) == 0) {
            *in += length;
            return spellings[i].plain;
        }
    }
    return *(*in)++;
}

outcome text_read(const byte_source *source, char **text)
{
    char *bytes = NULL;
    TRY(source_text(source, 0, source->size, &bytes));
    size_t length = strlen(bytes);
    if (length != source->size) {
        free(bytes);
        return bad_input(
            "byte %zu is zero, so this is not UTF-8 text, .npy or safetensors; if it is "
            "UTF-16, such as Excel's \"Unicode Text\", save it as UTF-8",
            length);
    }
    char *out = bytes;
    size_t mark =
        strncmp(bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    for (const char *in = bytes + mark; *in;)
        *out++ = plain_character(&in);
    *out = '\0';
    *text = bytes;
    return SUCCESS;
}

char *text_next_line(char **rest)
{
    char *line = *rest;
    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\n");
    *rest = end + (*end != '\0');
    *end = '\0';
    return line;
}

bool starts_with_folded(const char *text, const char *lowercase)
{
    for (; *lowercase; text++, lowercase++)
        if (tolower((unsigned char)*text) != *lowercase)
            return false;
    return true;
}

bool equals_folded(const char *text, const char *lowercase)
{
    return starts_with_folded(text, lowercase) && !text[strlen(lowercase)];
}
