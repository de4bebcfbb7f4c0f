"""From a path to cells or arrays, with each format left to the library that parses it.

`parse` tells a file's format from its content. Slow imports wait until their format is met.
"""
