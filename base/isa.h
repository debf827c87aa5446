/* Has a function built twice, and the one that suits the processor chosen as the program starts.
 * The compiler's vector loops are then four words wide, and its shifts take one instruction. */
#pragma once

#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define FOR_EACH_ISA __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_EACH_ISA
#endif
