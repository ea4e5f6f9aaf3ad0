"""Numbers and sorts strings, with no Python object for any.

A dictionary copies each distinct string once, so that all that it compares lies close together.
Once it outgrows the cache, each block of rows fetches what it will need in three rounds. A run of
equal strings is looked up once.
"""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from fastmetrics._kernels.coder cimport scramble
from fastmetrics._kernels.intrinsics cimport bit_length, prefetch
from fastmetrics._kernels.sorting cimport MAX_BITS, Loaded, sort
from fastmetrics._kernels.strings cimport VIEW, Strings, Text, have_size, read_texts, strings_of

import numpy as np

cnp.import_array()

cdef enum:
    BLOCK = 128
    LONGEST_RUN = 1024  # rows that are compared at once
    IN_CACHE = 4096  # strings

cdef struct Ends:  # the first and last eight bytes of a string, which are all of a short one
    uint64_t head, tail

cdef struct Word:  # a distinct string. It ends where the next one starts
    Ends ends
    int64_t start

cdef struct Slot:
    uint32_t hash
    int32_t number  # a code plus one, or zero where free

cdef struct Table:
    Slot* slots
    Word* words
    uint8_t* text
    Py_ssize_t size
    int shift  # leaves the bits of a hash that number the slots

cdef struct Tie:  # sorted strings that agree up to some byte
    Py_ssize_t start, stop, depth


cdef inline uint64_t word_at(const uint8_t* text) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, text, 8)
    return word


cdef inline Ends ends_of(Text text) noexcept nogil:
    cdef const uint8_t* masks = b"\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0"
    cdef uint64_t word = 0
    if text.room < 8:
        memcpy(&word, text.data, text.size)
        return Ends(word, word)
    word = word_at(masks + max(8 - text.size, 0))
    return Ends(word_at(text.data) & word, word_at(text.data + max(text.size - 8, 0)) & word)


cdef inline uint32_t hash_of(const Text* text, const Ends* ends) noexcept nogil:
    cdef uint64_t hash = scramble(ends.head + text.size) + ends.tail
    cdef Py_ssize_t i
    for i in range(1, (text.size - 1) >> 3):
        hash = scramble(hash) + word_at(text.data + 8 * i)
    return scramble(hash) >> 32


cdef inline bint same_middles(const uint8_t* a, const uint8_t* b, Py_ssize_t size) noexcept nogil:
    """Compare all but the first and the last eight bytes."""
    cdef Py_ssize_t at = 8
    while at < size - 8 and word_at(a + at) == word_at(b + at):
        at += 8
    return at >= size - 8


cdef inline bint is_word(
    const Text* text, const Ends* ends, const Word* word, const uint8_t* all_text
) noexcept nogil:
    cdef uint64_t unlike = (ends.head ^ word.ends.head) | (ends.tail ^ word.ends.tail)
    unlike |= text.size ^ (word[1].start - word.start)
    return not unlike and same_middles(text.data, all_text + word.start, text.size)


cdef inline Py_ssize_t count_repeats(Text text, Py_ssize_t most) noexcept nogil:
    """Count how often the bytes that follow a string repeat it, whichever rows they belong to."""
    cdef const uint8_t* next = text.data + text.size
    cdef Py_ssize_t i, at = 0, end = min(most * text.size, text.room - text.size)
    cdef uint64_t unlike = 0
    while at + 64 <= end:
        prefetch(next + at, 2048)
        for i in range(8):
            unlike |= word_at(text.data + at + 8 * i) ^ word_at(next + at + 8 * i)
        if unlike:
            break
        at += 64
    while at < end and text.data[at] == next[at]:
        at += 1
    return at // text.size


cdef inline Py_ssize_t end_of_run(
    Strings source, Text text, Py_ssize_t row, Py_ssize_t stop
) except -1 nogil:
    """Return the next row whose string may differ from that of `row`."""
    cdef Text other
    if source.width != VIEW and text.size:
        stop = row + 1 + count_repeats(text, stop - row - 1)
        return stop if have_size(source, row, stop, text.size) else row + 1
    while (row := row + 1) < stop:
        read_texts(source, row, 1, &other)
        if other.size != text.size or other.data != text.data and memcmp(
            other.data, text.data, text.size
        ):
            break
    return row


