/* The 2:4 sparse form, for `gemm --sparse-a` and for `op compress` and `op decompress`. */
#ifndef RUN_SPARSE_H
#define RUN_SPARSE_H

#include "session.h"

/* The session owns the new arrays. */
outcome sparse_compress(tool_session *session, const vkmat_view *dense, bool prune,
                        vkmat_view *values, vkmat_view *positions);
/* Files hold positions as u8, one to a byte. */
outcome sparse_load_positions(tool_session *session, const char *operand, vkmat_view *positions);

/* The two operations. `columns` is the dense K, or 0 for four to each position. */
outcome run_compress(tool_session *session, vkmat_type type, bool prune,
                     const char *positions_path);
outcome run_decompress(tool_session *session, vkmat_type type, int64_t columns);

#endif
