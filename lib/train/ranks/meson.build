train_sources += files('comm.c', 'host.c', 'place.c', 'step.c')

# Non-blocking communicators came with NCCL 2.14.
have_nccl = have_cuda_training and cc.has_header_symbol(
  'nccl.h',
  'ncclCommInitRankConfig',
  args: cuda_header_arguments,
)
summary('NCCL', have_nccl, bool_yn: true)
train_sources += have_nccl ? files('nccl.c', 'nccl_library.c') : files('no_nccl.c')
