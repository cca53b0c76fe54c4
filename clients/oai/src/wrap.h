#ifndef HETRIC_OAI_WRAP_H
#define HETRIC_OAI_WRAP_H

#include <stdbool.h>

/* Points `hook` at `wrapper` and keeps what it pointed at in `inner`. Other threads may be calling through `hook`
 * meanwhile, or wrapping it too. */
#define WRAP(hook, wrapper, inner)                                                                     \
  for (__typeof__(inner) seen = __atomic_load_n(&(hook), __ATOMIC_SEQ_CST);                            \
       (inner) = seen,                                                                                 \
       !__atomic_compare_exchange_n(&(hook), &seen, wrapper, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);)

#endif
