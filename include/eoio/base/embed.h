#ifndef EOIO_BASE_EMBED_H
#define EOIO_BASE_EMBED_H

/* Defines `name` as the text of a file, whose path starts at the repository's root. The assembler
 * reads it, so the object's dependency on the file must be declared in a makefile. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char(name)[] __attribute__((visibility("hidden")))

#endif
