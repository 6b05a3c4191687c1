# What this CPU can run.

cdef extern from "cpu.h":
    int cypix_widest_instruction_set()


def widest_instruction_set():
    """An index into `cypix_ext.INSTRUCTION_SETS`."""
    return cypix_widest_instruction_set()
