# Only the headers are needed to build: the libraries are loaded when the first URL is read.
remote_arguments = []
have_remote = true
foreach name : ['libcurl', 'libcrypto', 'expat']
  loaded = dependency(name, required: get_option('remote'))
  have_remote = have_remote and loaded.found()
  if loaded.found()
    remote_arguments += '-idirafter' + loaded.get_variable('includedir')
  endif
endforeach

if have_remote
  storage_dependencies += declare_dependency(compile_args: remote_arguments)
  storage_sources += files(
    'attempt.c',
    'aws_files.c',
    'aws_settings.c',
    'client.c',
    'http.c',
    'libraries.c',
    'object.c',
    'reply.c',
    's3.c',
    'signature.c',
    'target.c',
    'xml.c',
  )
else
  storage_sources += files('left_out.c')
endif
