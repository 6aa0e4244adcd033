"""The recommended models as formats 1 and 2 saved them: their evaluation alone, with no fitting.

Each is a subclass of today's model of the same name, and turns into that model when it is cloned or fitted.
Its fitted state is nested `Fields`, named as those formats named them.
"""
