"""Compiles HIP sources with a real ROCm, and prints each one's spills and instructions as JSON.

Usage: real_hiprtc.py ROCM TARGET FILE... It has a process of its own, as ROCm's LLVM may clash.
"""

import ctypes as c
import json
import re
import struct
import sys
from pathlib import Path

OPTIONS = ["-O3", "-std=c++17", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero"]


def compile_source(hiprtc, target, source):
    program, size = c.c_void_p(), c.c_size_t()
    hiprtc.hiprtcCreateProgram(c.byref(program), source, b"kernel", 0, None, None)
    options = [option.encode() for option in [*OPTIONS, f"--offload-arch={target}"]]
    failed = hiprtc.hiprtcCompileProgram(program, len(options), (c.c_char_p * 9)(*options))
    output = "hiprtcGetProgramLog" if failed else "hiprtcGetCode"
    hiprtc[f"{output}Size"](program, c.byref(size))
    text = c.create_string_buffer(size.value)
    hiprtc[output](program, text)
    assert not failed, text.value.decode()
    return text.raw


def mnemonics(comgr, target, code):
    """Those of the ELF file's executable section."""
    (table,), (count,) = struct.unpack_from("<Q", code, 40), struct.unpack_from("<H", code, 60)
    sections = [struct.unpack_from("<8xQ8xQQ", code, table + 64 * i) for i in range(count)]
    at, length = next((at, length) for flags, at, length in sections if flags & 4)
    end, found = at + length, set()

    @c.CFUNCTYPE(c.c_uint64, c.c_uint64, c.c_void_p, c.c_uint64, c.c_void_p)
    def read(start, to, size, _):
        piece = code[start : start + size]
        c.memmove(to, piece, len(piece))
        return len(piece)

    note = c.CFUNCTYPE(None, c.c_char_p, c.c_void_p)(lambda x, _: found.add(x.split()[0].decode()))
    ignore = c.CFUNCTYPE(None, c.c_uint64, c.c_void_p)(lambda *_: None)
    info, size = c.c_uint64(), c.c_uint64()
    isa = f"amdgcn-amd-amdhsa--{target}".encode()
    assert comgr.amd_comgr_create_disassembly_info(isa, read, note, ignore, c.byref(info)) == 0
    while at < end:
        failed = comgr.amd_comgr_disassemble_instruction(info, c.c_uint64(at), None, c.byref(size))
        at += 4 if failed else size.value
    return sorted(found)


def spills(code):
    """The metadata is MessagePack, in which the byte after a key is 0 only for the number 0."""
    keys = rb"\.(vgpr_spill_count|sgpr_spill_count|private_segment_fixed_size)(.)"
    return {key.decode(): value != b"\0" for key, value in re.findall(keys, code, re.DOTALL)}


if __name__ == "__main__":
    root, target, *files = sys.argv[1:]
    comgr = c.CDLL(f"{root}/lib/libamd_comgr.so.2")
    hiprtc = c.CDLL(f"{root}/lib/libhiprtc.so.6")
    codes = [compile_source(hiprtc, target, Path(file).read_bytes()) for file in files]
    print(json.dumps([[spills(code), mnemonics(comgr, target, code)] for code in codes]))
