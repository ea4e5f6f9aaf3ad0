"""Runs the arithmetic of a user's formula on a stack of blocks, which stay in the cache.

NaN passes through every operation, comparisons too, unless `and`, `or` or `where` has no need of
that operand. So one look at the result finds any row on which the formula has no value.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport NAN, exp, fabs, log, pow, sqrt
from libc.string cimport memcpy

from fastmetrics._kernels.reader cimport (
    BLOCK, F16, Reader, are_between, attach, block_size, read_doubles, read_weights,
)
from fastmetrics._kernels.scatter cimport Table, add_to_table, attach_tables, check_tables, room_for

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum Operation:
    COLUMN, CONSTANT,
    NEGATIVE, NOT, ABS, LOG, EXP, SQRT, SQUARE, DEFINED,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MINIMUM, MAXIMUM, AND, OR,
    LESS, AT_MOST, GREATER, AT_LEAST, EQUAL, UNEQUAL, TP, FP, FN, TN,
    WHERE

cdef dict OPERATIONS = {
    "column": COLUMN, "constant": CONSTANT, "negative": NEGATIVE, "not": NOT, "abs": ABS,
    "log": LOG, "exp": EXP, "sqrt": SQRT, "square": SQUARE, "defined": DEFINED, "+": ADD,
    "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "**": POWER, "minimum": MINIMUM, "maximum": MAXIMUM,
    "and": AND, "or": OR, "<": LESS, "<=": AT_MOST, ">": GREATER, ">=": AT_LEAST, "==": EQUAL,
    "!=": UNEQUAL, "tp": TP, "fp": FP, "fn": FN, "tn": TN, "where": WHERE,
}

cdef struct Step:
    Operation operation
    double setting  # the threshold of an outcome
    const double** column
    double* constant

cdef struct Machine:
    Step* steps
    Reader* readers
    const double** blocks  # the current one of each column
    const double** stack
    double* room  # two blocks for each place on the stack, so that no loop writes to its input
    Py_ssize_t n_steps, n_columns


cdef inline int arity(Operation operation) noexcept nogil:
    return (operation >= NEGATIVE) + (operation >= ADD) + (operation >= WHERE)


cdef inline double if_known(bint holds, double a, double b) noexcept nogil:
    return (1.0 if holds else 0.0) if (a == a) & (b == b) else NAN


cdef void unary(Operation operation, const double* a, double* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if operation == NEGATIVE:
        for i in range(n):
            out[i] = -a[i]
    elif operation == NOT:
        for i in range(n):
            out[i] = if_known(a[i] == 0, a[i], 0)
    elif operation == ABS:
        for i in range(n):
            out[i] = fabs(a[i])
    elif operation == LOG:
        for i in range(n):
            out[i] = log(a[i])
    elif operation == EXP:
        for i in range(n):
            out[i] = exp(a[i])
    elif operation == SQRT:
        for i in range(n):
            out[i] = sqrt(a[i])
    elif operation == SQUARE:
        for i in range(n):
            out[i] = a[i] * a[i]
    else:
        for i in range(n):
            out[i] = a[i] if fabs(a[i]) <= DBL_MAX else NAN


cdef void arithmetic(
    Operation operation, const double* a, const double* b, double* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    if operation == ADD:
        for i in range(n):
            out[i] = a[i] + b[i]
    elif operation == SUBTRACT:
        for i in range(n):
            out[i] = a[i] - b[i]
    elif operation == MULTIPLY:
        for i in range(n):
            out[i] = a[i] * b[i]
    elif operation == DIVIDE:
        for i in range(n):
            out[i] = a[i] / b[i]
    elif operation == POWER:
        for i in range(n):
            out[i] = pow(a[i], b[i]) if (a[i] == a[i]) & (b[i] == b[i]) else NAN
    elif operation == MINIMUM:
        for i in range(n):
            out[i] = a[i] if (a[i] < b[i]) | (a[i] != a[i]) else b[i]
    else:
        for i in range(n):
            out[i] = a[i] if (a[i] > b[i]) | (a[i] != a[i]) else b[i]


cdef void logic(
    Operation operation, const double* a, const double* b, double* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    if operation == AND:
        for i in range(n):
            out[i] = 0.0 if a[i] == 0 else if_known(b[i] != 0, a[i], b[i])
    elif operation == OR:
        for i in range(n):
            out[i] = 1.0 if fabs(a[i]) > 0 else if_known(b[i] != 0, a[i], b[i])
    elif operation == LESS or operation == GREATER:
        a, b = (a, b) if operation == LESS else (b, a)
        for i in range(n):
            out[i] = if_known(a[i] < b[i], a[i], b[i])
    elif operation == AT_MOST or operation == AT_LEAST:
        a, b = (a, b) if operation == AT_MOST else (b, a)
        for i in range(n):
            out[i] = if_known(a[i] <= b[i], a[i], b[i])
    else:
        for i in range(n):
            out[i] = if_known((a[i] == b[i]) == (operation == EQUAL), a[i], b[i])


cdef void outcomes(
    Step step, const double* truth, const double* scores, double* out, Py_ssize_t n
) noexcept nogil:
    """1 where a truth of 0 or 1, and a score that is cut, have this outcome."""
    cdef double wanted = step.operation == TP or step.operation == FN
    cdef double if_above = step.operation == TP or step.operation == FP
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = (1.0 if truth[i] == wanted else 0.0) * (
            if_above if scores[i] >= step.setting else 1 - if_above
        )


cdef void choose(const double** operands, double* out, Py_ssize_t n) noexcept nogil:
    cdef const double* condition = operands[0]
    cdef const double* a = operands[1]
    cdef const double* b = operands[2]
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = b[i] if condition[i] == 0 else a[i] if condition[i] == condition[i] else NAN


cdef const double* run(Machine* machine, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef const double** stack = machine.stack
    cdef double* out
    cdef Step step
    cdef Py_ssize_t i, top = -1
    for i in range(machine.n_columns):
        machine.blocks[i] = read_doubles(&machine.readers[i], row, n)
    for i in range(machine.n_steps):
        step = machine.steps[i]
        top += 1 - arity(step.operation)
        if step.operation <= CONSTANT:
            stack[top] = step.column[0] if step.operation == COLUMN else step.constant
            continue
        out = machine.room + 2 * BLOCK * top
        out += BLOCK * (out == stack[top])
        if step.operation < ADD:
            unary(step.operation, stack[top], out, n)
        elif step.operation < AND:
            arithmetic(step.operation, stack[top], stack[top + 1], out, n)
        elif step.operation < TP:
            logic(step.operation, stack[top], stack[top + 1], out, n)
        elif step.operation < WHERE:
            outcomes(step, stack[top], stack[top + 1], out, n)
        else:
            choose(&stack[top], out, n)
        stack[top] = out
    return stack[0]


cdef bint are_finite(Machine* machine, const double* result, Py_ssize_t n) noexcept nogil:
    """Whether the result is, and every column."""
    cdef bint finite = are_between(result, n, -DBL_MAX, DBL_MAX)
    cdef Py_ssize_t i
    for i in range(machine.n_columns):
        if machine.readers[i].type >= F16:
            finite &= are_between(machine.blocks[i], n, -DBL_MAX, DBL_MAX)
    return finite


cdef list set_up(Machine* machine, list program, list columns, Py_ssize_t stop):
    """Return the memory that the machine needs, which the caller keeps alive."""
    cdef Py_ssize_t i, j, depth = 0, n_steps = len(program), n_columns = len(columns)
    cdef Step* step
    memory = [
        room_for(n_steps * sizeof(Step)), room_for(n_columns * sizeof(Reader)),
        room_for((n_columns + n_steps) * sizeof(double*)),
        room_for(3 * n_steps * BLOCK * sizeof(double)),
    ]
    machine.n_steps, machine.n_columns = n_steps, n_columns
    machine.steps = <Step*>cnp.PyArray_DATA(memory[0])
    machine.readers = <Reader*>cnp.PyArray_DATA(memory[1])
    machine.blocks = <const double**>cnp.PyArray_DATA(memory[2])
    machine.stack = machine.blocks + n_columns
    machine.room = <double*>cnp.PyArray_DATA(memory[3])
    for i in range(n_columns):
        if columns[i] is None:
            raise TypeError("a column must be an array")
        attach(&machine.readers[i], columns[i], stop)
    for i in range(n_steps):
        step, (name, setting) = &machine.steps[i], program[i]
        step.operation, step.setting = OPERATIONS[name], setting
        depth += 1 - arity(step.operation)
        if depth < 1 or (step.operation == COLUMN and not 0 <= step.setting < n_columns):
            raise IndexError("a step lacks its operands")
        if step.operation == COLUMN:
            step.column = &machine.blocks[<Py_ssize_t>step.setting]
        elif step.operation == CONSTANT:
            step.constant = machine.room + (2 * n_steps + i) * BLOCK
            for j in range(BLOCK):
                step.constant[j] = step.setting
    if depth != 1:
        raise IndexError("a program must leave one value")
    return memory


def write_values(list program, list columns, double[::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef Machine machine
    cdef const double* values
    cdef bint finite = True
    cdef Py_ssize_t n, row = start
    _memory = set_up(&machine, program, columns, stop)
    if out.shape[0] < stop:
        raise IndexError("no room for the values")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            values = run(&machine, row, n)
            finite &= are_finite(&machine, values, n)
            memcpy(&out[row], values, n * sizeof(double))
            row += n
    return finite


def sum_values(
    list program, list columns, weights, list breakdowns, Py_ssize_t start, Py_ssize_t stop,
    addends=None,
):
    cdef Machine machine
    cdef Reader weight
    cdef const double* values
    cdef const double* w
    cdef double[BLOCK] weighted
    cdef Py_ssize_t i, n, row = start, n_tables = len(breakdowns)
    _memory = set_up(&machine, program, columns, stop)
    for_tables = room_for(n_tables * sizeof(Table))
    if not columns:
        raise IndexError("a sum needs a column")
    cdef Table* tables = <Table*>cnp.PyArray_DATA(for_tables)
    cdef Reader* first = machine.readers
    cdef Reader* last = first + machine.n_columns - 1
    sums = attach_tables(tables, breakdowns, 1, start, stop, addends)
    attach(&weight, weights, stop)
    cdef Reader* other = first + machine.n_columns // 2 if weights is None else &weight
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            values, w = run(&machine, row, n), read_weights(&weight, row, n)
            if not are_finite(&machine, values, n):
                break
            if w != NULL:
                for i in range(n):
                    weighted[i] = values[i] * w[i]
                values = weighted
            for i in range(n_tables):
                add_to_table(&tables[i], NULL, values, row, n, first, last, other)
            row += n
    check_tables(tables, n_tables)
    if row < stop or weight.bad:
        raise BadRows
    return sums
