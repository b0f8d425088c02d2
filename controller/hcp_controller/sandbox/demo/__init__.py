"""The demo: stories, made of scenes, that the real controller plays out on the embedded cluster.

A scene is a coroutine that takes the `Stage`, changes something, and checks what it then shows.
To add one, list it in a story in `stories`.
"""
