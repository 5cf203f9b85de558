#ifndef SIM_HEAP_H
#define SIM_HEAP_H

/* SQLite's memory. Every run of a story opens its stores anew, in thousands of small allocations
 * that would take most of the time, so freed blocks are used again. Each is still an allocation of
 * its own, and is poisoned while it rests: AddressSanitizer finds an overrun, a leak, a second free
 * and a use after free. */

/* Before SQLite's first use, in a program with one thread. */
void heap_install(void);

#endif
