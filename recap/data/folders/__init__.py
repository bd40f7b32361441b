"""A folder of images and captions, in any of the layouts that trainers read."""

from recap.data.folders.entries import Concept, Entry, Problem
from recap.data.folders.folder import Folder
from recap.data.folders.layout import read_folder

__all__ = ["Concept", "Entry", "Folder", "Problem", "read_folder"]
