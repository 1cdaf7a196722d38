"""Shell commands, attempts at them, and their log.

Workers and the elements of an array run this code. It imports no numpy, which would delay each of
them and multiply its memory.
"""
