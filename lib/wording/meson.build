figures_source = files('figures.c')
json_load_source = files('json_load.c')
wording_sources = figures_source + json_load_source + files('json_values.c', 'sentences.c')
library_dependencies += jansson
library_sources += wording_sources
