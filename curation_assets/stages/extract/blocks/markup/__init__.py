"""Changes to the parsed page, after which its plain text says what a reader sees.

These run in Python, so each finds its few elements with a selector first. A selector for one tag is answered from an
index, and a list of selectors by a walk through the whole page.
"""
