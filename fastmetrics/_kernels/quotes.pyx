"""Follows the quotes of delimited text, to find where its records end and whether they all do.

PyArrow's parser lets a stray quote run on through later lines without a word. This pass keeps
its rules (a quote opens a field only at its start, and is doubled inside one), and reports what
it would gloss over.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcpy, memset

cdef enum:
    QUOTE = 34
    BACKSLASH = 92
    LINE_FEED = 10
    RETURN = 13
    SPACE = 32
    RUN = 2048  # bytes that are marked at a time

cdef struct Cursor:
    const unsigned char* text
    Py_ssize_t size, at
    unsigned char delimiter
    unsigned char[256] special
    unsigned char* out  # the text with its backslash escapes rewritten, or NULL if it has none
    Py_ssize_t copied, removed  # how much of the text is in `out`, and how much shorter it is

cdef struct Quoted:
    bint closed
    Py_ssize_t breaks
    Py_ssize_t first, last  # the delimiters in its first line and in its last


cdef inline void skip_plain(Cursor* cursor) noexcept nogil:
    cdef Py_ssize_t at = cursor.at
    while at < cursor.size and not cursor.special[cursor.text[at]]:
        at += 1
    cursor.at = at


cdef inline int peek(const Cursor* cursor) noexcept nogil:
    return cursor.text[cursor.at] if cursor.at < cursor.size else -1


cdef inline void copy_up_to(Cursor* cursor, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t start = cursor.copied
    memcpy(cursor.out + start - cursor.removed, cursor.text + start, stop - start)
    cursor.copied = stop


cdef inline void unescape(Cursor* cursor) noexcept nogil:
    """Past a backslash: make it a second quote before a quote, and drop it before a backslash."""
    cdef int escaped = peek(cursor)
    if escaped == QUOTE or escaped == BACKSLASH:
        copy_up_to(cursor, cursor.at)
        cursor.out[cursor.at - 1 - cursor.removed] = QUOTE
        cursor.removed += escaped == BACKSLASH
        cursor.at += 1


cdef inline Quoted pass_quoted(Cursor* cursor) noexcept nogil:
    """Go from an opening quote to just past its closing one."""
    cdef Quoted field = Quoted(False, 0, 0, 0)
    cdef int byte
    cursor.at += 1
    while not field.closed:
        skip_plain(cursor)
        byte = peek(cursor)
        if byte < 0:
            break
        cursor.at += 1
        if byte == QUOTE:
            field.closed = peek(cursor) != QUOTE
            cursor.at += not field.closed
        elif byte == cursor.delimiter:
            field.first += not field.breaks
            field.last += 1
        elif byte != BACKSLASH:
            field.breaks, field.last = field.breaks + 1, 0
        elif cursor.out != NULL:
            unescape(cursor)
    return field


cdef inline Py_ssize_t pass_unquoted(Cursor* cursor) noexcept nogil:
    """Go to the end of a field, and return how many quotes were on the way."""
    cdef Py_ssize_t n_quotes = 0
    skip_plain(cursor)
    while peek(cursor) == QUOTE or peek(cursor) == BACKSLASH:
        n_quotes += peek(cursor) == QUOTE
        cursor.at += 1
        skip_plain(cursor)
    return n_quotes


cdef inline bint text_follows(Cursor* cursor) noexcept nogil:
    """Past a closing quote: go to the end of the field, and say whether more than spaces came."""
    while peek(cursor) == SPACE and cursor.delimiter != SPACE:
        cursor.at += 1
    cdef Py_ssize_t start = cursor.at
    pass_unquoted(cursor)
    return cursor.at > start


cdef inline unsigned char flag(unsigned char byte, unsigned char wanted) noexcept nogil:
    return 255 if byte == wanted else 0


cdef inline unsigned char mark(
    unsigned char before, unsigned char byte, unsigned char delimiter
) noexcept nogil:
    """Bit 0 is for a quote, and bit 1 for what must not leave one open."""
    cdef unsigned char may_open = (
        flag(before, delimiter) | flag(before, QUOTE) | flag(before, LINE_FEED)
        | flag(before, RETURN)
    )
    cdef unsigned char quote = flag(byte, QUOTE)
    return quote & 1 | (flag(byte, LINE_FEED) | flag(byte, RETURN) | quote & ~may_open) & 2


def holds(const unsigned char[::1] text, int byte):
    cdef bint found
    with nogil:
        found = text.shape[0] and memchr(&text[0], byte, text.shape[0]) != NULL
    return found


def close_in_their_lines(const unsigned char[::1] text, unsigned char delimiter):
    cdef const unsigned char* at = &text[0] if len(text) else <unsigned char*>NULL
    cdef unsigned char[RUN + 8] marks
    cdef uint64_t word, inside, is_open = 0, bad = 0, ones = 0x0101010101010101ULL
    cdef Py_ssize_t i, n, start = 1, size = len(text)
    with nogil:
        is_open = size > 0 and at[0] == QUOTE
        while start < size and not bad:
            n = min(<Py_ssize_t>RUN, size - start)
            for i in range(n):
                marks[i] = mark(at[start + i - 1], at[start + i], delimiter)
            memset(marks + n, 0, 8)
            for i in range(0, n, 8):
                memcpy(&word, marks + i, 8)
                inside = (word & ones) * ones  # each byte counts the quotes up to it
                bad |= (inside ^ -is_open) & word >> 1 & ones
                is_open ^= inside >> 56 & 1
            start += n
    return not (bad or is_open)


def scan(text, unsigned char delimiter, Py_ssize_t n_fields, bint backslashes, bint final):
    cdef const unsigned char[::1] view = text
    cdef Cursor cursor
    cdef Quoted field
    cdef Py_ssize_t start, column = 0, n_records = 0, end = 0, removed = 0
    cdef Py_ssize_t untidy = 0, untidy_here = 0
    cdef bint stray = False, follows
    cdef int byte
    cdef bytearray rewritten = bytearray(len(text) if backslashes else 0)
    cdef list swallowing = []
    memset(&cursor, 0, sizeof(Cursor))
    cursor.text = &view[0] if len(view) else <unsigned char*>NULL
    cursor.size, cursor.delimiter = len(view), delimiter
    if backslashes:
        cursor.out = <unsigned char*><char*>rewritten
    for byte in (QUOTE, BACKSLASH, LINE_FEED, RETURN, delimiter):
        cursor.special[byte] = True
    with nogil:
        while end < cursor.size:
            if peek(&cursor) == QUOTE:
                start = cursor.at + 1
                field = pass_quoted(&cursor)
                if field.breaks and field.last >= column >= n_fields - 1 - field.first:
                    with gil:
                        swallowing.append((n_records, column, start, cursor.at - 1))
                follows = text_follows(&cursor)
                untidy_here += follows
                stray = (follows and field.breaks > 0) if field.closed else final
                if stray:
                    break
            else:
                untidy_here += pass_unquoted(&cursor)
            byte = peek(&cursor)
            cursor.at += byte >= 0
            if byte == delimiter:
                column += 1
                continue
            if byte != LINE_FEED and cursor.at == cursor.size and not final:
                break  # the record, or its CR LF, goes on in the next block
            cursor.at += byte == RETURN and peek(&cursor) == LINE_FEED
            untidy += untidy_here + (column != n_fields - 1)
            end, removed, n_records = cursor.at, cursor.removed, n_records + 1
            column = untidy_here = 0
        if backslashes:
            copy_up_to(&cursor, cursor.size)
    records = memoryview(rewritten if backslashes else text)[:end - removed]
    return records, end, n_records, stray, untidy, [s for s in swallowing if s[0] < n_records]
