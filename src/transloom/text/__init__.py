"""What happens to text on its way into and out of a model: splitting, protection and repair.

These files are copied into every model folder, for its pipeline. So they import only each other, transformers, regex,
sentencex and Babel.
"""
