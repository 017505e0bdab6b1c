"""Data loading that keeps trainers fed: build a Dataset from a source, and give it to a Loader.

data = stoker.from_path("photos").shuffle().decode_random_crop("image", 224, 224).batch(64)
for batch in stoker.Loader(data, seed=1):
    train(batch["image"], batch["label"])
"""

from stoker._dataset import Dataset as Dataset
from stoker._dataset import from_json as from_json
from stoker._dataset import from_pipeline as from_pipeline
from stoker._dataset import load_plugin as load_plugin
from stoker._errors import BadSample as BadSample
from stoker._errors import DataWarning as DataWarning
from stoker._errors import Error as Error
from stoker._fields import Field as Field
from stoker._fitted import Fitted as Fitted
from stoker._loader import Loader as Loader
from stoker._native import version as _version
from stoker._objects import from_arrays as from_arrays
from stoker._objects import from_sequence as from_sequence
from stoker._pipebench import from_recipe as from_recipe
from stoker._sources import *  # noqa: F403
from stoker._sources import from_files as from_files
from stoker._tensors import Tensor as Tensor

__version__ = _version

from_path = from_files
