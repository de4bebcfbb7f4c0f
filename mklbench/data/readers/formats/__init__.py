"""From a path to cells or arrays, with each format left to the library that parses it."""
