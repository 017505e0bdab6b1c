figures_source = files('figures.c')
wording_sources = figures_source + files('json_values.c', 'sentences.c')
library_dependencies += jansson
library_sources += wording_sources
