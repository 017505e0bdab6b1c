# The project's own scripts, run on stand-ins for the programs that they call.
foreach name : ['setup', 'skips']
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_environment,
    suite: ['scripts', 'once'],
    protocol: 'tap',
    timeout: 180,
  )
endforeach
