/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Signs for a witness: an emulator that counts instructions by itself, as
 * xperf-lab's QEMU plugin does.  It knows these functions by their addresses.
 * They do nothing, and none is called within a timed loop.
 */
#ifndef XPERF_WITNESS_H
#define XPERF_WITNESS_H

/* A block of crossings follows.  Afterwards each is skipped or kept, in their order. */
void witness_block(void);
void witness_skip(void);
void witness_keep(void);

/* The caller is about to become the program that is recorded. */
void witness_program_starts(void);

/* A run, or the recorded program, is over. */
void witness_end(void);

#endif