cdef inline Py_ssize_t read_runs(
    Strings source, Py_ssize_t row, Py_ssize_t stop, Text* texts, Py_ssize_t* ends
) except -1 nogil:
    """Read one string and the end of each run, and say how many there are."""
    cdef Py_ssize_t n = 0
    while row < stop and n < BLOCK:
        read_texts(source, row, 1, texts + n)
        row = ends[n] = end_of_run(source, texts[n], row, min(stop, row + LONGEST_RUN))
        n += 1
    return n


cdef inline bint are_alike(const int32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef int32_t unlike = 0
    cdef Py_ssize_t i
    for i in range(n):
        unlike |= codes[i] ^ codes[0]
    return not unlike


cdef inline Slot* next_slot(const Table* table, Slot* slot) noexcept nogil:
    return table.slots + ((slot + 1 - table.slots) & (0xFFFFFFFFU >> table.shift))


cdef inline void fetch_words(
    const Table* table, const uint32_t* hashes, Slot** slots, Py_ssize_t n
) noexcept nogil:
    """Also move on to the first slots that are free or have these hashes."""
    cdef const Word* words[BLOCK]
    cdef Py_ssize_t i
    for i in range(n):
        prefetch(slots[i], 0)
    for i in range(n):
        while (slots[i].hash != hashes[i]) & (slots[i].number != 0):
            slots[i] = next_slot(table, slots[i])
        words[i] = table.words + max(slots[i].number - 1, 0)
        prefetch(words[i], 0)
        prefetch(words[i], 2 * sizeof(Word) - 1)
    for i in range(n):
        if words[i][1].start - words[i].start > 16:
            prefetch(table.text, words[i].start + 8)
            prefetch(table.text, words[i][1].start - 1)


cdef inline int32_t code_of(
    Table* table, const Text* text, const Ends* ends, uint32_t hash, Slot* slot
) noexcept nogil:
    while slot.number:
        if slot.hash == hash and is_word(text, ends, table.words + slot.number - 1, table.text):
            return slot.number - 1
        slot = next_slot(table, slot)
    cdef Word* word = table.words + table.size
    memcpy(table.text + word.start, text.data, text.size)
    word.ends, word[1].start = ends[0], word.start + text.size
    table.size += 1
    slot[0] = Slot(hash, table.size)
    return table.size - 1


cdef class Dictionary:
    cdef Table table
    cdef cnp.ndarray slots, words, text  # NumPy asks for huge pages
    cdef Py_ssize_t most_words, most_bytes

    def __cinit__(self):
        self.slots, self.words = np.zeros(0, np.int64), np.zeros((1, 3), np.int64)
        self.text, self.table.words = np.empty(0, np.uint8), <Word*>cnp.PyArray_DATA(self.words)

    cdef int reserve(self, Py_ssize_t n_words, Py_ssize_t n_bytes) except -1:
        """A small table is kept very sparse, because a collision costs a mispredicted branch."""
        cdef Table* table = &self.table
        cdef Py_ssize_t i, n_slots = len(self.slots), used = table.words[table.size].start
        cdef const Slot* slots = table.slots
        cdef Slot* slot
        if n_bytes > self.most_bytes:
            old, self.text = self.text, np.empty(8 * n_bytes, np.uint8)
            self.text[:used], self.most_bytes = old[:used], len(self.text)
            table.text = <uint8_t*>cnp.PyArray_DATA(self.text)
        if n_words > self.most_words:
            if n_words >= INT32_MAX // 4:
                raise MemoryError("too many distinct strings for one table")
            table.shift = 32 - bit_length(n_words) - (4 if n_words < IN_CACHE else 2)
            old, self.slots = self.slots, np.empty(1LL << (32 - table.shift), np.int64)
            self.slots.fill(0)
            table.slots = <Slot*>cnp.PyArray_DATA(self.slots)
            with nogil:
                for i in range(n_slots):
                    if slots[i].number:
                        slot = table.slots + (slots[i].hash >> table.shift)
                        while slot.number:
                            slot = next_slot(table, slot)
                        slot[0] = slots[i]
            self.most_words = len(self.slots) // (8 if n_words < IN_CACHE else 2)
            old, self.words = self.words, np.empty((self.most_words + 1, 3), np.int64)
            self.words[:table.size + 1] = old[:table.size + 1]
            table.words = <Word*>cnp.PyArray_DATA(self.words)
        return 0

    def number(self, strings, int32_t[::1] codes):
        cdef Py_ssize_t i, n, j, first, n_bytes, row = 0, stop = codes.shape[0]
        cdef Strings source = strings_of(strings, stop)
        cdef Table table
        cdef Text[BLOCK] texts
        cdef Ends[BLOCK] ends
        cdef uint32_t[BLOCK] hashes
        cdef Slot* slots[BLOCK]
        cdef Py_ssize_t[BLOCK] run_ends
        cdef int32_t[BLOCK] found
        cdef bint has_runs = True
        with nogil:
            while row < stop:
                if has_runs:
                    n = read_runs(source, row, stop, texts, run_ends)
                else:
                    n = min(stop - row, <Py_ssize_t>BLOCK)
                    read_texts(source, row, n, texts)
                n_bytes = self.table.words[self.table.size].start + 1
                for i in range(n):
                    ends[i] = ends_of(texts[i])
                    hashes[i] = hash_of(texts + i, ends + i)
                    n_bytes += texts[i].size
                if self.table.size + n > self.most_words or n_bytes > self.most_bytes:
                    with gil:
                        self.reserve(self.table.size + n, n_bytes)
                table = self.table  # a local copy stays in registers
                for i in range(n):
                    slots[i] = table.slots + (hashes[i] >> table.shift)
                if table.size > IN_CACHE:
                    fetch_words(&table, hashes, slots, n)
                for i in range(n):  # a loop of its own, so that its loads overlap
                    found[i] = slots[i].number - 1
                for i in range(n):
                    if found[i] < 0 or not is_word(
                        texts + i, ends + i, table.words + found[i], table.text
                    ):
                        found[i] = code_of(&table, texts + i, ends + i, hashes[i], slots[i])
                self.table.size, first = table.size, row
                if has_runs:
                    for i in range(n):
                        for j in range(row, run_ends[i]):
                            codes[j] = found[i]
                        row = run_ends[i]
                    has_runs = row - first > 4 * n
                else:
                    has_runs = n > 8 and are_alike(found, 8)
                    memcpy(&codes[row], found, n * sizeof(int32_t))
                    row += n

    def arrays(self):
        offsets = self.words[:self.table.size + 1, 2].copy()
        return offsets, self.text[:self.table.words[self.table.size].start]


cdef inline int64_t key_at(Text text, Py_ssize_t depth) noexcept nogil:
    """Seven bytes, and then how many are left up to eight, so that a prefix comes first."""
    cdef uint64_t key = min(text.size - depth, 8)
    cdef Py_ssize_t i
    for i in range(min(text.size - depth, 7)):
        key |= <uint64_t>text.data[depth + i] << (56 - 8 * i)
    return <int64_t>key ^ INT64_MIN


def order(strings, Py_ssize_t n):
    cdef Strings source = strings_of(strings, n)
    cdef Py_ssize_t i, end, n_ties = n > 1
    cdef Text text
    cdef Tie tie
    if n > INT32_MAX:
        raise OverflowError("too many strings to sort")
    memory = np.empty((2, n + 1, 2))
    memory[0, :, 1] = np.arange(n + 1)
    cdef Loaded* items = <Loaded*>cnp.PyArray_DATA(memory)
    cdef uint32_t[::1] bins = np.empty(min(4 * n, 1 << MAX_BITS) + 2, np.uint32)
    cdef Py_ssize_t[:, ::1] stack = np.empty((n // 2 + 1, 3), np.intp)
    cdef Tie* ties = <Tie*>&stack[0, 0]
    ties[0] = Tie(0, n, 0)
    with nogil:
        while n_ties:
            n_ties -= 1
            tie = ties[n_ties]
            for i in range(tie.start, tie.stop):
                read_texts(source, <Py_ssize_t>items[i].load, 1, &text)
                items[i].key = key_at(text, tie.depth)
            sort(items + tie.start, items + n + 1, tie.stop - tie.start, &bins[0])
            while (i := tie.start) < tie.stop:
                end = i + 1
                while end < tie.stop and items[end].key == items[i].key:
                    end += 1
                if end > i + 1 and items[i].key & 255 == 8:
                    ties[n_ties] = Tie(i, end, tie.depth + 7)
                    n_ties += 1
                tie.start = end
    return memory[0, :n, 1].astype(np.int64)
