// Defines `const char SYMBOL[]` as the file at PATH, and a zero byte.
.section .rodata
.balign 16
.globl SYMBOL
.hidden SYMBOL
SYMBOL:
.incbin PATH
.byte 0
.section .note.GNU-stack, "", %progbits
