#pragma once

// Puts a file of the project into the program, from `name` to `name_end`.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `name`.
#define EMBED_FILE(name, path)                                                               \
  asm(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name "_end:\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char name[], name##_end[]
// NOLINTEND(bugprone-macro-parentheses)
